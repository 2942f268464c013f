#pragma once

#include "kernels/cpu/simd/cache_codes.h"

// What the two masked attention loops share: reading a row-major KV cache and an f16 mask.
namespace rooftree::ROOFTREE_ISA {

inline constexpr std::uint16_t kHiddenKey = 0xFC00;  // minus infinity

// The values of one loop step: a whole quantized block, whose vectors then share the scale.
template <ElementType kType>
inline constexpr Count kStepDims = kHasCodes<kType> ? cpu::kKvRun : kLanes;

// Where value `dim` of a head is stored, for a multiple of kStepDims. A block is an f16 scale, and
// then the codes.
template <ElementType kType>
HWY_INLINE Count offset_of(Count dim) {
  return kHasCodes<kType> ? (dim >> 5) * (2 + code_bytes<kType>(cpu::kKvRun))
                          : dim * kElementBytes<kType>;
}

// The vector that is `index` vectors after such an offset.
template <ElementType kType>
HWY_INLINE Floats load_cached(const std::byte* from, Count index) {
  if constexpr (kHasCodes<kType>) {
    const std::byte* block = from + offset_of<kType>(index * kLanes);
    const Count dim = index * kLanes % cpu::kKvRun;
    return hn::Mul(load_levels<kType>(block + 2 + code_offset<kType>(dim), dim), splat_f16(block));
  } else {
    return load_as<kType>(from + index * kLanes * kElementBytes<kType>);
  }
}

// Emulated f16 conversions do not keep infinities, so a hidden key is recognised by its bits.
HWY_INLINE Floats load_mask(const std::uint16_t* from) {
  const Ints bits = hn::PromoteTo(kInts, hn::LoadU(PerFloat<std::uint16_t>(), from));
  return hn::IfThenElse(hn::RebindMask(kFloats, hn::Eq(bits, hn::Set(kInts, kHiddenKey))),
                        splat(-__builtin_inff()),
                        load_as<ElementType::kF16>(reinterpret_cast<const std::byte*>(from)));
}

// The cell of a mask column; negative if it has none.
HWY_INLINE Count cell_of(const MaskedCache& cache, Count column) {
  const Count cell = cache.cells != nullptr ? cache.cells[column] : column;
  return cell < cache.cell_count ? cell : -1;
}

HWY_INLINE Floats scaled_and_capped(const MaskedCache& cache, Floats dots) {
  if (cache.softcap == 0) return hn::Mul(dots, splat(cache.scale));
  return hn::Mul(hyperbolic_tangent(hn::Mul(dots, splat(cache.scale / cache.softcap))),
                 splat(cache.softcap));
}

}  // namespace rooftree::ROOFTREE_ISA
