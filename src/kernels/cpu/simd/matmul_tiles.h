#pragma once

#include "kernels/cpu/panels.h"
#include "kernels/cpu/simd/vectors.h"

// How a matmul is cut into register tiles, for float and quantized weights alike. A `MatmulKernel`
// offers kAccumulators, kMostRows of a GEMV and kMostRowsInStreams, kTileRows if it takes groups,
// the Activation type, kSliceDepth (the values of k in about 512 bytes of a panel), and
//   template <bool kGrouped>
//   static void add(args, panel, lane, x, x_stride, first_k, depth, prefetch_bytes, Tile& sums)
namespace rooftree::ROOFTREE_ISA {

using cpu::kPanelRows;

inline constexpr Count kPanelVectors = kPanelRows / kLanes;
// How far ahead weights are asked for, when one panel is read at a time and when several are.
// The panels' distances were measured on Zen 5 with AVX-512, and on Zen 3 with AVX2.
inline constexpr Count kPanelPrefetchBytes = kLanes == 16 ? 6144 : 2048;
inline constexpr Count kStreamPrefetchBytes = 1024;

// The sums of kRows activation rows, for as much of a panel's width as the registers hold.
template <class MatmulKernel, Count kRows>
using SumTile =
    Tile<Floats, kRows, vectors_within(MatmulKernel::kAccumulators, kRows, kPanelVectors)>;

template <std::size_t kRows, std::size_t kWidth>
HWY_INLINE void start_sums(const MatmulArgs& args, Count row, Count first_col,
                           Tile<Floats, kRows, kWidth>& sums) {
  for_each_cell<kRows, kWidth>([&](Count r, Count v) { sums[r][v] = hn::Zero(kFloats); });
  if (args.start == nullptr) return;
  for_each_cell<kRows, kWidth>([&](Count r, Count v) {
    const Count col = first_col + v * kLanes;
    sums[r][v] = load_first(args.start + least(row + r, args.rows - 1) * args.start_stride + col,
                            args.cols - col);
  });
}

template <std::size_t kRows, std::size_t kWidth>
HWY_INLINE void store_sums(const MatmulArgs& args, Count row, Count first_col,
                           const Tile<Floats, kRows, kWidth>& sums) {
  float* const y = args.y + row * args.y_stride + first_col;
  const Count stride = args.y_stride;
  const Count rows = args.rows - row;
  const Count cols = args.cols - first_col;
  for_each_cell<kRows, kWidth>([&](Count r, Count v) {
    if (r < rows) store_first(sums[r][v], y + r * stride + v * kLanes, cols - v * kLanes);
  });
}

// Panels first, first + apart, ...: each is a stream, and they advance a slice at a time in turn.
template <class MatmulKernel, Count kRows>
HWY_NOINLINE void multiply_streams(const MatmulArgs& args, Count first, Count apart) {
  using Sums = SumTile<MatmulKernel, kRows>;
  constexpr Count kWidth = sizeof(Sums) / sizeof(Floats) / kRows;
  constexpr Count kTiles = kPanelVectors / kWidth;
  const Count streams = ((args.cols - 1) / kPanelRows - first) / apart + 1;
  std::array<Sums, kMostStreams * kTiles> kept;
  const auto col_of = [&](Count tile) {
    return (first + tile / kTiles * apart) * kPanelRows + tile % kTiles * kWidth * kLanes;
  };
  for (Count tile = 0; tile < streams * kTiles; ++tile)
    start_sums(args, 0, col_of(tile), kept[tile]);

  const auto* x = static_cast<const typename MatmulKernel::Activation*>(args.x);
  const Count x_stride = args.x_stride;
  const Count stream_bytes = apart * args.panel_bytes;
  const std::byte* panel = args.weights + first * args.panel_bytes;
  const Count depth = args.depth;
  for (Count k = 0; k < depth; k += MatmulKernel::kSliceDepth) {
    for (Count stream = 0; stream < streams; ++stream) {
      for (Count tile = 0; tile < kTiles; ++tile) {
        Sums sums;
        Sums& home = kept[stream * kTiles + tile];
        for_each_cell<kRows, kWidth>([&](Count r, Count v) { sums[r][v] = home[r][v]; });
        MatmulKernel::template add<false>(
            args, panel + stream * stream_bytes, tile * kWidth * kLanes, x, x_stride, k,
            least(depth - k, MatmulKernel::kSliceDepth), kStreamPrefetchBytes, sums);
        for_each_cell<kRows, kWidth>([&](Count r, Count v) { home[r][v] = sums[r][v]; });
      }
    }
  }
  for (Count tile = 0; tile < streams * kTiles; ++tile)
    store_sums(args, 0, col_of(tile), kept[tile]);
}

template <class MatmulKernel, Count kRows, bool kGrouped>
HWY_NOINLINE void multiply_tile(const MatmulArgs& args, Count row, Count col) {
  const auto* x = static_cast<const typename MatmulKernel::Activation*>(args.x);
  SumTile<MatmulKernel, kRows> sums;
  start_sums(args, row, col, sums);
  MatmulKernel::template add<kGrouped>(
      args, args.weights + col / kPanelRows * args.panel_bytes, col % kPanelRows,
      x + row / kGroupRows * args.x_stride + row % kGroupRows,
      kGrouped ? kGroupRows : args.x_stride, 0, args.depth, kPanelPrefetchBytes, sums);
  store_sums(args, row, col, sums);
}

// A tile of a whole group is cut to 4 or 8 rows if no more are left, so 16 rows do not cost as 24.
template <class MatmulKernel, Count kRows, bool kGrouped>
HWY_INLINE void multiply_shortest_tile(const MatmulArgs& args, Count row, Count col) {
  if constexpr (kRows == kGroupRows) {
    if (args.rows - row <= 4) return multiply_tile<MatmulKernel, 4, kGrouped>(args, row, col);
    if (args.rows - row <= 8) return multiply_tile<MatmulKernel, 8, kGrouped>(args, row, col);
  }
  multiply_tile<MatmulKernel, kRows, kGrouped>(args, row, col);
}

template <class MatmulKernel, Count kRows, bool kGrouped>
HWY_INLINE void multiply_panels(const MatmulArgs& args) {
  constexpr Count kTileCols = sizeof(SumTile<MatmulKernel, kRows>) / sizeof(float) / kRows;
  for (Count first = 0; first < args.cols; first += kPanelRows) {
    for (Count row = 0; row < args.rows; row += kRows) {
      for (Count col = first; col < first + kPanelRows; col += kTileCols)
        multiply_shortest_tile<MatmulKernel, kRows, kGrouped>(args, row, col);
    }
  }
}

template <class MatmulKernel>
void multiply_as_gemv(const MatmulArgs& args) {
  with_constant<1, 2, 3, 4, 5, 6, 7, 8>(args.rows, [&](auto rows) {
    constexpr Count kRows = decltype(rows)::value;
    if constexpr (kRows <= MatmulKernel::kMostRowsInStreams) {
      if (args.streams > 1) {
        // A stream's panels are neighbours in memory, so it runs on from one round into the next.
        const Count rounds = (args.cols - 1) / (kPanelRows * args.streams) + 1;
        for (Count round = 0; round < rounds; ++round)
          multiply_streams<MatmulKernel, kRows>(args, round, rounds);
        return;
      }
    }
    if constexpr (kRows <= MatmulKernel::kMostRows)
      multiply_panels<MatmulKernel, kRows, false>(args);
  });
}

template <class MatmulKernel>
void multiply_in_groups(const MatmulArgs& args) {
  static_assert(kGroupRows % MatmulKernel::kTileRows == 0);
  multiply_panels<MatmulKernel, MatmulKernel::kTileRows, true>(args);
}

}  // namespace rooftree::ROOFTREE_ISA
