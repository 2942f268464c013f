#pragma once

#include "kernels/cpu/kv_layout.h"
#include "kernels/cpu/simd/vectors.h"

// The types of a KV cache, and the codes of the quantized ones, in either layout.
namespace rooftree::ROOFTREE_ISA {

template <ElementType kType>
inline constexpr bool kHasCodes = kType == ElementType::kQ8_0 || kType == ElementType::kQ4_0;

template <class Body>
HWY_INLINE void with_cache_type(ElementType type, const Body& body) {
  using enum ElementType;
  with_constant<kF32, kF16, kBf16, kQ8_0, kQ4_0>(type, body);
}

// Of so many values, without any scales.
template <ElementType kType>
HWY_INLINE constexpr Count code_bytes(Count values) {
  return kType == ElementType::kQ4_0 ? values / 2 : values * kElementBytes<kType>;
}

// Among such bytes, the first that holds value `dim`.
template <ElementType kType>
HWY_INLINE Count code_offset(Count dim) {
  return kType == ElementType::kQ4_0 ? (dim >> 5) * 16 + (dim & 15) : dim * kElementBytes<kType>;
}

// The signed levels in a vector of bytes that hold value `dim`, or it and its neighbours.
template <ElementType kType>
HWY_INLINE Floats load_levels(const std::byte* from, Count dim) {
  if constexpr (kType == ElementType::kQ8_0) {
    return hn::ConvertTo(
        kFloats, hn::PromoteTo(kInts, hn::LoadU(PerFloat<std::int8_t>(),
                                                reinterpret_cast<const std::int8_t*>(from))));
  } else {
    const Ints bytes = hn::PromoteTo(
        kInts, hn::LoadU(PerFloat<std::uint8_t>(), reinterpret_cast<const std::uint8_t*>(from)));
    const Ints codes =
        (dim & 16) != 0 ? hn::ShiftRight<4>(bytes) : hn::And(bytes, hn::Set(kInts, 15));
    return hn::ConvertTo(kFloats, hn::Sub(codes, hn::Set(kInts, 8)));
  }
}

HWY_INLINE Floats splat_f16(const std::byte* from) {
  std::uint16_t half = 0;
  std::memcpy(&half, from, sizeof half);
  return hn::PromoteTo(
      kFloats, hn::BitCast(PerFloat<hwy::float16_t>(), hn::Set(PerFloat<std::uint16_t>(), half)));
}

}  // namespace rooftree::ROOFTREE_ISA
