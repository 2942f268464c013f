// A few rows times quantized weights, which are unpacked in registers as they stream past.

#include "kernels/cpu/simd/matmul_tiles.h"
#include "kernels/cpu/simd/quantized.h"

namespace rooftree::ROOFTREE_ISA {
namespace {

template <BlockFormat kFormat>
struct QuantizedGemv {
  using Activation = ActivationRun;
  using Run = PanelRun<kFormat>;
  using Sum = Dot<dot_bits(kFormat)>;
  static constexpr Count kPartSteps = kRunSteps / Run::kParts;
  // Each cell of a tile holds a float sum, and one or two integer sums.
  static constexpr Count kAccumulators =
      std::is_same_v<typename Sum::Sums, Ints> ? kRegisters / 2 : kRegisters / 4;
  // For so many rows, unpacking in registers beats unpacking into L1. With AVX2's narrow vectors
  // that takes more stores, except where the codes are bytes already.
  static constexpr Count kMostRows =
      kRegisters == 16 && kFormat.bits < 8 ? 4 : kMostQuantizedStreamedRows;
  static constexpr Count kMostRowsInStreams = kMostQuantizedStreamedRows;
  static constexpr Count kSliceDepth = kRunValues;

  template <std::size_t kRows, std::size_t kWidth, class RunOf>
  static HWY_INLINE void add_one_part(const RunOf& run_of, Count part, const ActivationRun* x,
                                      Tile<Floats, kRows, kWidth>& sums) {
    typename Run::SubFields fields;
    run_of(0).unpack_sub_fields(part, fields);
    Tile<typename Sum::Sums, kRows, kWidth> dots;
    using Offset = Offsets<Sum, kFormat.has_minimum, Run::kParts>;
    for_each_cell<kRows, kWidth>(
        [&](Count r, Count v) { dots[r][v] = Sum::start(Offset::start(x[r], part)); });
    ROOFTREE_UNROLL
    for (Count i = 0; i < kPartSteps; ++i) {
      const Count step = part * kPartSteps + i;
      std::array<typename Sum::Codes, kWidth> codes;
      for_each_cell<1, kWidth>(
          [&](Count /*r*/, Count v) { codes[v] = Sum::prepare(run_of(v).codes(step)); });
      for_each_cell<kRows, kWidth>([&](Count r, Count v) {
        dots[r][v] = Sum::add(dots[r][v], codes[v], step_codes(x[r], step));
      });
    }
    ROOFTREE_UNROLL
    for (std::size_t v = 0; v < kWidth; ++v) {
      const Floats scale = run_of(v).scale(fields);
      const Floats minimum = run_of(v).minimum(fields);
      for_each_cell<kRows, 1>([&](Count r, Count /*only*/) {
        const Floats dot =
            RunScale(x[r]).times(Sum::finish(dots[r][v], Offset::finish(x[r], part)));
        sums[r][v] = hn::MulAdd(dot, scale, sums[r][v]);
        if (kFormat.has_minimum)
          sums[r][v] = hn::MulAdd(minimum, splat(x[r].sums[part]), sums[r][v]);
      });
    }
  }

  // x is [run][row].
  template <bool kGrouped, std::size_t kRows, std::size_t kWidth>
  static HWY_INLINE void add(const MatmulArgs& args, const std::byte* panel, Count lane,
                             const ActivationRun* x, Count x_stride, std::size_t first, Count depth,
                             Count prefetch_bytes, Tile<Floats, kRows, kWidth>& sums) {
    const BlockFormat& format = args.format;
    const bool is_non_temporal = kLanes == 16 && args.is_non_temporal;
    constexpr Count kShare = Run::kAt.bytes / (kFormat.values / kRunValues);
    // A block's first run already needs the scales of all its runs, so up to this much of the
    // distance is counted from the block's end.
    constexpr Count kPastBlock = 2048;
    prefetch_bytes =
        most(prefetch_bytes, least(prefetch_bytes, kPastBlock) + Run::kAt.bytes - kShare);
    if (kWidth == kPanelVectors) lane = 0;
    _Pragma("GCC unroll 1") for (std::size_t run = first / kRunValues; depth > 0;
                                 ++run, depth -= kRunValues) {
      if (lane == 0) {
        const std::byte* at = panel + Run::bytes_before(format, run);
        is_non_temporal ? prefetch<kShare, Into::kNonTemporal>(at, prefetch_bytes)
                        : prefetch<kShare>(at, prefetch_bytes);
      }
      const auto run_of = [&](Count v) { return Run(format, panel, run, lane + v * kLanes); };
      ROOFTREE_UNROLL
      for (Count part = 0; part < Run::kParts; ++part)
        add_one_part(run_of, part, x + run * x_stride, sums);
    }
  }
};

}  // namespace

void multiply_quantized_rows(const MatmulArgs& args) {
  // Emulated dot products dominate, so there a second kernel would add little but compile time.
#if !defined(ROOFTREE_PORTABLE)
  bool is_done = false;
  with_format(args, [&]<BlockFormat kFormat> {
    is_done = args.rows <= QuantizedGemv<kFormat>::kMostRows;
    if (is_done) multiply_as_gemv<QuantizedGemv<kFormat>>(args);
  });
  if (is_done) return;
#endif
  multiply_unpacking(args, false);
}

}  // namespace rooftree::ROOFTREE_ISA
