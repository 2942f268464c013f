#include "kernels/cpu/kv_layout.h"

#include <array>
#include <cstring>

#include "base/convert.h"
#include "ops/workload.h"

namespace rooftree::cpu {
namespace {

static_assert(kRingMultiple % kKvBlock == 0);

constexpr Count kScaleBytes = 2;
using StoredBlock = std::array<std::byte, kScaleBytes + kKvRun>;

// move(offset in the stored block, offset in the cache, bytes) for the parts of the block at `dim`.
template <class Move>
void for_each_part(const KvLayout& layout, Count slab, Count position, Count dim,
                   const Move& move) {
  const Count first = layout.offset(slab, position);
  if (is_float(layout.type)) return move(0, first + dim * layout.step(), layout.element_bytes);
  const Count run_bytes = info(layout.type).block_bytes - kScaleBytes;
  const Count run = dim / kKvRun;
  const Count lane = layout.transposed ? position % kKvBlock : 0;
  move(0, first + (layout.dims / kKvRun * run_bytes + run * kScaleBytes) * layout.step() + lane,
       kScaleBytes);
  for (Count i = 0; i < run_bytes; ++i)
    move(kScaleBytes + i, first + (run * run_bytes + i) * layout.step(), 1);
}

}  // namespace

KvLayout::KvLayout(Role role, ElementType stored_type, Count dim, Count positions)
    : type(stored_type),
      transposed(role == Role::kKeys),
      dims(dim),
      element_bytes(is_quantized(type) ? 1 : info(type).block_bytes),
      position_bytes(TensorSpec{type, 1, transposed ? dim : round_up(dim, kValuePadding)}.bytes()),
      slots(round_up(positions, kKvBlock)),
      slab_bytes(product(slots, position_bytes)) {}

void KvLayout::write(std::span<const float> values, Count slab, Count position, Count first_dim,
                     std::byte* cache) const {
  const Count block = info(type).block_values;
  StoredBlock stored;
  for (Count at = 0; at < std::ssize(values); at += block) {
    encode(type, values.subspan(at, block), stored.data());
    for_each_part(*this, slab, position, first_dim + at, [&](Count from, Count to, Count bytes) {
      std::memcpy(cache + to, &stored[from], bytes);
    });
  }
}

void KvLayout::read(const std::byte* cache, Count slab, Count position,
                    std::span<float> values) const {
  const Count block = info(type).block_values;
  StoredBlock stored;
  for (Count at = 0; at < std::ssize(values); at += block) {
    for_each_part(*this, slab, position, at, [&](Count to, Count from, Count bytes) {
      std::memcpy(&stored[to], cache + from, bytes);
    });
    decode(type, stored.data(), values.subspan(at, block));
  }
}

}  // namespace rooftree::cpu
