// What the attention kernels share. A thread block has a few query rows of one KV head. Tiles of
// keys lie at absolute positions, and tile j belongs to partition j mod P.

#define LOWEST (-3.4028234663852886e38F)

FUNCTION float quick_exp(float x) { return quick_exp2(x * 1.4426950408889634F); }

RECORD(Task) {
  u32 slab, partition;
  u32 first, rows;  // among the slab's
  u32 begin, end;   // the positions that any of them sees
};

FUNCTION u32 visible_end(const AttentionArguments* a, u32 slab_row) {
  return a->causal ? a->tokens - a->queries + slab_row / a->group + 1 : a->tokens;
}

FUNCTION u32 visible_begin(const AttentionArguments* a, u32 slab_row) {
  const u32 end = a->tokens - a->queries + slab_row / a->group + 1;
  return a->window > 0 && end > a->window ? end - a->window : 0;
}

// Neighbouring thread blocks read the same keys.
FUNCTION Task task_of(const AttentionArguments* a, u32 index, u32 most_rows) {
  const u32 parts = blocks_of(a->span, most_rows);
  const u32 tasks = a->queries * a->group / a->span * parts;
  const u32 own = tasks - 1 - index % tasks;  // late queries have the most work, and start first
  Task task;
  task.slab = index / tasks / a->partitions;
  task.partition = index / tasks % a->partitions;
  task.first = own / parts * a->span + own % parts * most_rows;
  task.rows = min(most_rows, a->span - own % parts * most_rows);
  task.begin = visible_begin(a, task.first);
  task.end = visible_end(a, task.first + task.rows - 1);
  return task;
}

// Of q and of the result.
FUNCTION u32 row_index(const AttentionArguments* a, Task task, u32 r) {
  const u32 query = task.slab / a->kv_heads * a->queries + (task.first + r) / a->group;
  return (query * a->kv_heads + task.slab % a->kv_heads) * a->group + (task.first + r) % a->group;
}

FUNCTION float sink_of(const Group* g, const AttentionArguments* a, u32 index) {
  return IS_GIVEN(4) ? load_value(ROW(4, 0), index % (a->kv_heads * a->group)) : -INFINITY;
}

FUNCTION u32 first_tile(const AttentionArguments* a, Task task) {
  const u32 tile = task.begin / a->tile_tokens;
  return tile + (task.partition + a->partitions - tile % a->partitions) % a->partitions;
}

// When the next kernel may start. Sooner, it would crowd onto the few multiprocessors with room.
FUNCTION bool is_near_the_end(const AttentionArguments* a, u32 tile, u32 end_tile) {
  return tile + 2 * a->partitions >= end_tile;
}

// The tokens of a tile that the task sees, counted from its start.
RECORD(Tile) { u32 start, begin, end; };

FUNCTION Tile tile_of(const AttentionArguments* a, Task task, u32 index) {
  const u32 start = index * a->tile_tokens;
  const Tile tile = {start, max(start, task.begin) - start,
                     min(a->tile_tokens, max(start, task.end) - start)};
  return tile;
}

// A key's 16-byte pieces are permuted by its token, so that neighbouring threads, which read
// neighbouring keys, use different banks.
FUNCTION u32 key_swizzle(const AttentionArguments* a) {
  const u32 pieces = (u32)a->of[1].stride / 16;
  return min(8U, pieces & (0 - pieces)) - 1;
}

FUNCTION void copy_tile(SHARED u8* to, GLOBAL u8* cache, Layout layout, u32 slab, Tile tile,
                        u32 swizzle) {
  const u32 pieces = (u32)layout.stride / 16;
  GLOBAL const u8* from = cache_row(cache, layout, slab, tile.start);
  const u32 token_step = kAttentionThreads / pieces;
  const u32 piece_step = kAttentionThreads % pieces;
  u32 piece = THREAD % pieces;
  for (u32 token = tile.begin + THREAD / pieces; token < tile.end; token += token_step) {
    copy_later(to + 16 * (token * pieces + (piece ^ (token & swizzle))),
               from + 16 * (token * pieces + piece));
    piece += piece_step;
    if (piece >= pieces) {
      piece -= pieces;
      ++token;
    }
  }
  close_batch();
}

// To [row][kMostDims], with zeros in what is left.
FUNCTION void share_queries(const Group* g, const AttentionArguments* a, Task task, u32 most_rows) {
  for (u32 r = 0; r < most_rows; ++r) {
    Quad quad = quad_of(0);
    if (r < task.rows) quad = load_quad(ROW(0, row_index(a, task, r)), 4 * THREAD, 0);
    share_quad(g->fixed + r * kMostDims + 4 * THREAD, quad);
  }
}

// Four q8_0 values.
FUNCTION Quad quad_of_codes(u32 codes, float step) {
  Quad quad;
  UNROLL for (u32 i = 0; i < 4; ++i) quad.at[i] = level_of(codes >> 8 * i & 255, 128) * step;
  return quad;
}

// The threads of a token share its key's pieces. Each leaves its part of every row's score in
// `parts`, [row][thread].
FUNCTION void score_tile(const Group* g, const AttentionArguments* a, u32 type, u32 most_rows,
                         Tile tile, SHARED float* parts) {
  const u32 token = THREAD & (a->tile_tokens - 1);
  if (token < tile.begin || token >= tile.end) return;
  const u32 quads = type == kAsF32 ? 1 : 2;  // at a time; more would spill registers
  const u32 dims = a->of[1].cols;
  const u32 swizzle = 16 * (token & key_swizzle(a));
  SHARED const u8* key = g->dynamic + token * (u32)a->of[1].stride;
  float sums[kManyHeads] = {0};
  const u32 sharers = kAttentionThreads / a->tile_tokens;
  for (u32 piece = THREAD / a->tile_tokens; piece * quads * 4 < dims; piece += sharers) {
    const Words words = type == kAsCodes
                            ? pair_of(*(SHARED const uint2*)(key + (8 * piece ^ swizzle)))
                            : shared_words(key + (16 * piece ^ swizzle));
    const float step =
        type == kAsCodes ? from_f16(*(SHARED const u16*)(key + ((dims + piece / 4 * 2) ^ swizzle)))
                         : 0;
    UNROLL for (u32 j = 0; j < 2; ++j) {
      if (j >= quads) continue;
      const Quad values =
          type == kAsCodes ? quad_of_codes(words.at[j], step) : quad_in(type, words, j);
      UNROLL for (u32 r = 0; r < most_rows; ++r) sums[r] = add_products(
          shared_quad(g->fixed + r * kMostDims + 4 * (piece * quads + j)), values, sums[r]);
    }
  }
  UNROLL for (u32 r = 0; r < most_rows; ++r) parts[r * kAttentionThreads + THREAD] = sums[r];
}

FUNCTION float score_of(const AttentionArguments* a, SHARED const float* parts, u32 r, u32 token) {
  float score = 0;
  for (u32 thread = token; thread < kAttentionThreads; thread += a->tile_tokens)
    score += parts[r * kAttentionThreads + thread];
  score *= a->scale;
  return a->softcap > 0 ? a->softcap * tanh(score / a->softcap) : score;
}

// In the passes over values, a thread has one quad of dimensions and every so-manieth token.
#define VALUE_COL (4 * (THREAD & (a->value_lanes - 1)))
#define FIRST_TOKEN (THREAD / a->value_lanes)
#define TOKEN_STEP (kAttentionThreads / a->value_lanes)

// `weights` are one token's, [row].
FUNCTION void add_weighted(SHARED const float* weights, Quad value, u32 most_rows, Quad* sums) {
  UNROLL for (u32 first = 0; first < most_rows; first += 4) {
    const Quad four = shared_quad(weights + first);
    UNROLL for (u32 r = 0; r < 4; ++r) sums[first + r] =
        add_multiple(four.at[r], value, sums[first + r]);
  }
}

// Adds up the threads that have the same dimensions, for those with the first token. It writes
// over the queries.
FUNCTION void join_tokens(const Group* g, const AttentionArguments* a, u32 most_rows, Quad* sums) {
  UNROLL for (u32 r = 0; r < most_rows; ++r)
      share_quad(g->fixed + r * kMostDims + 4 * THREAD, sums[r]);
  SYNC();
  if (THREAD >= a->value_lanes) return;
  for (u32 other = THREAD + a->value_lanes; other < kAttentionThreads; other += a->value_lanes) {
    UNROLL for (u32 r = 0; r < most_rows; ++r) sums[r] =
        add_multiple(1, shared_quad(g->fixed + r * kMostDims + 4 * other), sums[r]);
  }
}
