// Masked attention for one query, as in decoding. The visible keys are taken in blocks, and every
// head finishes a block before the next begins, so the cache is read once and in its own order.
// Lanes are head dimensions.
#include "kernels/cpu/simd/cache_rows.h"

namespace rooftree::ROOFTREE_ISA {
namespace {

constexpr Count kMostKeys = 32;
// Four keys' sums are reduced together. With 16 registers, 4 keys x 3 query heads leave four for
// the operands.
constexpr Count kKeysAtOnce = 4;
constexpr Count kSums = kRegisters * 3 / 4;
constexpr Count kMostHeads = kSums / kKeysAtOnce;

using CellPointers = std::array<const std::byte*, kMostKeys>;
using HeadWeights = Tile<float, kMostHeads, kMostKeys>;

// Visible keys. The lists are filled up to whole vectors with hidden copies of the last.
struct VisibleKeys {
  Count count = 0;
  Count padded = 0;
  CellPointers keys;
  CellPointers values;
  std::array<std::uint16_t, kMostKeys> mask;

  // Returns the column at which the next block begins.
  HWY_INLINE Count collect(const QueryAttendArgs& args, Count column, Count most_keys) {
    const MaskedCache& cache = args.cache;
    Count found = 0;
    for (; column < args.columns.end && found < most_keys; ++column) {
      if (args.mask[column] == kHiddenKey) continue;
      const Count cell = cell_of(cache, column);
      if (cell < 0) continue;
      keys[found] = cache.keys.data + cell * cache.keys.cell_step;
      values[found] = cache.values.data + cell * cache.values.cell_step;
      mask[found++] = args.mask[column];
    }
    count = found;
    for (; found % kLanes != 0; ++found) {
      keys[found] = keys[found - 1];
      mask[found] = kHiddenKey;
    }
    padded = found;
    return column;
  }
};

// Prefetches the next block's cells from first to last, at the pace at which this block is used.
// Cells that follow one another in memory, as one sequence's usually do, make a single run.
class Prefetcher {
 public:
  static constexpr Count kStepBytes = 4 * kCacheLineBytes;

  HWY_INLINE Prefetcher(const CellPointers& cells, Count count, Count cell_bytes)
      : cell_(cells.data()), end_(cell_ + count), run_bytes_(cell_bytes) {
    if (count > 1 && cells[count - 1] - cells[0] == (count - 1) * cell_bytes) {
      end_ = cell_ + 1;
      run_bytes_ *= count;
    }
  }

  HWY_INLINE void advance(Count steps) {
    for (; steps > 0 && cell_ != end_; --steps) {
      prefetch<kStepBytes>(*cell_, offset_);
      offset_ += kStepBytes;
      if (offset_ < run_bytes_) continue;
      offset_ = 0;
      ++cell_;
    }
  }

 private:
  const std::byte* const* cell_;
  const std::byte* const* end_;
  Count run_bytes_;
  Count offset_ = 0;
};

// Some query heads of one KV head, on one block.
struct HeadTile {
  const QueryAttendArgs& args;
  const VisibleKeys& block;
  Count kv_head;
  Count first_head;
  Count sharers;  // the tiles of this KV head, each of which prefetches its share
};

template <class Tag, class Vector>
HWY_INLINE void store_sum_of_quads(Tag tag, Vector quads, float* to) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    hn::StoreU(quads, tag, to);
  } else {
    const hn::Half<Tag> half;
    store_sum_of_quads(half, hn::Add(hn::LowerHalf(half, quads), hn::UpperHalf(half, quads)), to);
  }
}

// to[i] = the sum of the lanes of sums[i].
HWY_INLINE void store_lane_sums(const std::array<Floats, kKeysAtOnce>& sums, float* to) {
  const auto fold = [](Floats a, Floats b) {
    return hn::Add(hn::InterleaveLower(kFloats, a, b), hn::InterleaveUpper(kFloats, a, b));
  };
  store_sum_of_quads(kFloats, fold(fold(sums[0], sums[2]), fold(sums[1], sums[3])), to);
}

HWY_INLINE Count prefetch_steps(Count bytes, Count sharers) {
  return (bytes + Prefetcher::kStepBytes * sharers - 1) / (Prefetcher::kStepBytes * sharers);
}

template <ElementType kType, Count kHeads>
HWY_NOINLINE void score(const HeadTile& tile, Prefetcher& prefetcher, HeadWeights& dots) {
  const CacheRows& keys = tile.args.cache.keys;
  const Count head_dim = keys.dim;
  const Count head_offset = tile.kv_head * keys.head_step;
  const Count steps = prefetch_steps(kKeysAtOnce * keys.head_bytes, tile.sharers);
  std::array<const float*, kHeads> q;
  for (Count h = 0; h < kHeads; ++h)
    q[h] =
        reinterpret_cast<const float*>(tile.args.q + (tile.first_head + h) * tile.args.q_head_step);
  Prefetcher ahead = prefetcher;
  for (Count first = 0; first < tile.block.padded; first += kKeysAtOnce) {
    ahead.advance(steps);
    Tile<Floats, kHeads, kKeysAtOnce> sums;
    for_each_cell<kHeads, kKeysAtOnce>(
        [&](Count h, Count key) { sums[h][key] = hn::Zero(kFloats); });
    for (Count dim = 0; dim < head_dim; dim += kStepDims<kType>) {
      const Count offset = head_offset + offset_of<kType>(dim);
      for_each_cell<kStepDims<kType> / kLanes, kKeysAtOnce>([&](Count v, Count key) {
        const Floats stored = load_cached<kType>(tile.block.keys[first + key] + offset, v);
        ROOFTREE_UNROLL
        for (Count h = 0; h < kHeads; ++h)
          sums[h][key] = hn::MulAdd(stored, load(q[h] + dim + v * kLanes), sums[h][key]);
      });
    }
    ROOFTREE_UNROLL
    for (Count h = 0; h < kHeads; ++h) store_lane_sums(sums[h], &dots[h][first]);
  }
  prefetcher = ahead;
}

// Turns dot products into weights, and returns the factor by which each head's earlier sums shrink.
HWY_NOINLINE std::array<float, kMostHeads> weigh(const HeadTile& tile, Count heads,
                                                 HeadWeights& weights) {
  const QueryAttendArgs& args = tile.args;
  const Count keys = tile.block.padded;
  float* maximums = args.maximums + tile.first_head;
  std::array<float, kMostHeads> shrink{};
  for (Count h = 0; h < heads; ++h) {
    const Floats slope = splat(args.slopes != nullptr ? args.slopes[tile.first_head + h] : 1);
    Floats largest = splat(maximums[h]);
    for (Count key = 0; key < keys; key += kLanes) {
      const Floats scores = hn::MulAdd(slope, load_mask(&tile.block.mask[key]),
                                       scaled_and_capped(args.cache, load(&weights[h][key])));
      store(scores, &weights[h][key]);
      largest = hn::Max(largest, scores);
    }
    const float maximum = hn::GetLane(hn::MaxOfLanes(kFloats, largest));
    shrink[h] = maximum == maximums[h] ? 1 : hn::GetLane(exponential(splat(maximums[h] - maximum)));
    maximums[h] = maximum;
  }
  for (Count h = 0; h < heads; ++h) {
    const Floats maximum = splat(maximums[h]);
    Floats total = hn::Zero(kFloats);
    for (Count key = 0; key < keys; key += kLanes) {
      const Floats terms = exponential(hn::Sub(load(&weights[h][key]), maximum));
      store(terms, &weights[h][key]);
      total = hn::Add(total, terms);
    }
    float& denominator = args.denominators[tile.first_head + h];
    denominator = denominator * shrink[h] + sum_of(total);
  }
  return shrink;
}

// Adds the weighted values to `kWidth` vectors of each head's numerator, from `dim` on.
template <ElementType kType, Count kHeads, Count kWidth>
HWY_INLINE void add_values(const HeadTile& tile, Count dim, const HeadWeights& weights,
                           const float* shrink, Prefetcher& ahead) {
  const CacheRows& values = tile.args.cache.values;
  float* numerators = tile.args.numerators + tile.first_head * values.dim + dim;
  const Count offset = tile.kv_head * values.head_step + offset_of<kType>(dim);
  const Count steps = prefetch_steps(kKeysAtOnce * offset_of<kType>(kWidth * kLanes), tile.sharers);
  Tile<Floats, kHeads, kWidth> sums;
  for_each_cell<kHeads, kWidth>([&](Count h, Count v) {
    sums[h][v] = hn::Mul(load(numerators + h * values.dim + v * kLanes), splat(shrink[h]));
  });
  for (Count key = 0; key < tile.block.count; ++key) {
    if (key % kKeysAtOnce == 0) ahead.advance(steps);
    const std::byte* from = tile.block.values[key] + offset;
    ROOFTREE_UNROLL
    for (Count v = 0; v < kWidth; ++v) {
      const Floats stored = load_cached<kType>(from, v);
      ROOFTREE_UNROLL
      for (Count h = 0; h < kHeads; ++h)
        sums[h][v] = hn::MulAdd(stored, splat(weights[h][key]), sums[h][v]);
    }
  }
  for_each_cell<kHeads, kWidth>(
      [&](Count h, Count v) { store(sums[h][v], numerators + h * values.dim + v * kLanes); });
}

template <ElementType kType, Count kHeads>
HWY_NOINLINE void accumulate(const HeadTile& tile, const HeadWeights& weights, const float* shrink,
                             Prefetcher& prefetcher) {
  constexpr Count kNarrow = kStepDims<kType> / kLanes;
  // At most 64 values, which every common head size is a multiple of.
  constexpr Count kWide = most(kNarrow, vectors_within(kSums, kHeads, 64 / kLanes));
  const Count value_dim = tile.args.cache.values.dim;
  Prefetcher ahead = prefetcher;
  Count dim = 0;
  for (; dim + kWide * kLanes <= value_dim; dim += kWide * kLanes)
    add_values<kType, kHeads, kWide>(tile, dim, weights, shrink, ahead);
  if constexpr (kNarrow < kWide) {
    for (; dim < value_dim; dim += kNarrow * kLanes)
      add_values<kType, kHeads, kNarrow>(tile, dim, weights, shrink, ahead);
  }
  prefetcher = ahead;
}

// body(type, heads), with both as constants.
template <class Body>
HWY_INLINE void with_type_and_heads(ElementType type, Count heads, const Body& body) {
  with_cache_type(type, [&](auto constant_type) {
    with_constant<1, 2, 3, 4, 5, 6>(heads, [&](auto constant_heads) {
      if constexpr (decltype(constant_heads)::value <= kMostHeads)
        body(constant_type, constant_heads);
    });
  });
}

// The bytes of a cell that lie together.
HWY_INLINE Count cell_bytes(const CacheRows& rows, Count kv_heads) {
  return rows.head_step < rows.cell_step ? (kv_heads - 1) * rows.head_step + rows.head_bytes
                                         : rows.head_bytes;
}

}  // namespace

void attend_query(const QueryAttendArgs& args) {
  const MaskedCache& cache = args.cache;
  const Count key_bytes = cell_bytes(cache.keys, args.kv_heads);
  const Count value_bytes = cell_bytes(cache.values, args.kv_heads);
  // This block and the prefetched one have to stay in cache, so wide cells make short blocks.
  // Their whole width counts, so that the sums do not depend on how many heads a task has.
  const Count block_keys = cache.keys.cell_step <= 1024 ? kMostKeys : 16;
  const Count tiles = (args.group + kMostHeads - 1) / kMostHeads;
  const Count tile_heads = (args.group + tiles - 1) / tiles;
  alignas(kCacheLineBytes) HeadWeights weights;
  std::array<VisibleKeys, 2> blocks;
  Count column = blocks[0].collect(args, args.columns.begin, block_keys);
  for (int turn = 0; blocks[turn].count > 0; turn ^= 1) {
    VisibleKeys& next = blocks[turn ^ 1];
    column = next.collect(args, column, block_keys);
    Prefetcher next_keys(next.keys, next.count, key_bytes);
    Prefetcher next_values(next.values, next.count, value_bytes);
    for (Count kv_head = 0; kv_head < args.kv_heads; ++kv_head) {
      for (Count first = 0; first < args.group; first += tile_heads) {
        const HeadTile tile{args, blocks[turn], kv_head, kv_head * args.group + first, tiles};
        const Count heads = least(tile_heads, args.group - first);
        with_type_and_heads(cache.keys.type, heads, [&](auto type, auto count) {
          score<decltype(type)::value, decltype(count)::value>(tile, next_keys, weights);
        });
        const std::array shrink = weigh(tile, heads, weights);
        with_type_and_heads(cache.values.type, heads, [&](auto type, auto count) {
          accumulate<decltype(type)::value, decltype(count)::value>(tile, weights, shrink.data(),
                                                                    next_values);
        });
      }
    }
  }
}

}  // namespace rooftree::ROOFTREE_ISA
