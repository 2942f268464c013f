// Many rows of bf16 activations times bf16 weights, two values of k to an instruction.

#include "kernels/cpu/simd/matmul_tiles.h"

namespace rooftree::ROOFTREE_ISA {
#if defined(ROOFTREE_HAS_BF16_PAIRS)
namespace {

// sums + the products of the low halves and of the high halves. The portable form is what lets the
// tests run this file on a processor without the instruction.
HWY_INLINE Floats add_pair_products(Floats sums, Words a, Words b) {
#if defined(__AVX512VNNI__)
  asm("vdpbf16ps %2, %1, %0" : "+v"(sums.raw) : "v"(a.raw), "v"(b.raw));
  return sums;
#else
  const auto low = [](Words pair) { return hn::BitCast(kFloats, hn::ShiftLeft<16>(pair)); };
  const auto high = [](Words pair) {
    return hn::BitCast(kFloats, hn::And(pair, hn::Set(kWords, 0xFFFF0000)));
  };
  return hn::MulAdd(low(a), low(b), hn::MulAdd(high(a), high(b), sums));
#endif
}

struct Bf16Pairs {
  using Activation = std::uint32_t;
  static constexpr Count kAccumulators = kRegisters * 3 / 4;
  static constexpr Count kTileRows = kLanes == 16 ? 12 : 6;
  static constexpr Count kStepBytes = kPanelRows * sizeof(std::uint16_t);

  // x is [k][row], and each even k holds its own value below that of the next.
  template <bool kGrouped, std::size_t kRows, std::size_t kWidth>
  static HWY_INLINE void add(const MatmulArgs& /*args*/, const std::byte* at, Count lane,
                             const std::uint32_t* x, Count x_stride, Count /*first*/, Count depth,
                             Count prefetch_bytes, Tile<Floats, kRows, kWidth>& sums) {
    for (; depth > 0; depth -= 2, at += 2 * kStepBytes, x += 2 * x_stride) {
      prefetch<2 * kStepBytes, Into::kL1>(at, prefetch_bytes);
      std::array<Words, kWidth> weights;
      for_each_cell<1, kWidth>([&](Count /*r*/, Count v) {
        const auto* first = reinterpret_cast<const std::uint16_t*>(at) + lane + v * kLanes;
        const auto values = [](const std::uint16_t* from) {
          return hn::PromoteTo(kWords, hn::LoadU(PerFloat<std::uint16_t>(), from));
        };
        weights[v] = hn::Or(values(first), hn::ShiftLeft<16>(values(first + kPanelRows)));
      });
      for_each_cell<kRows, kWidth>([&](Count r, Count v) {
        sums[r][v] = add_pair_products(sums[r][v], weights[v], hn::Set(kWords, x[r]));
      });
    }
  }
};

}  // namespace

void multiply_bf16_pairs(const MatmulArgs& args) { multiply_in_groups<Bf16Pairs>(args); }
#endif

}  // namespace rooftree::ROOFTREE_ISA
