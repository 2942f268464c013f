// Many rows times quantized weights. A slice of a panel is unpacked once, into L1, and every row
// then passes over it. So the inner loop holds only dot products and their scaling, and is the same
// for all formats of one kind.

#include "kernels/cpu/simd/quantized.h"

namespace rooftree::ROOFTREE_ISA {
namespace {

// A tile is 12 chains of dot products, which covers their latency. With 32 registers it keeps its
// float sums in registers too, and is 4 vectors wide, the shape that loads least: Ice Lake loads
// little more than one 64-byte vector in a cycle. With 16, it is 2 vectors wide and its float sums
// stay in L1.
constexpr Count kChains = 12;
constexpr bool kHolds = kRegisters == 32;
constexpr Count kWidest = kHolds ? 4 : 2;
// The columns that are unpacked together.
constexpr Count kStripCols = most(kPanelRows, kWidest* kLanes);
static_assert(kMostStripCols % kStripCols == 0);
constexpr Count kStripVectors = kStripCols / kLanes;
constexpr Count kStripPanels = kStripCols / kPanelRows;
// Unpacking a slice takes about as long as this many tiles.
constexpr Count kUnpackingTiles = 2;
// The rows that pass over one slice.
constexpr Count kMostRows = 16 * kGroupRows;
// A slice shares L1 with two groups of activations. With AVX2 that is mostly 32 KiB.
constexpr Count kSliceBytes = (kHolds ? 22 : 12) * kKiB;

using StripSums = std::array<Floats, kStripVectors>;  // of one row

// Asks for what comes next, in equal steps while a slice is multiplied: the next slice from memory,
// and the next group's activations from L2.
struct Lookahead {
  const std::byte* weights;
  Count lines;  // of each panel, for each run of a tile
  Count step_bytes;
  Count panel_bytes;
  Count group_stride;

  HWY_INLINE void advance() {
    _Pragma("GCC unroll 1") for (Count line = 0; line < lines; ++line, weights += step_bytes) {
      for (Count panel = 0; panel < kStripPanels; ++panel)
        prefetch<1>(weights, panel * panel_bytes);
    }
  }
};

// Rows of y or of its start, and the strip's columns of them.
struct Strip {
  const MatmulArgs& args;
  Count col;

  // The last strip may have one panel fewer.
  HWY_INLINE Count vectors() const {
    return args.cols - col > kPanelRows ? kStripVectors : kPanelRows / kLanes;
  }

  HWY_INLINE void ask_for(const float* matrix, Count stride, Count row, Count rows) const {
    for (Count r = row; r < row + rows; ++r)
      prefetch<sizeof(StripSums), Into::kL1>(
          reinterpret_cast<const std::byte*>(matrix + r * stride + col));
  }

  HWY_NOINLINE void start(Count row, Count rows, StripSums* sums) const {
    if (args.start == nullptr)
      return static_cast<void>(std::memset(static_cast<void*>(sums), 0, rows * sizeof *sums));
    for (Count r = 0; r < rows; ++r) {
      const float* from = args.start + (row + r) * args.start_stride + col;
      for (Count v = 0; v < kStripVectors; ++v)
        sums[r][v] = load_first(from + v * kLanes, args.cols - col - v * kLanes);
    }
    ask_for(args.start, args.start_stride, row + rows, rows);
  }

  HWY_NOINLINE void finish(Count row, Count rows, const StripSums* sums) const {
    const Count cols = args.cols - col;
    for (Count r = 0; r < rows; ++r) {
      float* to = args.y + (row + r) * args.y_stride + col;
      for (Count v = 0; v < kStripVectors; ++v)
        store_first(sums[r][v], to + v * kLanes, cols - v * kLanes);
    }
  }
};

// How dot products get their scales: see can_sum_blocks() and can_fold_sub_scales().
enum class Scaling { kByRun, kBlockInIntegers, kBlockInFloats, kFolded };

template <int kDotBits, Count kParts, bool kHasMinimum, Scaling kScaling>
struct Unpacked {
  static constexpr bool kSumsIntegers = kScaling == Scaling::kBlockInIntegers;
  static constexpr bool kFolds = kScaling == Scaling::kFolded;
  using Sum = Dot<kDotBits>;
  static constexpr Count kPartSteps = kRunSteps / kParts;
  static constexpr Count kTileWidth = kWidest * sizeof(Ints) / sizeof(typename Sum::Sums);
  static constexpr Count kTileRows = kChains / kWidest;
  static_assert(kGroupRows % kTileRows == 0);

  static constexpr Count kFactors = kHasMinimum ? 2 : 1;

  struct Run {
    Tile<typename Sum::Codes, kRunSteps, kStripVectors> codes;
    // Each part's scales, then any minimums. In place of the scales, sums in integers have the bits
    // of the sub-scales, and folded codes the block's scales.
    std::array<Tile<Floats, kFactors, kStripVectors>, kParts> factors;
    // Read from the first run of a block.
    [[no_unique_address]] std::conditional_t<kSumsIntegers, StripSums, std::false_type>
        block_scales;
  };
  static constexpr Count kSliceRuns =
      kScaling == Scaling::kByRun ? vectors_within(kSliceBytes, sizeof(Run), 16) : kBlockRuns;

  template <class From>
  static HWY_INLINE Floats factor(const From& from, const typename From::SubFields& fields,
                                  bool is_minimum) {
    if constexpr (!kSumsIntegers) {
      return is_minimum ? from.minimum(fields) : kFolds ? from.block_scale() : from.scale(fields);
    } else if (!is_minimum) {
      return hn::BitCast(kFloats, from.sub_scale_twice(fields));
    } else if constexpr (Sum::kRemoved == 0) {
      return from.minimum(fields);
    } else {  // What the dot products remove from the codes comes back through the minimum.
      return hn::NegMulAdd(splat(Sum::kRemoved), from.scale(fields), from.minimum(fields));
    }
  }

  // `runs` from `first` on.
  template <BlockFormat kFormat>
  static void unpack(const MatmulArgs& args, Count col, Count first, Count runs,
                     Lookahead& lookahead, Run* to) {
    const BlockFormat format = args.format;
    Lookahead ahead = lookahead;
    const Count vectors = Strip{args, col}.vectors();
    for (Count run = 0; run < runs; ++run) {
      std::array<typename PanelRun<kFormat>::SubFields, kParts> fields;
      _Pragma("GCC unroll 1") for (Count v = 0; v < vectors; ++v) {
        const std::byte* panel = args.weights + (col + v * kLanes) / kPanelRows * args.panel_bytes;
        const Count lane = v * kLanes % kPanelRows;
        const PanelRun<kFormat> from(format, panel, first + run, lane);
        if (v % (kStripVectors / kUnpackingTiles) == 0) ahead.advance();
        for (Count part = 0; lane == 0 && part < kParts; ++part)
          from.unpack_sub_fields(part, fields[part]);
        // All are read first, since the stores may alias them.
        std::array<Words, kRunSteps> codes;
        Tile<Floats, kParts, kFactors> factors;
        for_each_cell<kRunSteps, 1>([&](Count step, Count /*only*/) {
          codes[step] =
              kFolds ? from.folded_codes(fields[step / kPartSteps], step) : from.codes(step);
        });
        for_each_cell<kParts, kFactors>([&](Count part, Count second) {
          factors[part][second] = factor(from, fields[part], second == 1);
        });
        if constexpr (kSumsIntegers) {
          if (run % kBlockRuns == 0) to[run].block_scales[v] = from.block_scale();
        }
        for_each_cell<kRunSteps, 1>([&](Count step, Count /*only*/) {
          to[run].codes[step][v] = Sum::prepare(codes[step]);
        });
        for_each_cell<kParts, kFactors>([&](Count part, Count second) {
          to[run].factors[part][second][v] = factors[part][second];
        });
      }
    }
    lookahead.weights = ahead.weights;
  }
  using Unpack = void (*)(const MatmulArgs&, Count, Count, Count, Lookahead&, Run*);

  template <std::size_t kRows, std::size_t kWidth>
  static HWY_INLINE void add_dots(const Run& run, Count part, Count first, const ActivationRun* x,
                                  Tile<typename Sum::Sums, kRows, kWidth>& dots) {
    ROOFTREE_UNROLL
    for (Count i = 0; i < kPartSteps; ++i) {
      const Count step = part * kPartSteps + i;
      std::array<typename Sum::Codes, kWidth> codes;
      for_each_cell<1, kWidth>(
          [&](Count /*only*/, Count v) { codes[v] = pinned(run.codes[step][first + v]); });
      for_each_cell<kRows, 1>([&](Count r, Count /*only*/) {
        const Ints four = pinned(step_codes(x[r], step));
        for_each_cell<1, kWidth>([&](Count /*only*/, Count v) {
          dots[r][v] = pinned(Sum::add(dots[r][v], codes[v], four));
        });
      });
    }
  }

  template <Count kRows, Count kWidth, class SumOf>
  static HWY_INLINE void add_minimums(const Run& run, Count part, Count first,
                                      const ActivationRun* x, const SumOf& sum_of) {
    std::array<Floats, kWidth> minimums;
    for_each_cell<1, kWidth>([&](Count /*only*/, Count v) {
      minimums[v] = pinned(run.factors[part].back()[first + v]);
    });
    for_each_cell<kRows, 1>([&](Count r, Count /*only*/) {
      const Floats sum = pinned(splat(x[r].sums[part]));
      for_each_cell<1, kWidth>([&](Count /*only*/, Count v) {
        sum_of(r, v) = pinned(hn::MulAdd(minimums[v], sum, sum_of(r, v)));
      });
    });
  }

  // sum_of(r, v) += one part of a run.
  template <Count kRows, Count kWidth, class SumOf>
  static HWY_INLINE void add_one_part(const Run& run, Count part, Count first,
                                      const ActivationRun* x, const SumOf& sum_of) {
    Tile<typename Sum::Sums, kRows, kWidth> dots;
    using Offset = Offsets<Sum, kHasMinimum, kParts>;
    for_each_cell<kRows, kWidth>(
        [&](Count r, Count v) { dots[r][v] = Sum::start(Offset::start(x[r], part)); });
    add_dots(run, part, first, x, dots);
    std::array<Floats, kWidth> scales;
    std::array<Floats, kWidth> minimums;
    for_each_cell<1, kWidth>([&](Count /*only*/, Count v) {
      scales[v] = pinned(run.factors[part].front()[first + v]);
      minimums[v] = kHasMinimum && !kHolds ? run.factors[part].back()[first + v] : scales[v];
    });
    for_each_cell<kRows, 1>([&](Count r, Count /*only*/) {
      const RunScale scale(x[r]);
      for_each_cell<1, kWidth>([&](Count /*only*/, Count v) {
        Floats sum = hn::MulAdd(scale.times(Sum::finish(dots[r][v], Offset::finish(x[r], part))),
                                scales[v], sum_of(r, v));
        if (kHasMinimum && !kHolds) sum = hn::MulAdd(minimums[v], splat(x[r].sums[part]), sum);
        sum_of(r, v) = pinned(sum);
      });
    });
    if constexpr (kHasMinimum && kHolds) add_minimums<kRows, kWidth>(run, part, first, x, sum_of);
  }

  // x is [run][row], and the tile's first vector is `first`.
  template <Count kRows, Count kWidth>
  static HWY_NOINLINE void add_tile(const Run* slice, Count runs, Count first,
                                    const ActivationRun* x, Count x_stride, Lookahead& lookahead,
                                    StripSums* HWY_RESTRICT sums) {
    if (kWidth == kStripVectors) first = 0;
    Lookahead ahead = lookahead;
    Tile<Floats, kRows, kWidth> held;
    if (kHolds) {
      for_each_cell<kRows, kWidth>(
          [&](Count r, Count v) { held[r][v] = pinned(sums[r][first + v]); });
    }
    const auto sum_of = [&](Count r, Count v) -> Floats& {
      return kHolds ? held[r][v] : sums[r][first + v];
    };
    _Pragma("GCC unroll 1") for (const Run* run = slice; run < slice + runs; ++run, x += x_stride) {
      ahead.advance();
      prefetch<kRows * sizeof(ActivationRun), Into::kL1>(
          reinterpret_cast<const std::byte*>(x + ahead.group_stride));
      ROOFTREE_UNROLL
      for (Count part = 0; part < kParts; ++part) {
        // Otherwise GCC carries the float sums from part to part in registers, which then spill.
        if (!kHolds && kParts > 1) asm volatile("" : "+r"(sums));
        add_one_part<kRows, kWidth>(*run, part, first, x, sum_of);
      }
    }
    if (kHolds) {
      for_each_cell<kRows, kWidth>(
          [&](Count r, Count v) { sums[r][first + v] = pinned(held[r][v]); });
    }
    lookahead.weights = ahead.weights;
  }

  // As add_tile(), for a slice that is one block, whose activations' scale comes last. On AMD cores
  // the subtraction runs beside the dot products, on other ports.
  template <Count kRows, Count kWidth>
  static HWY_NOINLINE void add_tile_of_block(const Run* slice, Count /*runs*/, Count first,
                                             const ActivationRun* x, Count x_stride,
                                             Lookahead& lookahead, StripSums* HWY_RESTRICT sums) {
    if (kWidth == kStripVectors) first = 0;
    Lookahead ahead = lookahead;
    Tile<Floats, kRows, kWidth> held;
    Tile<Ints, kRows, kWidth> dots;
    const auto start_dots = [&](const ActivationRun* own, Count part) {
      for_each_cell<kRows, kWidth>([&](Count r, Count v) {
        dots[r][v] = Sum::start(Offsets<Sum, kHasMinimum, kParts>::start(own[r], part));
      });
    };
    const auto scale_dots = [&](const Run& run, Count part) {
      for_each_cell<1, kWidth>([&](Count /*only*/, Count v) {
        const Floats scale = pinned(run.factors[part].front()[first + v]);
        for_each_cell<kRows, 1>([&](Count r, Count /*only*/) {
          const Floats dot = hn::Sub(hn::BitCast(kFloats, dots[r][v]), splat(kCarrier));
          held[r][v] = pinned(hn::MulAdd(dot, scale, held[r][v]));
        });
      });
    };
    for_each_cell<kRows, kWidth>([&](Count r, Count v) { held[r][v] = hn::Zero(kFloats); });
    if (kFolds) start_dots(x, 0);
    const ActivationRun* own = x;
    _Pragma("GCC unroll 1") for (const Run* run = slice; run < slice + kBlockRuns;
                                 ++run, own += x_stride) {
      ahead.advance();
      prefetch<kRows * sizeof(ActivationRun), Into::kL1>(
          reinterpret_cast<const std::byte*>(own + ahead.group_stride));
      ROOFTREE_UNROLL
      for (Count part = 0; part < kParts; ++part) {
        if (!kFolds) start_dots(own, part);
        add_dots(*run, part, first, own, dots);
        if constexpr (kHasMinimum) {
          add_minimums<kRows, kWidth>(*run, part, first, own,
                                      [&](Count r, Count v) -> Floats& { return held[r][v]; });
        }
        if (!kFolds) scale_dots(*run, part);
      }
    }
    if (kFolds) scale_dots(*slice, 0);
    for_each_cell<kRows, kWidth>([&](Count r, Count v) {
      sums[r][first + v] = hn::MulAdd(held[r][v], splat(x[r].scale), sums[r][first + v]);
    });
    lookahead.weights = ahead.weights;
  }

  // As add_tile(), but the floats are touched once for each block, not for each part of a run.
  template <Count kRows, Count kWidth>
  static HWY_NOINLINE void add_tile_by_blocks(const Run* slice, Count runs, Count first,
                                              const ActivationRun* x, Count x_stride,
                                              Lookahead& lookahead, StripSums* HWY_RESTRICT sums) {
    Lookahead ahead = lookahead;
    for (const Run* block = slice; block < slice + runs;
         block += kBlockRuns, x += kBlockRuns * x_stride) {
      Tile<Ints, kRows, kWidth> whole;
      for_each_cell<kRows, kWidth>([&](Count r, Count v) { whole[r][v] = hn::Zero(kInts); });
      const ActivationRun* own = x;
      _Pragma("GCC unroll 1") for (const Run* run = block; run < block + kBlockRuns;
                                   ++run, own += x_stride) {
        ahead.advance();
        prefetch<kRows * sizeof(ActivationRun), Into::kL1>(
            reinterpret_cast<const std::byte*>(own + ahead.group_stride));
        ROOFTREE_UNROLL
        for (Count part = 0; part < kParts; ++part) {
          asm volatile("" : "+m"(whole));  // The dot products need all the registers.
          Tile<typename Sum::Sums, kRows, kWidth> dots;
          for_each_cell<kRows, kWidth>([&](Count r, Count v) {
            dots[r][v] =
                hn::Set(kInts, kHasMinimum && Sum::kRemoved == 0 ? 0 : own[r].offsets[part]);
          });
          add_dots(*run, part, first, own, dots);
          for_each_cell<1, kWidth>([&](Count /*only*/, Count v) {
            const auto scales = pinned(hn::BitCast(kInts, run->factors[part].front()[first + v]));
            for_each_cell<kRows, 1>([&](Count r, Count /*only*/) {
              whole[r][v] = pinned(hn::Add(whole[r][v], widen(dots[r][v], scales)));
            });
          });
        }
      }
      finish_block(block, first, x, x_stride, whole, sums);
    }
    lookahead.weights = ahead.weights;
  }

  template <std::size_t kRows, std::size_t kWidth>
  static HWY_INLINE void finish_block(const Run* block, Count first, const ActivationRun* x,
                                      Count x_stride, const Tile<Ints, kRows, kWidth>& whole,
                                      StripSums* HWY_RESTRICT sums) {
    Tile<Floats, kRows, kWidth> held;
    for_each_cell<kRows, kWidth>([&](Count r, Count v) {
      const Floats scale = hn::Mul(block->block_scales[first + v], splat(x[r].scale));
      held[r][v] =
          pinned(hn::MulAdd(hn::ConvertTo(kFloats, whole[r][v]), scale, sums[r][first + v]));
    });
    if constexpr (kHasMinimum) {
      _Pragma("GCC unroll 1") for (const Run* run = block; run < block + kBlockRuns;
                                   ++run, x += x_stride) {
        for_each_cell<kParts, 1>([&](Count part, Count /*only*/) {
          add_minimums<kRows, kWidth>(*run, part, first, x,
                                      [&](Count r, Count v) -> Floats& { return held[r][v]; });
        });
      }
    }
    for_each_cell<kRows, kWidth>([&](Count r, Count v) { sums[r][first + v] = held[r][v]; });
  }

  template <Count kRows, Count kWidth>
  static constexpr auto tile_function() {
    if constexpr (kScaling == Scaling::kByRun) {
      return add_tile<kRows, kWidth>;
    } else if constexpr (kSumsIntegers) {
      return add_tile_by_blocks<kRows, kWidth>;
    } else {
      return add_tile_of_block<kRows, kWidth>;
    }
  }

  static HWY_NOINLINE void multiply_strip(const Strip strip, Range rows, Count x_stride,
                                          Unpack unpack_slice) {
    std::array<Run, kSliceRuns> slice;
    std::array<StripSums, kMostRows> all_sums;
    const MatmulArgs& args = strip.args;
    const std::byte* panel = args.weights + strip.col / kPanelRows * args.panel_bytes;
    const Count vectors = strip.vectors();
    const Count all_runs = args.depth / kRunValues;
    const Count run_bytes =
        Count{args.format.bytes()} * kPanelRows * kRunValues / args.format.values;
    const Count tiles = kUnpackingTiles + (rows.end - rows.begin + kTileRows - 1) / kTileRows *
                                              (kStripVectors / kTileWidth);
    const Count lines = (run_bytes - 1) / (tiles * kCacheLineBytes) + 1;
    const Count step_bytes = (run_bytes - 1) / (tiles * lines) + 1;
    for (Count first = 0; first < all_runs; first += kSliceRuns) {
      const Count runs = least(kSliceRuns, all_runs - first);
      const bool is_last = first + runs == all_runs;
      Lookahead ahead{
          panel + (is_last ? kStripPanels * args.panel_bytes : (first + runs) * run_bytes), lines,
          step_bytes, args.panel_bytes, args.x_stride};
      unpack_slice(args, strip.col, first, runs, ahead, slice.data());
      for (Count row = rows.begin; row < rows.end; row += kTileRows) {
        const Count count = least(kTileRows, rows.end - row);
        StripSums* sums = &all_sums[row - rows.begin];
        if (first == 0) strip.start(row, count, sums);
        if (is_last) strip.ask_for(args.y, args.y_stride, row + count, count);
        const ActivationRun* x = static_cast<const ActivationRun*>(args.x) +
                                 row / kGroupRows * args.x_stride + row % kGroupRows +
                                 first * x_stride;
        with_constant<1, 2, 3, 4, 5, 6>(count, [&](auto tile_rows) {
          if constexpr (tile_rows <= kTileRows) {
            constexpr Count kNarrow = least(kTileWidth, kPanelRows / kLanes);
            const auto add = vectors < kTileWidth ? tile_function<tile_rows, kNarrow>()
                                                  : tile_function<tile_rows, kTileWidth>();
            for (Count v = 0; v < vectors; v += kTileWidth)
              add(slice.data(), runs, v, x, x_stride, ahead, sums);
          }
        });
        if (is_last) strip.finish(row, count, sums);
      }
    }
  }
};

template <BlockFormat kFormat, Scaling kScaling>
HWY_INLINE void multiply_strips(const MatmulArgs& args, bool is_grouped) {
  constexpr int kBits = kHasOneDot ? 8 : dot_bits(kFormat);
  using Kernel = Unpacked<kBits, parts_of(kFormat), kFormat.has_minimum, kScaling>;
  for (Count row = 0; row < args.rows; row += kMostRows) {
    for (Count col = 0; col < args.cols; col += kStripCols) {
      Kernel::multiply_strip({args, col}, {row, least(args.rows, row + kMostRows)},
                             is_grouped ? kGroupRows : args.x_stride,
                             Kernel::template unpack<kFormat>);
    }
  }
}

}  // namespace

void multiply_unpacking(const MatmulArgs& args, bool is_grouped) {
  with_format(args, [&]<BlockFormat kFormat> {
    if constexpr (can_sum_blocks(kFormat)) {
      constexpr Scaling kScaling = !kSumsBlocksInFloats           ? Scaling::kBlockInIntegers
                                   : can_fold_sub_scales(kFormat) ? Scaling::kFolded
                                                                  : Scaling::kBlockInFloats;
      if (args.is_narrow) return multiply_strips<kFormat, kScaling>(args, is_grouped);
    }
    multiply_strips<kFormat, Scaling::kByRun>(args, is_grouped);
  });
}

}  // namespace rooftree::ROOFTREE_ISA
