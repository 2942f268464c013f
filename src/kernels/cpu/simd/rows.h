#pragma once

#include <hwy/cache_control.h>

#include "kernels/cpu/simd/vectors.h"

// Rows of any float type, as vectors of f32. `left` is the values from `at` to the row's end, and
// the lanes past that load as 0 and are not stored.
namespace rooftree::ROOFTREE_ISA {

HWY_INLINE Words narrow_to_bf16(Floats values) {
  const Words bits = hn::BitCast(kWords, values);
  const Words odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(kWords, 1));
  const Words rounded = hn::ShiftRight<16>(hn::Add(hn::Add(bits, odd), hn::Set(kWords, 0x7FFF)));
  return hn::IfThenElse(hn::RebindMask(kWords, hn::IsNaN(values)), hn::Set(kWords, 0x7FC0),
                        rounded);
}

// As float_to_f16(). Highway's own conversion truncates on some targets.
HWY_INLINE Words narrow_to_f16(Floats values) {
  const auto word = [](std::uint32_t value) { return hn::Set(kWords, value); };
  const auto where = [](auto mask, Words yes, Words no) {
    return hn::IfThenElse(hn::RebindMask(kWords, mask), yes, no);
  };
  const Floats magnitude = hn::Abs(values);
  const Words bits = hn::BitCast(kWords, magnitude);
  const Words odd = hn::And(hn::ShiftRight<13>(bits), word(1));
  const Words normal = hn::ShiftRight<13>(hn::Add(hn::Add(bits, odd), word(0xFFFU - (112U << 23))));
  const Words tiny =
      hn::Sub(hn::BitCast(kWords, hn::Add(magnitude, splat(0.5F))), word(0x3F000000));
  Words result = where(hn::Lt(magnitude, splat(0x1p-14F)), tiny, normal);
  result = where(hn::Ge(magnitude, splat(65536)), word(0x7C00), result);
  result = where(hn::IsNaN(values), word(0x7E00), result);
  return hn::Or(result, hn::And(hn::ShiftRight<16>(hn::BitCast(kWords, values)), word(0x8000)));
}

template <ElementType kType>
struct Stored {
  static constexpr Count kBytes = kElementBytes<kType>;

  static HWY_INLINE Floats get(const std::byte* row, Count at, Count left) {
    if constexpr (kType == ElementType::kF32)
      return load_first(reinterpret_cast<const float*>(row) + at, left);
    if (HWY_LIKELY(left >= kLanes)) return load_as<kType>(row + at * kBytes);
    alignas(float) std::array<std::byte, kLanes * kBytes> lanes{};
    if (left > 0) std::memcpy(lanes.data(), row + at * kBytes, left * kBytes);
    return load_as<kType>(lanes.data());
  }

  // With `bypass_cache`, which may_bypass() allowed.
  static HWY_INLINE void put(Floats values, std::byte* row, Count at, Count left,
                             bool bypass_cache = false) {
    if constexpr (kType == ElementType::kF32) {
      float* to = reinterpret_cast<float*>(row) + at;
      bypass_cache&& left >= kLanes ? hn::Stream(values, kFloats, to)
                                    : store_first(values, to, left);
    } else {
      const PerFloat<std::uint16_t> halves;
      if (HWY_LIKELY(left >= kLanes))
        return hn::StoreU(narrowed(values), halves, reinterpret_cast<std::uint16_t*>(row) + at);
      std::array<std::uint16_t, kLanes> lanes;
      hn::StoreU(narrowed(values), halves, lanes.data());
      if (left > 0) std::memcpy(row + at * kBytes, lanes.data(), left * kBytes);
    }
  }

  // As they would be read back.
  static HWY_INLINE Floats rounded(Floats values) {
    alignas(float) std::array<std::byte, kLanes * kBytes> lanes;
    put(values, lanes.data(), 0, kLanes);
    return get(lanes.data(), 0, kLanes);
  }

  static HWY_INLINE bool may_bypass(const std::byte* row) {
    return kType == ElementType::kF32 &&
           reinterpret_cast<std::uintptr_t>(row) % kCacheLineBytes == 0;
  }

 private:
  static HWY_INLINE auto narrowed(Floats values) {
    const PerFloat<std::uint16_t> halves;
#if defined(__F16C__)
    if constexpr (kType == ElementType::kF16) {
      return hn::BitCast(halves, hn::DemoteTo(PerFloat<hwy::float16_t>(), values));
    } else
#endif
    {
      const Words words =
          kType == ElementType::kF16 ? narrow_to_f16(values) : narrow_to_bf16(values);
      return hn::DemoteTo(halves, hn::BitCast(kInts, words));
    }
  }
};

// body(Stored<type>())
template <class Body>
HWY_INLINE void with_stored(ElementType type, const Body& body) {
  with_float_type(type, [&](auto constant) { body(Stored<decltype(constant)::value>()); });
}

// body(at, left) for each vector of a row.
template <class Body>
HWY_INLINE HWY_FLATTEN void for_each_vector(Count count, const Body& body) {
  Count at = 0;
  for (; at + kLanes <= count; at += kLanes) body(at, kLanes);
  if (at < count) body(at, count - at);
}

// total = step(total, at, left) over a row, in four chains that `join` then makes one.
template <class Step, class Join>
HWY_INLINE HWY_FLATTEN Floats fold(Count count, Floats start, const Step& step, const Join& join) {
  constexpr Count kChains = 4;
  std::array<Floats, kChains> totals{start, start, start, start};
  Count at = 0;
  for (; at + kChains * kLanes <= count; at += kChains * kLanes) {
    ROOFTREE_UNROLL
    for (Count chain = 0; chain < kChains; ++chain)
      totals[chain] = step(totals[chain], at + chain * kLanes, kLanes);
  }
  for (; at < count; at += kLanes) totals[0] = step(totals[0], at, count - at);
  return join(join(totals[0], totals[1]), join(totals[2], totals[3]));
}

template <class Step>
HWY_INLINE float sum_over(Count count, const Step& step) {
  return sum_of(
      fold(count, hn::Zero(kFloats), step, [](Floats a, Floats b) { return hn::Add(a, b); }));
}

// `values`, with `otherwise` in the lanes past the row's end.
HWY_INLINE Floats within(Count left, Floats values, float otherwise) {
  return left >= kLanes ? values
                        : hn::IfThenElse(hn::FirstN(kFloats, left), values, splat(otherwise));
}

}  // namespace rooftree::ROOFTREE_ISA
