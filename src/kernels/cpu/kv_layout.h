#pragma once

#include <span>

#include "ops/operand.h"

// The KV cache as the CPU kernels read it. Each slab (one sequence's KV head) is a series of blocks
// of 64 positions, which a windowed layer goes round and round.
//   Keys:    [block][head_dim][64 positions], so that a score is one lane's sum.
//   Values:  [position][value_dim, padded to 16].
// In q8_0 those are the codes. In q4_0 they are 16 bytes for each run of 32, with the codes of its
// first half in their low bits. Their f16 scales follow: [head_dim / 32][64] after a block of keys,
// and [value_dim / 32] after a position's values.
namespace rooftree::cpu {

inline constexpr int kKvBlock = 64;
inline constexpr int kValuePadding = 16;
inline constexpr int kKvRun = 32;  // the values under one scale

struct KvLayout {
  // `positions` is the slab's capacity.
  KvLayout(Role role, ElementType stored_type, Count dim, Count positions);

  ElementType type;
  bool transposed;
  Count dims;
  Count element_bytes;
  Count position_bytes;
  Count slots;
  Count slab_bytes;

  // Byte offset of a position's first value.
  Count offset(Count slab, Count position) const {
    const Count lane = transposed ? position % kKvBlock : 0;
    return slab * slab_bytes + (position % slots - lane) * position_bytes + lane * element_bytes;
  }
  // Bytes from one of a position's values to the next.
  Count step() const { return (transposed ? kKvBlock : 1) * element_bytes; }

  // Values from `first_dim` on, in whole blocks of the type.
  void write(std::span<const float> values, Count slab, Count position, Count first_dim,
             std::byte* cache) const;
  void read(const std::byte* cache, Count slab, Count position, std::span<float> values) const;
};

}  // namespace rooftree::cpu
