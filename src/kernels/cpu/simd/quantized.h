#pragma once

#include "kernels/cpu/panels.h"
#include "kernels/cpu/simd/dot.h"

// What the quantized matmuls share: reading a panel, and the arithmetic of one run. Unless blocks
// are summed, both do the same operations in the same order, so their results are bitwise equal.
namespace rooftree::ROOFTREE_ISA {

using cpu::kPanelRows;
using cpu::kRunSteps;
using cpu::kRunValues;

// An affine format takes its block size and its scales' type at run time, so that one kernel serves
// every group size.
constexpr bool is_affine(const BlockFormat& format) {
  return format.has_minimum && format.sub_values == 0;
}

// The width of the codes that reach the dot product.
constexpr int dot_bits(const BlockFormat& format) {
  return format.is_non_linear ? 8 : format.is_fp4() ? 5 : format.bits < 4 ? 4 : format.bits;
}

// Whether every width of code takes the same instructions.
inline constexpr bool kHasOneDot = std::is_same_v<Dot<8>::Sums, Ints> && Dot<8>::kRemoved == 0;

// A run is summed in integers whole, or in halves where each half has its own scale.
constexpr Count parts_of(const BlockFormat& format) { return format.sub_values == 16 ? 2 : 1; }

// If the activations that meet a K-quant's block share one scale, that is applied once for the
// block. Where sums widen from 16 bits, the same instruction applies the sub-scales, so the whole
// block is summed in integers. With AVX-512 VNNI, each sub-scale saves one of its two
// multiply-adds.
#if defined(__AVX512VNNI__)
inline constexpr bool kSumsBlocksInFloats = true;
#else
inline constexpr bool kSumsBlocksInFloats = false;
#endif
constexpr bool can_sum_blocks(const BlockFormat& format) {
#if defined(ROOFTREE_HAS_SCALED_WIDENING)
  return format.sub_values > 0 && !format.is_non_linear;
#else
  return kSumsBlocksInFloats && format.sub_values > 0;
#endif
}
inline constexpr Count kBlockRuns = 8;

// In q2_K and q3_K, a weight times its sub-scale still fits a byte: it lies in 0..45 or -124..128.
// Such a block is one dot product of those bytes, which stays below 256 * 128 * 127 < 2^22.
constexpr bool can_fold_sub_scales(const BlockFormat& format) {
  return kSumsBlocksInFloats && format.sub_values > 0 && format.bits < 4;
}
constexpr int folded_zero_point(const BlockFormat& format) { return format.has_minimum ? 0 : 127; }

// Dot products start from the bits of this float, 1.5 * 2^23. They stay below 2^22, so their bits
// end as those of the float kCarrier + dot.
inline constexpr float kCarrier = HWY_NATIVE_FMA ? 0x1.8p23F : 0;
inline constexpr std::int32_t kCarrierBits = HWY_NATIVE_FMA ? 0x4B400000 : 0;

// A run's scale has 22 significant bits, so its bias, -kCarrier * scale, is exact. One fused
// multiply-add then does the work of a conversion and a multiplication. The bias overflows for
// activations above 3e33.
struct RunScale {
  Floats scale, bias;

  HWY_INLINE explicit RunScale(const ActivationRun& x)
      : scale(splat(x.scale)), bias(splat(x.bias)) {}

  HWY_INLINE Floats times(Ints dots) const {
    if constexpr (kCarrierBits == 0) return hn::Mul(hn::ConvertTo(kFloats, dots), scale);
    return hn::MulAdd(hn::BitCast(kFloats, dots), scale, bias);
  }
};

// What Sum::start() and Sum::finish() take. Formats with a minimum have no zero point, which saves
// a load. Sums that start in halves have that start in the part's offset. They then finish with the
// second offset; or in q6_K, whose zero point is all that they remove, with none.
template <class Sum, bool kHasMinimum, Count kParts>
struct Offsets {
  static HWY_INLINE std::int32_t start(const ActivationRun& x, Count part) {
    return kHasMinimum && Sum::kRemoved == 0 ? kCarrierBits : x.offsets[part];
  }
  static HWY_INLINE std::int32_t finish(const ActivationRun& x, Count part) {
    return !Sum::kStartsInHalves ? start(x, part) : kParts == 1 ? x.offsets[1] : kCarrierBits;
  }
};

HWY_INLINE Ints step_codes(const ActivationRun& x, Count step) {
  std::int32_t four = 0;
  std::memcpy(&four, &x.codes[step * cpu::kStepValues], sizeof four);
  return hn::Set(kInts, four);
}

// One run of one vector of a panel's rows.
template <BlockFormat kFormat>
class PanelRun {
 public:
  static constexpr cpu::PanelBlock kAt{kFormat};
  static constexpr Count kParts = parts_of(kFormat);

  // The bytes of the runs before `run`, with their share of the scales.
  static HWY_INLINE Count bytes_before(const BlockFormat& format, std::size_t run) {
    return static_cast<Count>(run * block_bytes(format) >> block_shift(format));
  }

  HWY_INLINE PanelRun(const BlockFormat& format, const std::byte* panel, std::size_t run,
                      Count lane)
      : block_(panel + (run >> block_shift(format)) * block_bytes(format)),
        run_(static_cast<int>(run & ((1U << block_shift(format)) - 1))),
        lane_(lane),
        has_bf16_scales_(is_affine(kFormat) && format.scale == ScaleType::kBf16) {}

  HWY_INLINE Words codes(Count step) const {
    const std::byte* planes = block_ + kAt.runs + Count{run_} * kAt.run_bytes;
    const Words codes =
        number<kRunSteps, kFormat.bits, true>(kWords, static_cast<int>(step), [&](Count plane) {
          return hn::LoadU(
              kWords, reinterpret_cast<const std::uint32_t*>(planes) + plane * kPanelRows + lane_);
        });
    if constexpr (kFormat.is_fp4() || kFormat.is_non_linear) {
      alignas(16) static constexpr auto kLevels = kFormat.is_fp4() ? kFp4Levels : kNonLinearLevels;
      const hn::ScalableTag<std::uint8_t> bytes;
      return hn::BitCast(kWords, hn::TableLookupBytes(hn::LoadDup128(bytes, kLevels.data()),
                                                      hn::BitCast(bytes, codes)));
    }
    return codes;
  }

  // One part's sub-scales, and any sub-minimums, for all the panel's rows. Taking them apart as
  // bytes, once for every vector of rows, makes a q4_K GEMV an eighth faster on AVX2.
  struct SubFields {
    alignas(kPanelRows) Tile<std::uint32_t, 2, kPanelRows / 4> bytes;
    const std::byte* whole;  // in place of those, for fields that are stored as bytes
  };

  HWY_INLINE void unpack_sub_fields(Count part, SubFields& fields) const {
    constexpr int kEach = kFormat.has_minimum ? 2 : 1;
    const int first = (run_ * int{kParts} + static_cast<int>(part)) * kEach;
    const std::byte* planes = block_ + kAt.sub_scales;
    if constexpr (kFormat.sub_bits == 8) {
      fields.whole = planes + first * kPanelRows;
    } else if constexpr (kFormat.sub_values > 0) {
      constexpr hn::CappedTag<std::uint32_t, kPanelRows / 4> kTag;
      constexpr Count kWidth = hn::MaxLanes(kTag);
      for_each_cell<kEach, kPanelRows / 4 / kWidth>([&](Count second, Count v) {
        const auto load_plane = [&](Count plane) {
          return hn::LoadU(
              kTag,
              reinterpret_cast<const std::uint32_t*>(planes + plane * kPanelRows) + v * kWidth);
        };
        hn::Store(number<kFormat.sub_fields(), kFormat.sub_bits, false>(
                      kTag, first + static_cast<int>(second), load_plane),
                  kTag, &fields.bytes[second][v * kWidth]);
      });
      // From memory, widening a vector of bytes is one instruction.
      asm("" : "+m"(fields.bytes));
    }
  }

  HWY_INLINE Floats scale(const SubFields& fields) const {
    if constexpr (kFormat.is_fp4()) {  // The two smallest scales are subnormal, and become 0.
      const Ints one = hn::Set(kInts, 1);
      return hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::Sub(hn::Max(bytes_at(block_), one), one)));
    } else if constexpr (kFormat.sub_values == 0) {
      return halves_at(0);
    } else {
      return hn::Mul(halves_at(0), sub_field(fields, 0));
    }
  }

  // With sub-minimums it is to be subtracted, so the activations' sums are negated.
  HWY_INLINE Floats minimum(const SubFields& fields) const {
    if constexpr (!kFormat.has_minimum) {
      return hn::Zero(kFloats);
    } else if constexpr (kFormat.sub_values == 0) {
      return halves_at(kAt.minimums);
    } else {
      return hn::Mul(halves_at(kAt.minimums), sub_field(fields, 1));
    }
  }

  HWY_INLINE Floats block_scale() const { return halves_at(0); }

  // sub-scale * (code - zero point) + the folded zero point, in each byte. No byte of the result
  // overflows, so whole words can be multiplied.
  HWY_INLINE Words folded_codes(const SubFields& fields, Count step) const {
    constexpr std::uint32_t kEach = 0x01010101;
    const Words centred = hn::Sub(codes(step), hn::Set(kWords, kFormat.zero_point * kEach));
    return hn::Add(hn::Mul(centred, hn::BitCast(kWords, whole_sub_field(fields, 0))),
                   hn::Set(kWords, folded_zero_point(kFormat) * kEach));
  }

  // The sub-scale, in both 16-bit halves of each lane.
  HWY_INLINE Ints sub_scale_twice(const SubFields& fields) const {
    const Ints scale = whole_sub_field(fields, 0);
    return hn::OrAnd(hn::ShiftLeft<16>(scale), scale, hn::Set(kInts, 0xFFFF));
  }

 private:
  static HWY_INLINE int block_shift(const BlockFormat& format) {
    return __builtin_ctz((is_affine(kFormat) ? format.values : kFormat.values) / kRunValues);
  }
  static HWY_INLINE std::size_t block_bytes(const BlockFormat& format) {
    return kAt.runs + (std::size_t{kAt.run_bytes} << block_shift(format));
  }

  // Entry `index` of BitPlanes{kCount, kBits}, in each byte.
  template <int kCount, int kBits, bool kIndexIsConstant, class Tag, class LoadPlane>
  static HWY_INLINE auto number(Tag tag, int index, const LoadPlane& load_plane) {
    constexpr std::uint32_t kEach = 0x01010101;
    constexpr int kLow = cpu::BitPlanes{kCount, kBits}.low_bits();
    constexpr int kHigh = kBits - kLow;
    const auto words = load_plane(index * kLow >> 3);
    if constexpr (kBits == 8) return words;
    const auto low = hn::And(hn::ShiftRightSame(words, index * kLow & 7),
                             hn::Set(tag, ((1U << kLow) - 1) * kEach));
    if constexpr (kHigh == 0) return low;
    const auto rest = load_plane(kCount * kLow / 8 + (index * kHigh >> 3));
    const int shift = index * kHigh & 7;
    const auto high = !kIndexIsConstant ? hn::ShiftLeft<kLow>(hn::ShiftRightSame(rest, shift))
                      : shift < kLow    ? hn::ShiftLeftSame(rest, kLow - shift)
                                        : hn::ShiftRightSame(rest, shift - kLow);
    return hn::OrAnd(low, high, hn::Set(tag, (((1U << kHigh) - 1) << kLow) * kEach));
  }

  HWY_INLINE Ints whole_sub_field(const SubFields& fields, int second) const {
    const Ints field = bytes_at(
        kFormat.sub_bits == 8 ? fields.whole : static_cast<const void*>(&fields.bytes[second]));
    return hn::Sub(field, hn::Set(kInts, kFormat.sub_zero_point()));
  }
  HWY_INLINE Floats sub_field(const SubFields& fields, int second) const {
    return hn::ConvertTo(kFloats, whole_sub_field(fields, second));
  }

  // This vector's part of a byte for each row.
  HWY_INLINE Ints bytes_at(const void* plane) const {
    return hn::PromoteTo(kInts, hn::LoadU(PerFloat<std::uint8_t>(),
                                          static_cast<const std::uint8_t*>(plane) + lane_));
  }

  HWY_INLINE Floats halves_at(Count offset) const {
    const std::byte* from = block_ + offset + 2 * lane_;
    return has_bf16_scales_ ? load_as<ElementType::kBf16>(from) : load_as<ElementType::kF16>(from);
  }

  const std::byte* block_;
  int run_;  // within the block
  Count lane_;
  bool has_bf16_scales_;
};

// body<format>(), if `type` is entry `kIndex` of kTypeTable or a later one, and is not affine.
template <std::size_t kIndex, class Body>
HWY_INLINE void with_table_format(ElementType type, const Body& body) {
  constexpr TypeEntry kEntry = kTypeTable[kIndex];
  if constexpr (kEntry.format.values > 0 && !is_affine(kEntry.format)) {
    if (type == kEntry.info.type) body.template operator()<kEntry.format>();
  }
  if constexpr (kIndex + 1 < kTypeTable.size()) with_table_format<kIndex + 1>(type, body);
}

// body<the format of the weights>().
template <class Body>
HWY_INLINE void with_format(const MatmulArgs& args, const Body& body) {
  if (!is_affine(args.format)) return with_table_format<0>(args.type, body);
  with_constant<2, 4, 5, 8>(args.format.bits, [&](auto bits) {
    body.template operator()<BlockFormat{
        .values = kRunValues, .bits = decltype(bits)::value, .has_minimum = true}>();
  });
}

}  // namespace rooftree::ROOFTREE_ISA
