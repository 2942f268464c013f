#pragma once

// What the files in this folder share. Each is compiled once per instruction set, with that set's
// compiler flags and ROOFTREE_ISA as its namespace. They must not call inline functions from
// elsewhere that the compiler may emit out of line: the linker could hand that copy, with its wide
// instructions, to everyone. A test checks the objects' symbols.

#include <hwy/highway.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "kernels/cpu/simd/entries.h"

// Unrolling emulated or sanitized vectors takes minutes to compile, for nothing.
#if defined(ROOFTREE_PORTABLE) || defined(ROOFTREE_SANITIZED)
#define ROOFTREE_UNROLL _Pragma("GCC unroll 1")
#else
#define ROOFTREE_UNROLL _Pragma("GCC unroll 32")
#endif

namespace rooftree::ROOFTREE_ISA {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr hn::ScalableTag<float> kFloats;
inline constexpr hn::ScalableTag<std::int32_t> kInts;
inline constexpr hn::ScalableTag<std::uint32_t> kWords;
using Floats = hn::Vec<hn::ScalableTag<float>>;
using Ints = hn::Vec<hn::ScalableTag<std::int32_t>>;
using Words = hn::Vec<hn::ScalableTag<std::uint32_t>>;
template <class T>
using PerFloat = hn::Rebind<T, hn::ScalableTag<float>>;

inline constexpr Count kLanes = hn::MaxLanes(kFloats);
#if defined(__AVX512F__) || defined(__aarch64__)
inline constexpr Count kRegisters = 32;
#else
inline constexpr Count kRegisters = 16;
#endif

template <class Vector, Count kRows, Count kCols>
using Tile = std::array<std::array<Vector, kCols>, kRows>;

// body(row, col), unrolled, which keeps a tile in registers.
template <Count kRows, Count kCols, class Body>
HWY_INLINE HWY_FLATTEN void for_each_cell(const Body& body) {
  ROOFTREE_UNROLL
  for (Count row = 0; row < kRows; ++row) {
    ROOFTREE_UNROLL
    for (Count col = 0; col < kCols; ++col) body(row, col);
  }
}

HWY_INLINE constexpr Count least(Count a, Count b) { return a < b ? a : b; }
HWY_INLINE constexpr Count most(Count a, Count b) { return a > b ? a : b; }

// The largest power of two up to `limit` whose product with `rows` fits `budget`; at least 1.
constexpr Count vectors_within(Count budget, Count rows, Count limit) {
  return limit > 1 && limit * rows > budget ? vectors_within(budget, rows, limit / 2) : limit;
}

HWY_INLINE Floats splat(float value) { return hn::Set(kFloats, value); }
HWY_INLINE Floats load(const float* from) { return hn::LoadU(kFloats, from); }
HWY_INLINE void store(Floats values, float* to) { hn::StoreU(values, kFloats, to); }
HWY_INLINE float sum_of(Floats values) { return hn::GetLane(hn::SumOfLanes(kFloats, values)); }

// Has `vector` in a register at this point of the program. In a tile that nearly fills the
// registers, GCC would otherwise load it again for each use, or load everything early and spill.
template <class Vector>
HWY_INLINE Vector pinned(Vector vector) {
#if defined(__AVX2__)
  if constexpr (requires { vector.raw; }) asm volatile("" : "+v"(vector.raw));
#endif
  return vector;
}

// The first `count` lanes, of any sign or size; the others load as 0. Nothing else is touched.
HWY_INLINE Floats load_first(const float* from, Count count) {
  if (HWY_LIKELY(count >= kLanes)) return load(from);
#if defined(__AVX2__)
  return hn::MaskedLoad(hn::FirstN(kFloats, most(count, 0)), kFloats, from);
#else
  std::array<float, kLanes> lanes{};
  if (count > 0) std::memcpy(lanes.data(), from, count * sizeof(float));
  return load(lanes.data());
#endif
}

HWY_INLINE void store_first(Floats values, float* to, Count count) {
  if (HWY_LIKELY(count >= kLanes)) return store(values, to);
#if defined(__AVX512F__)
  hn::BlendedStore(values, hn::FirstN(kFloats, most(count, 0)), kFloats, to);
#else
  std::array<float, kLanes> lanes;
  store(values, lanes.data());
  if (count > 0) std::memcpy(to, lanes.data(), count * sizeof(float));
#endif
}

template <ElementType kType>
inline constexpr Count kElementBytes =
    kType == ElementType::kF32                                  ? 4
    : kType == ElementType::kF16 || kType == ElementType::kBf16 ? 2
                                                                : 1;

template <ElementType kType>
HWY_INLINE Floats load_as(const std::byte* from) {
  if constexpr (kType == ElementType::kF32) {
    return load(reinterpret_cast<const float*>(from));
  } else {
    using T = std::conditional_t<kType == ElementType::kF16, hwy::float16_t, hwy::bfloat16_t>;
    return hn::PromoteTo(kFloats, hn::LoadU(PerFloat<T>(), reinterpret_cast<const T*>(from)));
  }
}

// A request for L1 holds one of its few miss buffers until the line arrives, which caps a core's
// rate from main memory. So data that comes from there is asked for into L2.
enum class Into { kNonTemporal = 0, kL2 = 2, kL1 = 3 };

// Asks for the lines of [at + distance, at + distance + kBytes), which may lie past the data.
template <Count kBytes, Into kCache = Into::kL2>
HWY_INLINE void prefetch(const std::byte* at, Count distance = 0) {
  ROOFTREE_UNROLL
  for (Count line = 0; line < kBytes; line += kCacheLineBytes)
    __builtin_prefetch(at + distance + line, 0, static_cast<int>(kCache));
}

// e^x within 2 ulp; exactly 1 at 0; 0 below -56, which keeps subnormal numbers out of later
// products; e^80 above 80.
HWY_INLINE Floats exponential(Floats x) {
  const Floats bounded = hn::Min(splat(80), x);
  // Adding 1.5 * 2^23 rounds to a whole number n and leaves it in the low bits.
  const Floats shifted = hn::MulAdd(bounded, splat(1.44269504F), splat(0x1.8p23F));
  const Floats n = hn::Sub(shifted, splat(0x1.8p23F));
  const Floats r =
      hn::NegMulAdd(n, splat(0x1.7f7d1cp-20F), hn::NegMulAdd(n, splat(0x1.62e4p-1F), bounded));
  Floats series = splat(1.F / 5040);
  ROOFTREE_UNROLL
  for (const float term : {1.F / 720, 1.F / 120, 1.F / 24, 1.F / 6, 0.5F, 1.F, 1.F}) {
    series = hn::MulAdd(series, r, splat(term));
  }
  const Ints power = hn::ShiftLeft<23>(hn::Add(hn::BitCast(kInts, shifted), hn::Set(kInts, 127)));
  return hn::IfThenZeroElse(hn::Lt(x, splat(-56)), hn::Mul(series, hn::BitCast(kFloats, power)));
}

// Within 24 roundoffs. Near 0 the form with exponentials cancels, so a series takes over.
HWY_INLINE Floats hyperbolic_tangent(Floats x) {
  const Floats square = hn::Mul(x, x);
  Floats series = splat(62.F / 2835);
  ROOFTREE_UNROLL
  for (const float term : {-17.F / 315, 2.F / 15, -1.F / 3})
    series = hn::MulAdd(series, square, splat(term));
  const Floats small = exponential(hn::Mul(hn::Abs(x), splat(-2)));
  const Floats far = hn::Div(hn::Sub(splat(1), small), hn::Add(splat(1), small));
  return hn::IfThenElse(hn::Lt(square, splat(0.0625F)), hn::MulAdd(hn::Mul(series, square), x, x),
                        hn::CopySignToAbs(far, x));
}

template <auto kValue>
using Constant = std::integral_constant<decltype(kValue), kValue>;

// body(Constant<candidate>) for the candidate that equals `value`.
template <auto... kCandidates, class Value, class Body>
HWY_INLINE void with_constant(Value value, const Body& body) {
  static_cast<void>(((value == kCandidates && (body(Constant<kCandidates>()), true)) || ...));
}

template <class Body>
HWY_INLINE void with_float_type(ElementType type, const Body& body) {
  with_constant<ElementType::kF32, ElementType::kF16, ElementType::kBf16>(type, body);
}

}  // namespace rooftree::ROOFTREE_ISA
