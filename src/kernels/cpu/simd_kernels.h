#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/blocks.h"

// The seam between the kernels' scheduling, compiled once, and their inner loops in simd/, compiled
// once per instruction set. Only plain data crosses it. Strides are in elements.
namespace rooftree {

// 32 activations rounded to 8 bits: x[i] is about scale * codes[i].
struct ActivationRun {
  std::array<std::int8_t, 32> codes;
  float scale;
  float bias;  // see RunScale
  // For the whole run, or for each half where the weights have a scale for each:
  std::array<float, 2> sums;            // what the weights' minimum is multiplied by
  std::array<std::int32_t, 2> offsets;  // what a dot product starts from: see Offsets
};

// The tiled matmul reads its activations in groups of this many rows: [k][12] floats, or
// [k / 32][12] runs.
inline constexpr int kGroupRows = 12;

// Matmuls of many rows go through up to this many columns at once, so tasks are best cut at
// multiples.
inline constexpr Count kMostStripCols = 64;

// A GEMV may read this many panels side by side, each as a stream of its own.
inline constexpr Count kMostStreams = 9;
// With more rows, putting the sums aside between streams costs more than the streams gain.
inline constexpr Count kMostStreamedRows = 4;
// With more rows, quantized weights are unpacked into L1, from one stream.
inline constexpr Count kMostQuantizedStreamedRows = 3;

// y[rows, cols] = start + x[rows, depth] * weights[cols, depth]^T.
struct MatmulArgs {
  ElementType type;
  BlockFormat format;        // of quantized weights
  const std::byte* weights;  // in the first panel, at the first value of k to be used
  Count panel_bytes;
  Count cols;
  Count depth;
  const void* x;   // floats, or runs for quantized weights
  Count x_stride;  // between rows of floats; between runs of one row; between groups when tiled
  Count rows;
  const float* start;  // null for zero; may be y
  Count start_stride;
  float* y;
  Count y_stride;
  Count streams = 1;             // at most kMostStreams
  bool is_narrow = false;        // as quantize_row() was told
  bool is_non_temporal = false;  // how an AVX-512 GEMV prefetches quantized weights
};

// One query head's online softmax: out = numerator / denominator.
struct AttentionRow {
  const float* q;
  float* numerator;  // value_dim floats, zero at the start
  float maximum;     // the lowest finite float at the start
  float denominator;
  Range visible;
  float* scores;  // staged: from that of position visible.begin
};

// The staged kernel makes two passes, and the others one.
enum class AttendPass { kFused, kScores, kValues };

struct AttendArgs {
  AttendPass pass;
  ElementType type;
  const std::byte* keys;  // one slab
  const std::byte* values;
  Count key_bytes;  // of one position
  Count value_bytes;
  Count head_dim;
  Count value_dim;
  Range dims;  // of the values, that this pass sums; it begins at a multiple of 16, or 32 if they
               // are quantized
  float scale;
  float softcap;  // 0 for none
  Range blocks;
  Count stored_blocks;   // block j lies at j mod this
  Count stripe_blocks;   // a power of two
  Count skipped_blocks;  // after each stripe
  AttentionRow* rows;
  Count row_count;
};

// One sequence's keys or values in a row-major cache. The steps are in bytes.
struct CacheRows {
  ElementType type;
  const std::byte* data;
  Count cell_step;
  Count head_step;
  Count dim;         // a multiple of 16
  Count head_bytes;  // of `dim` values
};

// What the queries of one sequence share in masked attention.
struct MaskedCache {
  CacheRows keys;
  CacheRows values;
  const std::int32_t* cells;  // of each mask column; null if the columns are the cells
  Count cell_count;           // a column whose cell is outside this is hidden
  float scale;
  float softcap;  // 0 for none
};

// Some heads of one query, over some columns of its mask. The online softmax of head h carries on
// in maximums[h], denominators[h] and numerators[h][value_dim].
struct QueryAttendArgs {
  MaskedCache cache;
  const std::uint16_t* mask;
  Range columns;
  Count kv_heads;
  Count group;
  const std::byte* q;
  Count q_head_step;    // bytes
  const float* slopes;  // by head; null if all are 1
  float* maximums;
  float* denominators;
  float* numerators;
};

// One head of one query.
struct MaskedRow {
  const float* q;
  const std::uint16_t* mask;
  float* out;
  float slope;
  float sink;  // minus infinity for none
};

// A tile is up to this many rows: whole strips of three vectors at 4, 8 and 16 lanes.
inline constexpr Count kMaskedTileRows = 96;
// It widens this many keys and values to f32 at a time.
inline constexpr Count kMaskedTileKeys = 64;

// Rows that share one KV head, at which `cache` points, over all `columns` of their masks.
struct TileAttendArgs {
  MaskedCache cache;
  Count columns;
  const MaskedRow* rows;
  Count row_count;
  float* scratch;  // (kMaskedTileRows + kMaskedTileKeys) * (head_dim + value_dim) floats
};

// One row of `count` values of a float type. Each function says which fields it reads.
struct RowArgs {
  ElementType type;
  Count count;
  const std::byte* a;
  const std::byte* b = nullptr;
  const std::byte* c = nullptr;
  std::byte* y = nullptr;  // may be an input
  float constant = 0;
  // Where an output is far larger than the caches, it is written around them. That saves reading
  // it.
  bool bypass_cache = false;
  const std::byte* next = nullptr;  // the `a` of the next call, which is asked for early
};

// One token's heads, of which the first `dims` values are turned. That is at most kMaxRopeDim.
struct RopeArgs {
  ElementType type;
  const std::byte* x;
  std::byte* y;
  const float* frequencies;
  Count heads;
  Count head_dim;
  Count dims;
  Count position;
  bool neighbours;
  bool bypass_cache;
};
inline constexpr int kMaxRopeDim = 768;

// One row in MLX's layout: see ops/affine.h.
struct AffineArgs {
  ElementType type;
  Count count;
  int bits;
  int group;
  std::byte* values;
  std::uint8_t* codes;
  std::byte* scales;
  std::byte* biases;
};

// Values [token][channel], with any steps.
struct StridedRows {
  const float* data;
  Count token_step;
  Count channel_step;
};

// y[token][channel] = bias + the taps times that token's input and the width - 1 before it.
struct ConvArgs {
  StridedRows history;  // the inputs before the first token
  StridedRows x;
  const float* taps;  // [channel][width], oldest first
  const float* bias;  // may be null
  float* y;           // may be x
  Count y_step;
  float* new_history;  // null, or with the steps of `history`, which it may be
  Range channels;
  Count tokens;
  Count width;  // at most kMostConvWidth
  bool applies_silu;
};
inline constexpr Count kMostConvWidth = 16;

// One head's inputs and result for one token of the gated delta rule: see ops/recurrent.h.
struct DeltaToken {
  const float* q;
  const float* k;
  const float* v;
  float* y;
  float decay;
  float beta;
};
inline constexpr Count kMostDeltaTokens = 16;  // whose q and k stay in L1 while the state passes

struct DeltaArgs {
  const float* state;  // [value][key_dim]
  float* new_state;    // may be `state`
  Count key_dim;
  Range values;
  const DeltaToken* tokens;
  Count token_count;
  bool normalizes;  // q and k
  float y_scale;
};

struct SimdKernels {
  // Writes k / 32 runs, `stride` apart, to be multiplied by weights of `format`. If
  // `is_narrow`, the runs of a K-quant's block may share one scale.
  void (*quantize_row)(const BlockFormat& format, bool is_narrow, const float* x, Count k,
                       ActivationRun* runs, Count stride);
  void (*multiply_rows)(const MatmulArgs&);    // 1 to 8 rows
  void (*multiply_groups)(const MatmulArgs&);  // any number, in groups
  // The same for bf16 weights, an even depth, and activations in pairs of bf16. It may be null.
  void (*multiply_bf16_pairs)(const MatmulArgs&);
  void (*attend)(const AttendArgs&);
  void (*attend_query)(const QueryAttendArgs&);
  void (*attend_tile)(const TileAttendArgs&);
  void (*convolve)(const ConvArgs&);
  void (*delta_rule)(const DeltaArgs&);

  using RowFunction = void (*)(const RowArgs&);
  RowFunction rms_norm;    // b is the gain or null, and the constant eps
  RowFunction layer_norm;  // and c the bias
  RowFunction softmax;     // the constant is a further score, or minus infinity
  RowFunction swiglu;      // a is the gate, and b may be null
  RowFunction geglu;       // b may be null
  RowFunction add;         // the constant multiplies the sum
  RowFunction multiply;
  RowFunction softcap;
  // log(sum(exp(a))) - constant.
  float (*logsumexp)(const RowArgs&);
  void (*rope)(const RopeArgs&);
  void (*quantize_affine)(const AffineArgs&);
  void (*dequantize_affine)(const AffineArgs&);
  // Orders writes that bypassed the cache before what follows.
  void (*finish_writes)();

  void (*scale)(float factor, Count count, float* y);
  // y += factor * x, for x of a float type.
  void (*add_scaled)(ElementType type, const std::byte* x, float factor, Count count, float* y);
  void (*widen)(ElementType type, const std::byte* x, Count count, float* y);
  // Rounds to a float type and writes the values `step_bytes` apart.
  void (*store_as)(ElementType type, const float* x, Count count, std::byte* to, Count step_bytes);
};

}  // namespace rooftree
