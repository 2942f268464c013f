// Masked attention for many queries, as in prefill. Lanes are query rows, so both matmuls broadcast
// from the row-major keys and values, and the softmax needs no sum across lanes.
#include "kernels/cpu/simd/cache_rows.h"

namespace rooftree::ROOFTREE_ISA {
namespace {

// With 16 registers, 4 x 3 sums leave three for a strip's vectors and one for a broadcast.
constexpr Count kStripVectors = 3;
constexpr Count kBroadcasts = kRegisters / 4;
constexpr Count kStripRows = kStripVectors * kLanes;
constexpr float kLowest = -__FLT_MAX__;

using StripSums = Tile<Floats, kBroadcasts, kStripVectors>;
using PerRow = std::array<float, kStripRows>;

// sums[i] += scalars[i * across + step * along] * strip[step], over `steps`.
HWY_INLINE void multiply_strip(const float* strip, const float* scalars, Count across, Count along,
                               Count steps, StripSums& sums) {
  for (Count step = 0; step < steps; ++step, strip += kStripRows, scalars += along) {
    std::array<Floats, kStripVectors> rows;
    ROOFTREE_UNROLL
    for (Count v = 0; v < kStripVectors; ++v) rows[v] = load(strip + v * kLanes);
    for_each_cell<kBroadcasts, kStripVectors>([&](Count i, Count v) {
      sums[i][v] = hn::MulAdd(rows[v], splat(scalars[i * across]), sums[i][v]);
    });
  }
}

// put(j, lane j of every get(i)), for i and j below kLanes.
template <class Get, class Put>
HWY_INLINE void transpose(const Get& get, const Put& put) {
  std::array<Floats, kLanes> vectors;
  for_each_cell<kLanes, 1>([&](Count i, Count /*only*/) { vectors[i] = get(i); });
  ROOFTREE_UNROLL
  for (Count round = 1; round < kLanes; round *= 2) {
    const std::array<Floats, kLanes> old = vectors;
    for_each_cell<kLanes / 2, 1>([&](Count i, Count /*only*/) {
      vectors[i] = hn::ConcatEven(kFloats, old[2 * i + 1], old[2 * i]);
      vectors[kLanes / 2 + i] = hn::ConcatOdd(kFloats, old[2 * i + 1], old[2 * i]);
    });
  }
  for_each_cell<kLanes, 1>([&](Count j, Count /*only*/) { put(j, vectors[j]); });
}

class MaskedTile {
 public:
  explicit MaskedTile(const TileAttendArgs& args)
      : args_(args),
        head_dim_(args.cache.keys.dim),
        value_dim_(args.cache.values.dim),
        strips_((args.row_count + kStripRows - 1) / kStripRows),
        keys_(args.scratch),
        values_(keys_ + kMaskedTileKeys * head_dim_),
        queries_(values_ + kMaskedTileKeys * value_dim_),
        numerators_(queries_ + kMaskedTileRows * head_dim_) {}

  HWY_INLINE void run() {
    start();
    for (Count first = 0; first < args_.columns; first += kMaskedTileKeys) {
      find_visible(first, least(kMaskedTileKeys, args_.columns - first));
      if (count_ == 0) continue;
      widen(args_.cache.keys, keys_);
      widen(args_.cache.values, values_);
      for (Count strip = 0; strip < strips_; ++strip) {
        const Count keys = is_clear_ ? count_ : gather_biases(strip);
        if (keys == 0) continue;
        score(strip, keys);
        accumulate(strip, keys, weigh(strip, keys));
      }
    }
    finish();
  }

 private:
  // The last strip is filled up with copies of the last row.
  HWY_INLINE const MaskedRow& row_at(Count index) const {
    return args_.rows[least(index, args_.row_count - 1)];
  }

  // Where a row begins in [strip][dim][row].
  static HWY_INLINE Count start_of(Count index, Count dims) {
    return index / kStripRows * kStripRows * dims + index % kStripRows;
  }

  // A sink is a first key, whose value is 0.
  HWY_NOINLINE void start() {
    for (Count index = 0; index < strips_ * kStripRows; ++index) {
      const MaskedRow& row = row_at(index);
      for (Count line = 0; line < head_dim_ * Count{sizeof(float)}; line += kCacheLineBytes)
        prefetch<kCacheLineBytes>(reinterpret_cast<const std::byte*>(row.q), line);
      maximums_[index] = row.sink > kLowest ? row.sink : kLowest;
      denominators_[index] = row.sink > kLowest ? 1 : 0;
    }
    std::memset(numerators_, 0, strips_ * kStripRows * value_dim_ * sizeof(float));
    for (Count index = 0; index < strips_ * kStripRows; index += kLanes) {
      float* to = queries_ + start_of(index, head_dim_);
      for (Count dim = 0; dim < head_dim_; dim += kLanes) {
        transpose([&](Count i) { return load(row_at(index + i).q + dim); },
                  [&](Count j, Floats rows) { store(rows, to + (dim + j) * kStripRows); });
      }
    }
  }

  // Lists the columns that any row sees, and notes whether every row sees them all, unbiased.
  HWY_NOINLINE void find_visible(Count first, Count width) {
    std::array<std::uint16_t, kMaskedTileKeys> is_seen{};
    std::array<std::uint16_t, kMaskedTileKeys> any_bits{};
    for (Count index = 0; index < args_.row_count; ++index) {
      if (index > 0 && args_.rows[index].mask == args_.rows[index - 1].mask) continue;
      const std::uint16_t* mask = args_.rows[index].mask + first;
      for (Count i = 0; i < width; ++i) {
        is_seen[i] |= mask[i] ^ kHiddenKey;
        any_bits[i] |= mask[i];
      }
    }
    count_ = 0;
    is_clear_ = true;
    for (Count i = 0; i < width; ++i) {
      if (is_seen[i] == 0 || cell_of(args_.cache, first + i) < 0) continue;
      columns_[count_++] = first + i;
      is_clear_ = is_clear_ && any_bits[i] == 0;
    }
  }

  // Into [key][dim], with rows of 0 up to a whole number of broadcasts.
  HWY_NOINLINE void widen(const CacheRows& rows, float* to) const {
    with_cache_type(rows.type, [&](auto type) {
      constexpr ElementType kType = decltype(type)::value;
      for (Count key = 0; key < count_; ++key, to += rows.dim) {
        const std::byte* from = rows.data + cell_of(args_.cache, columns_[key]) * rows.cell_step;
        for (Count line = 0; line < rows.head_bytes; line += kCacheLineBytes)
          prefetch<kCacheLineBytes>(from, kMaskedTileKeys * rows.cell_step + line);
        for (Count dim = 0; dim < rows.dim; dim += kStepDims<kType>) {
          ROOFTREE_UNROLL
          for (Count v = 0; v < kStepDims<kType> / kLanes; ++v)
            store(load_cached<kType>(from + offset_of<kType>(dim), v), to + dim + v * kLanes);
        }
      }
    });
    std::memset(to, 0, (-count_ & (kBroadcasts - 1)) * rows.dim * sizeof(float));
  }

  // Returns the number of keys up to the last that the strip sees.
  HWY_NOINLINE Count gather_biases(Count strip) {
    const Count count = count_;
    const bool has_gaps = columns_[count - 1] - columns_[0] >= count;
    Tile<std::uint16_t, kLanes, kMaskedTileKeys> halves{};
    for (Count lane = 0; lane < kStripRows; lane += kLanes) {
      const Count first = strip * kStripRows + lane;
      for (Count i = 0; i < kLanes; ++i) {
        const std::uint16_t* mask = row_at(first + i).mask;
        if (!has_gaps) std::memcpy(halves[i].data(), mask + columns_[0], count * sizeof *mask);
        for (Count key = 0; has_gaps && key < count; ++key) halves[i][key] = mask[columns_[key]];
      }
      for (Count key = 0; key < count; key += kLanes) {
        transpose(
            [&](Count i) {
              return hn::Mul(splat(row_at(first + i).slope), load_mask(&halves[i][key]));
            },
            [&](Count j, Floats rows) { store(rows, &biases_[key + j][lane]); });
      }
    }
    Count keys = count;
    while (keys > 0 && is_hidden(biases_[keys - 1])) --keys;
    return keys;
  }

  static HWY_INLINE bool is_hidden(const PerRow& biases) {
    for (Count lane = 0; lane < kStripRows; lane += kLanes) {
      if (!hn::AllTrue(kFloats, hn::Eq(load(&biases[lane]), splat(-__builtin_inff()))))
        return false;
    }
    return true;
  }

  HWY_NOINLINE void score(Count strip, Count keys) {
    const Count head_dim = head_dim_;
    for (Count first = 0; first < keys; first += kBroadcasts) {
      StripSums sums;
      for_each_cell<kBroadcasts, kStripVectors>(
          [&](Count i, Count v) { sums[i][v] = hn::Zero(kFloats); });
      multiply_strip(queries_ + strip * kStripRows * head_dim, keys_ + first * head_dim, head_dim,
                     1, head_dim, sums);
      for_each_cell<kBroadcasts, kStripVectors>(
          [&](Count i, Count v) { store(sums[i][v], &weights_[first + i][v * kLanes]); });
    }
  }

  // Turns dot products into weights, and returns the factor by which each row's earlier sums
  // shrink.
  HWY_NOINLINE PerRow weigh(Count strip, Count keys) {
    const MaskedCache cache = args_.cache;
    const bool is_clear = is_clear_;
    PerRow shrink;
    for (Count lane = 0; lane < kStripRows; lane += kLanes) {
      const Count row = strip * kStripRows + lane;
      const Floats earlier = load(&maximums_[row]);
      Floats largest = earlier;
      for (Count key = 0; key < keys; ++key) {
        Floats scores = scaled_and_capped(cache, load(&weights_[key][lane]));
        if (!is_clear) scores = hn::Add(scores, load(&biases_[key][lane]));
        store(scores, &weights_[key][lane]);
        largest = hn::Max(largest, scores);
      }
      Floats total = hn::Zero(kFloats);
      for (Count key = 0; key < keys; ++key) {
        const Floats terms = exponential(hn::Sub(load(&weights_[key][lane]), largest));
        store(terms, &weights_[key][lane]);
        total = hn::Add(total, terms);
      }
      const Floats factor = exponential(hn::Sub(earlier, largest));
      store(factor, &shrink[lane]);
      store(largest, &maximums_[row]);
      store(hn::MulAdd(load(&denominators_[row]), factor, total), &denominators_[row]);
    }
    return shrink;
  }

  HWY_NOINLINE void accumulate(Count strip, Count keys, const PerRow& shrink) {
    const Count value_dim = value_dim_;
    for (Count dim = 0; dim < value_dim; dim += kBroadcasts) {
      float* numerators = numerators_ + (strip * value_dim + dim) * kStripRows;
      StripSums sums;
      for_each_cell<kBroadcasts, kStripVectors>([&](Count i, Count v) {
        sums[i][v] =
            hn::Mul(load(numerators + i * kStripRows + v * kLanes), load(&shrink[v * kLanes]));
      });
      multiply_strip(weights_[0].data(), values_ + dim, 1, value_dim, keys, sums);
      for_each_cell<kBroadcasts, kStripVectors>(
          [&](Count i, Count v) { store(sums[i][v], numerators + i * kStripRows + v * kLanes); });
    }
  }

  HWY_NOINLINE void finish() const {
    for (Count index = 0; index < args_.row_count; index += kLanes) {
      const Floats denominators = load(&denominators_[index]);
      const Floats factors = hn::IfThenZeroElse(hn::Eq(denominators, hn::Zero(kFloats)),
                                                hn::Div(splat(1), denominators));
      const float* from = numerators_ + start_of(index, value_dim_);
      for (Count dim = 0; dim < value_dim_; dim += kLanes) {
        transpose([&](Count i) { return hn::Mul(factors, load(from + (dim + i) * kStripRows)); },
                  [&](Count j, Floats dims) {
                    if (index + j < args_.row_count) store(dims, args_.rows[index + j].out + dim);
                  });
      }
    }
  }

  alignas(kCacheLineBytes) std::array<PerRow, kMaskedTileKeys> weights_;
  std::array<PerRow, kMaskedTileKeys> biases_;
  std::array<float, kMaskedTileRows> maximums_;
  std::array<float, kMaskedTileRows> denominators_;
  std::array<Count, kMaskedTileKeys> columns_;
  Count count_ = 0;
  bool is_clear_ = false;
  const TileAttendArgs& args_;
  Count head_dim_;
  Count value_dim_;
  Count strips_;
  float* keys_;
  float* values_;
  float* queries_;     // [strip][dim][row]
  float* numerators_;  // the same
};

}  // namespace

void attend_tile(const TileAttendArgs& args) { MaskedTile(args).run(); }

}  // namespace rooftree::ROOFTREE_ISA
