#include "kernels/cpu/simd/matmul_tiles.h"

namespace rooftree::ROOFTREE_ISA {
namespace {

template <ElementType kType>
struct FloatMatmul {
  using Activation = float;
  static constexpr Count kAccumulators = kRegisters * 3 / 4;
  static constexpr Count kMostRowsInStreams = kMostStreamedRows;
  static constexpr Count kMostRows = 8;
  static constexpr Count kTileRows = kLanes == 16 ? 12 : 6;
  static constexpr Count kStepBytes = kPanelRows * kElementBytes<kType>;
  static constexpr Count kSliceDepth = 512 / kStepBytes;

  // x is [k][row] in a group, and otherwise [row][k].
  template <bool kGrouped, std::size_t kRows, std::size_t kWidth>
  static HWY_INLINE void add(const MatmulArgs& /*args*/, const std::byte* at, Count lane,
                             const float* x, Count x_stride, Count first, Count depth,
                             Count prefetch_bytes, Tile<Floats, kRows, kWidth>& sums) {
    at += first * kStepBytes + lane * kElementBytes<kType>;
    x += first * (kGrouped ? x_stride : 1);
    for (; depth > 0; --depth, at += kStepBytes, x += kGrouped ? x_stride : 1) {
      // All but the first group find the panel in L2.
      prefetch<kWidth * kLanes * kElementBytes<kType>, kGrouped ? Into::kL1 : Into::kL2>(
          at, prefetch_bytes);
      std::array<Floats, kWidth> weights;
      for_each_cell<1, kWidth>([&](Count /*r*/, Count v) {
        weights[v] = load_as<kType>(at + v * kLanes * kElementBytes<kType>);
      });
      for_each_cell<kRows, kWidth>([&](Count r, Count v) {
        sums[r][v] = hn::MulAdd(weights[v], splat(x[kGrouped ? r : r * x_stride]), sums[r][v]);
      });
    }
  }
};

}  // namespace

void multiply_float_rows(const MatmulArgs& args) {
  with_float_type(args.type,
                  [&](auto type) { multiply_as_gemv<FloatMatmul<decltype(type)::value>>(args); });
}

void multiply_float_groups(const MatmulArgs& args) {
  with_float_type(args.type,
                  [&](auto type) { multiply_in_groups<FloatMatmul<decltype(type)::value>>(args); });
}

}  // namespace rooftree::ROOFTREE_ISA
