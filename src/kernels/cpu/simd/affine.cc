// MLX's affine layout, 32 values at a time.

#include "kernels/cpu/simd/rows.h"

namespace rooftree::ROOFTREE_ISA {
namespace {

constexpr Count kRun = 32;
using Codes = std::array<std::uint8_t, kRun>;
constexpr PerFloat<std::uint8_t> kBytesPerFloat;

template <class Stored, int kBits>
HWY_INLINE void quantize_as(const AffineArgs args) {
  constexpr int kPerByte = 8 / kBits;
  for (Count first = 0, group = 0; first < args.count; first += args.group, ++group) {
    Floats low = Stored::get(args.values, first, kLanes);
    Floats high = low;
    for (Count at = first + kLanes; at < first + args.group; at += kLanes) {
      low = hn::Min(low, Stored::get(args.values, at, kLanes));
      high = hn::Max(high, Stored::get(args.values, at, kLanes));
    }
    const AffineGrid grid = affine_grid(hn::GetLane(hn::MinOfLanes(kFloats, low)),
                                        hn::GetLane(hn::MaxOfLanes(kFloats, high)), kBits);
    Stored::put(splat(grid.scale), args.scales, group, 1);
    Stored::put(splat(grid.bias), args.biases, group, 1);
    for (Count run = first; run < first + args.group; run += kRun) {
      Codes codes;
      for (Count at = 0; at < kRun; at += kLanes) {
        const Floats steps =
            hn::Div(hn::Sub(Stored::get(args.values, run + at, kLanes), splat(grid.bias)),
                    splat(grid.scale));
        // Adding 2^23 rounds to a whole number, and leaves it in the low bits.
        const Floats shifted =
            hn::Add(hn::Min(hn::Max(steps, splat(0)), splat((1 << kBits) - 1)), splat(0x1p23F));
        const Ints whole = hn::And(hn::BitCast(kInts, shifted), hn::Set(kInts, (1 << kBits) - 1));
        hn::StoreU(hn::DemoteTo(kBytesPerFloat, whole), kBytesPerFloat, &codes[at]);
      }
      std::array<std::uint8_t, kRun / kPerByte> bytes{};
      for (Count byte = 0; byte < kRun / kPerByte; ++byte) {
        for (int i = 0; i < kPerByte; ++i) bytes[byte] |= codes[byte * kPerByte + i] << (i * kBits);
      }
      std::memcpy(args.codes + run / kPerByte, bytes.data(), sizeof bytes);
    }
  }
}

// As in MLX, the product is rounded to the values' type before the bias is added.
template <class Stored, int kBits>
HWY_INLINE void dequantize_as(const AffineArgs args) {
  constexpr int kPerByte = 8 / kBits;
  for (Count first = 0, group = 0; first < args.count; first += args.group, ++group) {
    const Floats scale = splat(hn::GetLane(Stored::get(args.scales, group, 1)));
    const Floats bias = splat(hn::GetLane(Stored::get(args.biases, group, 1)));
    for (Count run = first; run < first + args.group; run += kRun) {
      Codes codes;
      for (Count byte = 0; byte < kRun / kPerByte; ++byte) {
        for (int i = 0; i < kPerByte; ++i)
          codes[byte * kPerByte + i] =
              args.codes[run / kPerByte + byte] >> (i * kBits) & ((1 << kBits) - 1);
      }
      for (Count at = 0; at < kRun; at += kLanes) {
        const Floats code =
            hn::ConvertTo(kFloats, hn::PromoteTo(kInts, hn::LoadU(kBytesPerFloat, &codes[at])));
        Stored::put(hn::Add(Stored::rounded(hn::Mul(code, scale)), bias), args.values, run + at,
                    kLanes);
      }
    }
  }
}

}  // namespace

void quantize_affine(const AffineArgs& args) {
  with_stored(args.type, [&](auto stored) {
    with_constant<2, 4, 8>(
        args.bits, [&](auto bits) { quantize_as<decltype(stored), decltype(bits)::value>(args); });
  });
}

void dequantize_affine(const AffineArgs& args) {
  with_stored(args.type, [&](auto stored) {
    with_constant<2, 4, 8>(args.bits, [&](auto bits) {
      dequantize_as<decltype(stored), decltype(bits)::value>(args);
    });
  });
}

}  // namespace rooftree::ROOFTREE_ISA
