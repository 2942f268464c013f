// Rounds activations to 8 bits, in runs of 32, each with its own scale or with its block's.

#include "kernels/cpu/simd/quantized.h"

namespace rooftree::ROOFTREE_ISA {
namespace {

constexpr Count kRunVectors = kRunValues / kLanes;
// Adding this rounds to a whole number, and leaves it in the low bits.
constexpr float kRounder = 0x1.8p23F;

// A vector for each of kLanes runs, or a value for each.
using RunVectors = std::array<Floats, kLanes>;
template <class T>
using RunValues = std::array<T, kLanes>;

// Lane i of the result combines the lanes of vectors[i], which are overwritten.
template <class Combine>
HWY_INLINE Floats reduce_each(RunVectors& vectors, const Combine& combine) {
  ROOFTREE_UNROLL
  for (Count left = kLanes / 2; left > 0; left /= 2) {
    ROOFTREE_UNROLL
    for (Count i = 0; i < left; ++i) {
      vectors[i] = combine(hn::ConcatEven(kFloats, vectors[2 * i + 1], vectors[2 * i]),
                           hn::ConcatOdd(kFloats, vectors[2 * i + 1], vectors[2 * i]));
    }
  }
  return vectors[0];
}

HWY_INLINE Floats sum_each(RunVectors& vectors) {
  return reduce_each(vectors, [](Floats a, Floats b) { return hn::Add(a, b); });
}

// Of the first two values in every four, which meet the low half of a 32-bit lane.
HWY_INLINE Floats sums_of_low_halves(RunVectors vectors) {
  const auto is_low = hn::RebindMask(
      kFloats, hn::Eq(hn::And(hn::Iota(kInts, 0), hn::Set(kInts, 2)), hn::Zero(kInts)));
  for (Floats& vector : vectors) vector = hn::IfThenElseZero(is_low, vector);
  return sum_each(vectors);
}

HWY_INLINE Ints whole_product(Floats whole, int factor) {
  return hn::Sub(
      hn::BitCast(kInts, hn::MulAdd(whole, splat(static_cast<float>(factor)), splat(kRounder))),
      hn::BitCast(kInts, splat(kRounder)));
}

HWY_INLINE Floats magnitudes_of(const float* x, Count count) {
  constexpr Count kAheadBytes = 4 * kKiB;
  RunVectors largest;
  ROOFTREE_UNROLL
  for (Count run = 0; run < kLanes; ++run) {
    // Runs beyond `count` repeat the last.
    const float* from = x + least(run, count - 1) * kRunValues;
    // In prefill another thread has often written the row, or it has left this core's caches.
    prefetch<kRunValues * sizeof(float)>(reinterpret_cast<const std::byte*>(from), kAheadBytes);
    largest[run] = hn::Abs(load(from));
    for (Count v = 1; v < kRunVectors; ++v)
      largest[run] = hn::Max(largest[run], hn::Abs(load(from + v * kLanes)));
  }
  return reduce_each(largest, [](Floats a, Floats b) { return hn::Max(a, b); });
}

// The largest of each block, for each of its runs.
HWY_INLINE Floats largest_in_blocks(Floats magnitudes) {
  constexpr hn::CappedTag<float, kBlockRuns> kBlock;
  RunValues<float> values;
  store(magnitudes, values.data());
  for (Count run = 0; run + kBlockRuns <= kLanes; run += kBlockRuns)
    hn::StoreU(hn::MaxOfLanes(kBlock, hn::LoadU(kBlock, &values[run])), kBlock, &values[run]);
  return load(values.data());
}

// A block's first run stands for them all. Its scale is NaN if any is, and with folded sub-scales
// the whole block's dot product starts from its offset.
HWY_INLINE void join_block(bool folds, ActivationRun* runs, Count stride) {
  float scale = runs->scale;
  std::uint32_t offset = kCarrierBits;  // those of a NaN may overflow
  for (Count index = 0; index < kBlockRuns; ++index) {
    const ActivationRun& run = runs[index * stride];
    scale += run.scale * 0;
    for (Count part = 0; folds && part < 2; ++part)
      offset += static_cast<std::uint32_t>(run.offsets[part]) - kCarrierBits;
  }
  runs->scale = scale;
  if (folds) runs->offsets[0] = static_cast<std::int32_t>(offset);
}

// To 22 significant bits: see RunScale.
HWY_INLINE Floats shortened(Floats scales) {
  const Ints bits = hn::Add(hn::BitCast(kInts, scales), hn::Set(kInts, 2));
  return hn::BitCast(kFloats, hn::And(bits, hn::Set(kInts, ~3)));
}

// Writes `vectors` of codes. They are summed as floats, so that a NaN reaches the sum.
HWY_INLINE Floats round_to_codes(const float* x, Count vectors, float inverse, std::int8_t* to) {
  Floats total = hn::Zero(kFloats);
  for (Count v = 0; v < vectors; ++v) {
    const Floats shifted = hn::Add(hn::Mul(load(x + v * kLanes), splat(inverse)), splat(kRounder));
    const Ints codes = hn::Sub(hn::BitCast(kInts, shifted), hn::BitCast(kInts, splat(kRounder)));
    hn::StoreU(hn::DemoteTo(PerFloat<std::int8_t>(), codes), PerFloat<std::int8_t>(),
               to + v * kLanes);
    const Floats whole = hn::Sub(shifted, splat(kRounder));
    total = v == 0 ? whole : hn::Add(total, whole);
  }
  return total;
}

// `count` runs, at most kLanes, so that one vector holds all their scales.
template <Count kParts>
HWY_INLINE void quantize_runs(const BlockFormat& format, bool sums_blocks, const float* x,
                              Count count, ActivationRun* runs, Count stride) {
  static_assert(!can_sum_blocks({.sub_values = kRunValues}) || kLanes % kBlockRuns == 0);
  Floats magnitudes = magnitudes_of(x, count);
  if (sums_blocks) magnitudes = largest_in_blocks(magnitudes);
  RunValues<float> inverses;
  store(hn::IfThenElseZero(hn::Gt(magnitudes, splat(0x1p-120F)), hn::Div(splat(127), magnitudes)),
        inverses.data());
  Floats scales = shortened(hn::Mul(magnitudes, splat(1.F / 127)));
  const int bits = dot_bits(format);
  const bool sums_in_floats = sums_blocks && kSumsBlocksInFloats;
  const bool folds = sums_blocks && can_fold_sub_scales(format);
  const int zero_point = folds ? folded_zero_point(format) : format.zero_point;
  const int centre = sums_blocks && !sums_in_floats && !format.has_minimum ? zero_point
                     : bits == 8                                           ? Dot<8>::kRemoved
                     : bits == 6                                           ? Dot<6>::kRemoved
                     : bits == 5                                           ? Dot<5>::kRemoved
                                                                           : 0;
  const bool starts_in_halves = Dot<5>::kStartsInHalves && centre != 0;
  std::array<RunValues<std::int32_t>, kParts> halves;
  std::array<RunValues<float>, kParts> sums;
  std::array<RunValues<std::int32_t>, kParts> offsets;
  for (Count part = 0; part < kParts; ++part) {
    const Count first = part * kRunValues / kParts;
    RunVectors totals;
    for (Count run = 0; run < kLanes; ++run) {
      totals[run] = run < count ? round_to_codes(x + run * kRunValues + first, kRunVectors / kParts,
                                                 inverses[run], &runs[run * stride].codes[first])
                                : hn::Zero(kFloats);
    }
    const Floats low = starts_in_halves ? sums_of_low_halves(totals) : hn::Zero(kFloats);
    const Floats total = sum_each(totals);
    scales = hn::Add(scales, hn::Sub(total, total));  // NaN, if the sum is
    const Floats sum = sums_in_floats ? total : hn::Mul(scales, total);
    store(format.sub_values > 0 ? hn::Neg(sum) : sum, sums[part].data());
    // What the dot product lacks of each weight's code.
    const Ints lacking = whole_product(total, centre - zero_point);
    hn::StoreU(hn::Add(lacking, hn::Set(kInts, kCarrierBits)), kInts, offsets[part].data());
    if (starts_in_halves) {
      hn::StoreU(hn::OrAnd(hn::ShiftLeft<16>(whole_product(hn::Sub(total, low), -centre)),
                           whole_product(low, -centre), hn::Set(kInts, 0xFFFF)),
                 kInts, halves[part].data());
    }
  }
  RunValues<float> own_scales;
  store(scales, own_scales.data());
  for (Count index = 0; index < count; ++index) {
    ActivationRun& run = runs[index * stride];
    run.scale = own_scales[index];
    run.bias = -kCarrier * own_scales[index];
    for (Count part = 0; part < kParts; ++part) {
      run.sums[part] = sums[part][index];
      run.offsets[part] = (starts_in_halves ? halves : offsets)[part][index];
    }
    if (kParts == 1) run.offsets[1] = offsets[0][index];
  }
  for (Count index = 0; sums_blocks && index < count; index += kBlockRuns)
    join_block(folds, runs + index * stride, stride);
}

}  // namespace

void quantize_row(const BlockFormat& format, bool is_narrow, const float* x, Count k,
                  ActivationRun* runs, Count stride) {
  with_constant<1, 2>(parts_of(format), [&](auto parts) {
    for (Count run = 0; run < k / kRunValues; run += kLanes) {
      quantize_runs<parts>(format, is_narrow && can_sum_blocks(format), x + run * kRunValues,
                           least(kLanes, k / kRunValues - run), runs + run * stride, stride);
    }
  });
}

}  // namespace rooftree::ROOFTREE_ISA
