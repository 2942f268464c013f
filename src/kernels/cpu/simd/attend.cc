// Online-softmax attention, one block of 64 keys at a time. Lanes are keys while scoring and value
// dimensions while accumulating, so a row's arithmetic does not depend on the rows beside it, and a
// block that a row cannot see leaves its bits as they were.
#include "kernels/cpu/simd/cache_codes.h"

namespace rooftree::ROOFTREE_ISA {
namespace {

using cpu::kKvBlock;

constexpr Count kTileRows = 6;
constexpr Count kAccumulators = kRegisters * 3 / 4;
constexpr Count kBlockVectors = kKvBlock / kLanes;

struct KeyBlock {
  Count first;  // position
  const std::byte* keys;
  const std::byte* values;
  // What to ask for while scoring, and while summing values.
  const std::byte* ahead_of_scores;
  const std::byte* ahead_of_sums;
  Count sharers;  // the tiles of rows, each of which asks for its share
};

template <ElementType kType, Count kRows>
class RowTile {
 public:
  RowTile(const AttendArgs& args, AttentionRow* rows, const KeyBlock& block)
      : args_(args), rows_(rows), block_(block) {}

  HWY_NOINLINE void run() {
    const Range seen{most(rows_[0].visible.begin - block_.first, 0),
                     least(rows_[kRows - 1].visible.end - block_.first, kKvBlock)};
    if (seen.begin >= seen.end) return;
    if (args_.pass == AttendPass::kValues) {
      restore_weights();
    } else {
      ahead_ = block_.ahead_of_scores;
      for (Count key = 0; key < seen.end; key += kVectors * kLanes) score(key);
      if (args_.softcap > 0) cap_scores(seen.end);
      if (args_.pass == AttendPass::kScores) return save_scores();
      normalize();
    }
    ahead_ = block_.ahead_of_sums;
    Count dim = args_.dims.begin;
    for (; dim + kVectors * kLanes <= args_.dims.end; dim += kVectors * kLanes)
      accumulate<kVectors>(dim, seen);
    for (; dim < args_.dims.end; dim += kLanes) accumulate<1>(dim, seen);
  }

 private:
  static constexpr Count kBytes = kElementBytes<kType>;
  static constexpr bool kQuantized = kHasCodes<kType>;
  static constexpr Count kVectors = vectors_within(kAccumulators, kRows, least(kBlockVectors, 8));

  // The stored vector at `from`, which begins with value `dim`. Codes are multiplied by scale().
  template <class Scale>
  static HWY_INLINE Floats load_stored(const std::byte* from, Count dim, const Scale& scale) {
    if constexpr (kQuantized) {
      return hn::Mul(load_levels<kType>(from, dim), scale());
    } else {
      return load_as<kType>(from);
    }
  }

  // sums[r] += factor(r) * kWidth vectors, which stored_of(v) loads. A prefetch matches the loads.
  template <Count kWidth, class StoredOf, class Factor>
  HWY_INLINE void multiply_add(const StoredOf& stored_of, const std::byte* ahead,
                               const Factor& factor, Tile<Floats, kRows, kWidth>& sums) const {
    prefetch<code_bytes<kType>(kWidth * kLanes)>(ahead);
    // The shorter side is held in registers: 3 x 4 sums leave only four of AVX2's sixteen.
    if constexpr (kRows < kWidth) {
      std::array<Floats, kRows> factors;
      for_each_cell<kRows, 1>([&](Count r, Count /*only*/) { factors[r] = splat(factor(r)); });
      for_each_cell<1, kWidth>([&](Count /*only*/, Count v) {
        const Floats stored = pinned(stored_of(v));
        for_each_cell<kRows, 1>([&](Count r, Count /*only*/) {
          sums[r][v] = pinned(hn::MulAdd(stored, factors[r], sums[r][v]));
        });
      });
      return;
    }
    std::array<Floats, kWidth> stored;
    ROOFTREE_UNROLL
    for (Count v = 0; v < kWidth; ++v) stored[v] = stored_of(v);
    ROOFTREE_UNROLL
    for (Count r = 0; r < kRows; ++r) {
      const Floats each = splat(factor(r));
      ROOFTREE_UNROLL
      for (Count v = 0; v < kWidth; ++v) sums[r][v] = hn::MulAdd(stored[v], each, sums[r][v]);
    }
  }

  HWY_INLINE void score(Count first_key) {
    Tile<Floats, kRows, kVectors> sums;
    std::array<const float*, kRows> q;
    ROOFTREE_UNROLL
    for (Count r = 0; r < kRows; ++r) {
      q[r] = rows_[r].q;
      ROOFTREE_UNROLL
      for (Count v = 0; v < kVectors; ++v) sums[r][v] = hn::Zero(kFloats);
    }
    const std::byte* ahead = ahead_;
    const std::byte* keys = block_.keys + first_key * kBytes;
    const Count head_dim = args_.head_dim;
    const Count step = code_bytes<kType>(kVectors * kLanes) / block_.sharers;
    const std::byte* stored_scales =
        block_.keys + code_bytes<kType>(head_dim) * kKvBlock + 2 * first_key;
    for (Count dim = 0; dim < head_dim; stored_scales += 2 * kKvBlock) {
      std::array<Floats, kVectors> scales;
      ROOFTREE_UNROLL
      for (Count v = 0; kQuantized && v < kVectors; ++v)
        scales[v] = load_as<ElementType::kF16>(stored_scales + 2 * v * kLanes);
      for (const Count end = kQuantized ? dim + cpu::kKvRun : head_dim; dim < end;
           ++dim, ahead += step) {
        const std::byte* row = keys + code_offset<kType>(dim) * kKvBlock;
        multiply_add<kVectors>(
            [&](Count v) {
              return load_stored(row + v * kLanes * kBytes, dim, [&] { return scales[v]; });
            },
            ahead, [&](Count r) { return q[r][dim]; }, sums);
      }
    }
    ahead_ = ahead;
    const Floats scale = splat(args_.scale);
    ROOFTREE_UNROLL
    for (Count r = 0; r < kRows; ++r) {
      ROOFTREE_UNROLL
      for (Count v = 0; v < kVectors; ++v)
        store(hn::Mul(sums[r][v], scale), &weights_[r][first_key + v * kLanes]);
    }
  }

  HWY_INLINE void cap_scores(Count keys) {
    const Floats cap = splat(args_.softcap);
    for (Count r = 0; r < kRows; ++r) {
      for (Count key = 0; key < keys; key += kLanes)
        store(hn::Mul(hyperbolic_tangent(hn::Div(load(&weights_[r][key]), cap)), cap),
              &weights_[r][key]);
    }
  }

  // copy(in_block, in_row, bytes) for the scores of this block that a row sees.
  template <class Copy>
  HWY_INLINE void with_visible_scores(const Copy& copy) {
    for (Count r = 0; r < kRows; ++r) {
      const Range visible = rows_[r].visible;
      const Count begin = most(visible.begin, block_.first);
      const Count end = least(visible.end, block_.first + kKvBlock);
      if (begin < end)
        copy(&weights_[r][begin - block_.first], rows_[r].scores + (begin - visible.begin),
             (end - begin) * sizeof(float));
    }
  }

  HWY_INLINE void save_scores() {
    with_visible_scores([](const float* in_block, float* in_row, std::size_t bytes) {
      std::memcpy(in_row, in_block, bytes);
    });
  }

  HWY_INLINE void restore_weights() {
    std::memset(&weights_, 0, sizeof weights_);
    with_visible_scores([](float* in_block, const float* in_row, std::size_t bytes) {
      std::memcpy(in_block, in_row, bytes);
    });
    for (Count r = 0; r < kRows; ++r) shrink_[r] = 1;
  }

  // Masks a row's scores and returns the largest, or the row's earlier maximum.
  HWY_INLINE float mask_and_maximum(Count r) {
    const Count begin = most(rows_[r].visible.begin - block_.first, 0);
    const Count end = most(rows_[r].visible.end - block_.first, 0);
    const bool whole = begin == 0 && end >= kKvBlock;
    Floats largest = splat(rows_[r].maximum);
    ROOFTREE_UNROLL
    for (Count key = 0; key < kKvBlock; key += kLanes) {
      Floats scores = load(&weights_[r][key]);
      if (!whole) {
        const auto before = [&](Count limit) {
          return hn::FirstN(kFloats, least(most(limit - key, 0), kLanes));
        };
        scores = hn::IfThenElse(hn::AndNot(before(begin), before(end)), scores,
                                splat(-__builtin_inff()));
        store(scores, &weights_[r][key]);
      }
      largest = hn::Max(largest, scores);
    }
    return hn::GetLane(hn::MaxOfLanes(kFloats, largest));
  }

  // Turns scores into weights, and finds how much each row's earlier sums shrink.
  HWY_INLINE void normalize() {
    for (Count r = 0; r < kRows; ++r) {
      const float maximum = mask_and_maximum(r);
      shrink_[r] = rows_[r].maximum - maximum;
      rows_[r].maximum = maximum;
    }
    std::array<float, kRows> totals;
    for (Count r = 0; r < kRows; ++r) {
      const Floats maximum = splat(rows_[r].maximum);
      Floats total = hn::Zero(kFloats);
      ROOFTREE_UNROLL
      for (Count key = 0; key < kKvBlock; key += kLanes) {
        const Floats weights = exponential(hn::Sub(load(&weights_[r][key]), maximum));
        store(weights, &weights_[r][key]);
        total = hn::Add(total, weights);
      }
      totals[r] = sum_of(total);
    }
    for (Count r = 0; r < kRows; r += kLanes)
      store(exponential(load_first(&shrink_[r], kRows - r)), &shrink_[r]);
    for (Count r = 0; r < kRows; ++r)
      rows_[r].denominator = rows_[r].denominator * shrink_[r] + totals[r];
  }

  template <Count kWidth>
  HWY_INLINE void accumulate(Count first_dim, Range seen) {
    // Only a single vector may be partial. Code for that would keep a wider tile out of registers.
    const Count dims = kWidth > 1 ? kWidth * kLanes : args_.dims.end - first_dim;
    Tile<Floats, kRows, kWidth> sums;
    ROOFTREE_UNROLL
    for (Count r = 0; r < kRows; ++r) {
      ROOFTREE_UNROLL
      for (Count v = 0; v < kWidth; ++v) {
        const Floats earlier =
            load_first(rows_[r].numerator + first_dim + v * kLanes, dims - v * kLanes);
        sums[r][v] = hn::Mul(earlier, splat(shrink_[r]));
      }
    }
    const std::byte* ahead = ahead_;
    const Count pitch = args_.value_bytes;
    const Count scales_at = code_bytes<kType>(args_.value_dim);
    const Count step = code_bytes<kType>(kWidth * kLanes) / block_.sharers;
    const std::byte* values = block_.values + seen.begin * pitch;
    for (Count key = seen.begin; key < seen.end; ++key, values += pitch, ahead += step) {
      const auto stored_of = [&](Count v) {
        const Count dim = first_dim + v * kLanes;
        return load_stored(kType == ElementType::kQ4_0
                               ? values + code_offset<kType>(dim)
                               : values + first_dim * kBytes + v * kLanes * kBytes,
                           dim, [&] { return splat_f16(values + scales_at + 2 * (dim >> 5)); });
      };
      multiply_add<kWidth>(
          stored_of, ahead, [&](Count r) { return weights_[r][key]; }, sums);
    }
    ahead_ = ahead;
    ROOFTREE_UNROLL
    for (Count r = 0; r < kRows; ++r) {
      ROOFTREE_UNROLL
      for (Count v = 0; v < kWidth; ++v) {
        store_first(sums[r][v], rows_[r].numerator + first_dim + v * kLanes, dims - v * kLanes);
      }
    }
  }

  alignas(kCacheLineBytes) Tile<float, kRows, kKvBlock> weights_;
  std::array<float, 16> shrink_;
  const AttendArgs& args_;
  AttentionRow* rows_;
  const KeyBlock& block_;
  const std::byte* ahead_ = nullptr;
};

template <ElementType kType>
void attend_as(const AttendArgs& args) {
  const Count key_bytes = kKvBlock * args.key_bytes;
  const Count value_bytes = kKvBlock * args.value_bytes;
  const Count tiles = (args.row_count + kTileRows - 1) / kTileRows;
  const Count tile_rows = (args.row_count + tiles - 1) / tiles;
  const auto after = [&](Count index) {
    return index + 1 + (((index + 1) & (args.stripe_blocks - 1)) == 0 ? args.skipped_blocks : 0);
  };
  for (Count index = args.blocks.begin; index < args.blocks.end; index = after(index)) {
    const Count slot = index % args.stored_blocks;
    const Count next = after(index) < args.blocks.end ? after(index) % args.stored_blocks : slot;
    for (Count row = 0, tile = 0; row < args.row_count; row += tile_rows, ++tile) {
      // The tiles share out the next block, so that memory stays busy while the later ones work
      // from the cache.
      KeyBlock block{index * kKvBlock,
                     args.keys + slot * key_bytes,
                     args.values + slot * value_bytes,
                     args.keys + next * key_bytes + tile * key_bytes / tiles,
                     args.values + next * value_bytes + tile * value_bytes / tiles,
                     tiles};
      // A lone tile looks only half a block ahead, which also covers its first block's values.
      if (tiles == 1 && args.pass == AttendPass::kFused && key_bytes == value_bytes) {
        block.ahead_of_sums = block.ahead_of_scores;
        block.ahead_of_scores = block.values;
      }
      with_constant<1, 2, 3, 4, 5, 6>(least(tile_rows, args.row_count - row), [&](auto rows) {
        RowTile<kType, decltype(rows)::value>(args, args.rows + row, block).run();
      });
    }
  }
}

}  // namespace

void attend(const AttendArgs& args) {
  with_cache_type(args.type, [&](auto type) { attend_as<decltype(type)::value>(args); });
}

}  // namespace rooftree::ROOFTREE_ISA
