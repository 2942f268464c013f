// What the planners and the kernels agree on. It is read as C++, as CUDA and as OpenCL C, after
// RECORD, u32 and u64 are defined.

enum Geometry {
  kThreads = 256,         // in a thread block, unless one of the others below applies
  kMostReduced = 4,       // values of one warp_reduce()
  kRun = 32,              // quantized values that lie together
  kChunk = 4 * kThreads,  // columns of which each thread has four
  kHeldQuads = 4,         // that a thread keeps in registers between its passes over a row
  kMostExperts = kChunk,
  kGemvThreads = 128,
  kGemvOutputs = 8,             // weight rows of a thread block: two for each warp
  kGemvRows = 4,                // activation rows of a thread block
  kRoundedTurnBytes = 32 * 40,  // of 32 runs of activations: see rounded_row()
  kExpandedRows = 4,            // of which a thread dequantizes eight weights each
  kTileSide = 64,               // of the tiled matmul's result
  kAttentionThreads = 128,
  kMostDims = 4 * kAttentionThreads,
  kMostTileTokens = 64,
  kFewHeads = 4,  // query rows that share a tile of keys
  kManyHeads = 8,
  kMmaRows = 16,         // query rows of a warp, on tensor cores
  kMmaSide = 32,         // activation rows of a tile on tensor cores, and weight rows of a warp
  kMmaDepth = 4 * kRun,  // columns that such a warp takes at a time
  kMmaThreads = 192,     // two such thread blocks leave a thread 168 registers
  kProbeLoads = 8,
  kProbeChains = 12,
  kProbeSteps = 8,
};

// Fixed shared memory, in floats.
#define GROUPING_FLOATS (kMostExperts + kThreads)
#define MMA_ATTENTION_FLOATS (3 * 4 * kMmaRows)
#define MMA_MATMUL_FLOATS (kMmaThreads / 32 * kMmaSide * (kMmaSide + 4))
#define MERGE_FLOATS (kMostDims + kAttentionThreads)
#define TILED_FLOATS (2 * kRun * (kTileSide + 4))
#define ATTENTION_FLOATS(rows) ((rows) * (kMostDims + kAttentionThreads + kMostTileTokens + 2))

// Thread blocks that a multiprocessor's 65,536 registers hold. The compiler is bound to these, and
// the planners count on them. Three blocks of 128 threads leave each thread 168 registers, and five
// 96. Where more fit than were planned, they are spread unevenly.
#define ATTENTION_RESIDENT(rows) ((rows) == kFewHeads ? 5 : 3)
#define MMA_ATTENTION_RESIDENT(dims) ((dims) == 64 ? 3 : 2)

// The tiles of attention on tensor cores, for heads of up to `dims` values and `rows` query rows. A
// ring of buffers takes a tile of keys and one of values in turn. Decode is bound by memory, so it
// keeps more in flight.
#define MMA_TILE_TOKENS(dims, rows) ((dims) == 256 && (rows) > kMmaRows ? 32 : 64)
#define MMA_BUFFERS(dims, rows) ((dims) == 256 || (rows) > kMmaRows ? 2 : 4)
// The 16-bit values whose sum has the precision of one f32.
#define PARTS_OF_F32(type) ((type) == kAsF16 ? 2 : 3)

enum Storage { kAsF32, kAsF16, kAsBf16, kAsCodes, kAsPowerOfTwo };

// Row r begins at element r / per_line * stride + r % per_line * cols. For weights and caches the
// stride is in bytes.
RECORD(Layout) {
  u64 stride;
  u32 per_line;
  u32 type;  // a Storage
  u32 cols;
  u32 slots;  // positions in a slab of a cache
};

// A quantized row, in planes. A run's codes have their low bits in the first and their high bits in
// the second. Four neighbouring codes are at the same place in the four bytes of a word, and the
// next four above them, so one shift and mask gives the operand of an integer dot product. A block
// then has its scale and any minimum, and a run two bytes of sub-scales: for its halves, or for
// itself and its minimum.
RECORD(Packing) {
  u32 low_bits;   // 0, 4 or 8
  u32 high_bits;  // 0, 1 or 2
  u32 zero_point;
  u32 block_shift;  // a block has 2^this runs
  u32 scale_type;   // a Storage
  u32 scale_bytes;
  u32 sub_values;  // 0, 16 or 32
  u32 high_at;     // bytes from the row's start
  u32 scales_at;
  u32 subs_at;
};

// All arguments begin with the layouts of the operands in slots 0 to 4. Slots 5 to 7 are scratch.

enum ValueForm { kAdd, kSwiglu, kGeglu, kGelu, kSoftcap };

RECORD(RowArguments) {
  Layout of[5];
  Packing packing;
  u32 cols;
  u32 form;   // a ValueForm, or a kernel's own switch
  u32 count;  // top_k, or the parts of a split value
  u32 rows;
  float scalar;
  u32 unused;
};

RECORD(SumArguments) {
  Layout of[5];
  u64 partition_stride;  // in floats
  u64 row_stride;
  u32 partitions;
  u32 cols;
  u32 first_row;  // of the result
  u32 bias_row;
};

RECORD(TokenArguments) {
  Layout of[5];
  u32 rows;
  u32 heads;
  u32 tokens;  // of a sequence
  u32 offset;
  u32 turned;
  u32 neighbours;
};

RECORD(MatmulArguments) {
  Layout of[5];  // x, weights, y, bias, ids
  Packing packing;
  u32 m, n, k;
  u32 tasks;         // that share the columns: blocks of rows in every batch entry, or routes
  u32 routes_per_x;  // 0 but in a gather
  u32 partitions;    // of k: among thread blocks in split_k, and among warps on tensor cores
  u32 first_entry;
  u32 parts;  // of an activation, on tensor cores
};

// A table of routes is [tile][route]. The routes of a tile have one expert, and kNoRoute pads it.
#define kNoRoute 0xFFFFFFFFU
RECORD(GroupingArguments) {
  u32 routes, experts;
  u32 tiles, tile_routes;
};

// A slab's rows are its queries' heads, [query][head]. They are cut into spans, and those into the
// rows of one thread block.
RECORD(AttentionArguments) {
  Layout of[5];  // q, keys, values, out, sinks
  Packing value_packing;
  u32 tokens, queries, kv_heads, group;
  u32 causal, window;
  u32 span, partitions, tile_tokens;
  u32 value_lanes;  // the power of two from a quarter of the value dimensions that a thread block
                    // has
  u32 value_tile;
  u32 live_tokens;
  u32 merges;  // a second kernel joins the partitions
  float scale, softcap;
  u32 unused;
};

RECORD(ProbeArguments) {
  u32 rounds;  // of arithmetic
  u32 groups;  // after which the addresses repeat
  u32 seed;
  float factor;
};
