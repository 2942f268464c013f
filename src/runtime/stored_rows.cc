#include "runtime/stored_rows.h"

#include <algorithm>

#include "base/convert.h"

namespace rooftree {

StoredRows::StoredRows(Role role, const TensorSpec& spec, Count slabs, Arrangement arrangement)
    : layout_(spec.type),
      slabs_(slabs),
      slab_rows_(spec.rows / slabs),
      slots_(slab_rows_),
      row_bytes_(spec.row_bytes()) {
  if (arrangement == Arrangement::kGpu) {
    row_bytes_ = layout_.emplace<gpu::RowLayout>(spec.type, spec.cols).bytes;
    if (is_cache(role)) slots_ = gpu::cache_slots(slab_rows_);
  } else if (arrangement == Arrangement::kCpu && is_cache(role)) {
    layout_ = cpu::KvLayout(role, spec.type, spec.cols, slab_rows_);
  } else if (arrangement == Arrangement::kCpu) {
    layout_ = cpu::PanelLayout(spec, slabs);
  }
}

Count StoredRows::bytes() const {
  if (const auto* panels = std::get_if<cpu::PanelLayout>(&layout_)) return panels->bytes();
  if (const auto* cache = std::get_if<cpu::KvLayout>(&layout_))
    return product(slabs_, cache->slab_bytes);
  return product(slabs_, slots_, row_bytes_);
}

void StoredRows::write(const std::byte* stored, std::span<const float> values, Count row,
                       std::byte* base) const {
  if (const auto* panels = std::get_if<cpu::PanelLayout>(&layout_))
    return panels->pack_row(stored, row, base);
  const Count slab = row / slab_rows_;
  if (const auto* cache = std::get_if<cpu::KvLayout>(&layout_))
    return cache->write(values, slab, row % slab_rows_, 0, base);
  std::byte* to = base + offset_of(slab, row % slab_rows_);
  if (const auto* planes = std::get_if<gpu::RowLayout>(&layout_)) return planes->pack(stored, to);
  std::copy_n(stored, row_bytes_, to);
}

void StoredRows::read(const std::byte* base, Count slab, Count index,
                      std::span<float> values) const {
  if (const auto* panels = std::get_if<cpu::PanelLayout>(&layout_))
    return panels->unpack_row(base, slab * slab_rows_ + index, values);
  if (const auto* cache = std::get_if<cpu::KvLayout>(&layout_))
    return cache->read(base, slab, index, values);
  if (const auto* planes = std::get_if<gpu::RowLayout>(&layout_))
    return planes->unpack(base + offset_of(slab, index), values);
  decode(std::get<ElementType>(layout_), base + offset_of(slab, index), values);
}

}  // namespace rooftree
