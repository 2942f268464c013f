#include "runtime/stored_rows.h"

namespace rooftree {

StoredRows::StoredRows(Role role, const TensorSpec& spec, Count slabs, bool for_gpu)
    : layout_(gpu::RowLayout(spec.type, spec.cols)),
      slabs_(slabs),
      slab_rows_(spec.rows / slabs),
      gpu_slots_(is_cache(role) ? gpu::cache_slots(slab_rows_) : slab_rows_) {
  if (for_gpu) return;
  if (is_cache(role)) {
    layout_ = cpu::KvLayout(role, spec.type, spec.cols, slab_rows_);
  } else {
    layout_ = cpu::PanelLayout(spec, slabs);
  }
}

Count StoredRows::bytes() const {
  if (const auto* panels = std::get_if<cpu::PanelLayout>(&layout_)) return panels->bytes();
  if (const auto* cache = std::get_if<cpu::KvLayout>(&layout_))
    return product(slabs_, cache->slab_bytes);
  return product(slabs_, gpu_slots_, std::get<gpu::RowLayout>(layout_).bytes);
}

Count StoredRows::gpu_offset(Count slab, Count index) const {
  return (slab * gpu_slots_ + index % gpu_slots_) * std::get<gpu::RowLayout>(layout_).bytes;
}

void StoredRows::write(const std::byte* stored, std::span<const float> values, Count row,
                       std::byte* base) const {
  if (const auto* panels = std::get_if<cpu::PanelLayout>(&layout_))
    return panels->pack_row(stored, row, base);
  const Count slab = row / slab_rows_;
  if (const auto* cache = std::get_if<cpu::KvLayout>(&layout_))
    return cache->write(values, slab, row % slab_rows_, 0, base);
  std::get<gpu::RowLayout>(layout_).pack(stored, base + gpu_offset(slab, row % slab_rows_));
}

void StoredRows::read(const std::byte* base, Count slab, Count index,
                      std::span<float> values) const {
  if (const auto* panels = std::get_if<cpu::PanelLayout>(&layout_))
    return panels->unpack_row(base, slab * slab_rows_ + index, values);
  if (const auto* cache = std::get_if<cpu::KvLayout>(&layout_))
    return cache->read(base, slab, index, values);
  std::get<gpu::RowLayout>(layout_).unpack(base + gpu_offset(slab, index), values);
}

}  // namespace rooftree
