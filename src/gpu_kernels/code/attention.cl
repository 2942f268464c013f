// Attention with an online softmax. Dynamic memory holds a tile of keys and a tile of values, and
// each is fetched while the other is in use. A warp keeps the maximum and denominator of every
// fourth row.

FUNCTION Quad value_quad(u32 type, SHARED const u8* row, u32 dims, u32 col) {
  if (type == kAsF32) return quad_in(kAsF32, shared_words(row + 4 * col), 0);
  if (type != kAsCodes) return quad_in(type, pair_of(*(SHARED const uint2*)(row + 2 * col)), 0);
  return quad_of_codes(*(SHARED const u32*)(row + col),
                       from_f16(((SHARED const u16*)(row + dims))[col / kRun]));
}

RECORD(Softmax) { float largest[kManyHeads / 4], total[kManyHeads / 4]; };

// Leaves the tile's weights, [token][row], and what each row's earlier sums are to be multiplied
// by. A lane's total is its own tokens' alone.
FUNCTION void weigh_tile(const Group* g, const AttentionArguments* a, Task task, Tile tile,
                         u32 most_rows, SHARED const float* parts, Softmax* state,
                         SHARED float* weights, SHARED float* factors) {
  float scores[kManyHeads / 4][2];
  float largest[kManyHeads / 4];
  UNROLL for (u32 i = 0; i < most_rows / 4; ++i) {
    const u32 r = 4 * i + WARP;
    const u32 begin = visible_begin(a, task.first + r);
    const u32 end = r < task.rows ? visible_end(a, task.first + r) : 0;
    largest[i] = state->largest[i];
    UNROLL for (u32 j = 0; j < 2; ++j) {
      const u32 token = 32 * j + LANE;
      const bool is_seen =
          token < a->tile_tokens && tile.start + token >= begin && tile.start + token < end;
      scores[i][j] = is_seen ? score_of(a, parts, r, token) : -INFINITY;
      largest[i] = fmax(largest[i], scores[i][j]);
    }
  }
  warp_reduce(g, largest, most_rows / 4, kLargest);
  UNROLL for (u32 i = 0; i < most_rows / 4; ++i) {
    const float factor = exp(state->largest[i] - largest[i]);
    if (LANE == 0) factors[4 * i + WARP] = factor;
    state->largest[i] = largest[i];
    state->total[i] *= factor;
    UNROLL for (u32 j = 0; j < 2; ++j) {
      const float weight = exp(scores[i][j] - largest[i]);
      weights[(32 * j + LANE) * most_rows + 4 * i + WARP] = weight;
      state->total[i] += weight;
    }
  }
}

// With scratch, it leaves the maximum, denominator and numerator there, each [row][partition].
// Without, it has the only partition, and writes the result.
FUNCTION void attend(const Group* g, const AttentionArguments* a, u32 type, u32 most_rows) {
  SHARED float* parts = g->fixed + most_rows * kMostDims;
  SHARED float* weights = parts + most_rows * kAttentionThreads;
  SHARED float* factors = weights + most_rows * kMostTileTokens;
  SHARED float* totals = factors + most_rows;
  SHARED u8* values = g->dynamic + a->tile_tokens * (u32)a->of[1].stride;
  const Task task = task_of(a, GROUP, most_rows);
  const u32 dims = a->of[2].cols;
  const u32 end_tile = blocks_of(task.end, a->tile_tokens);

  Softmax state = {{LOWEST, LOWEST}, {0, 0}};
  Quad sums[kManyHeads] = {{{0}}};
  u32 index = first_tile(a, task);
  copy_tile(g->dynamic, g->slot[1], a->of[1], task.slab, tile_of(a, task, index), key_swizzle(a));
  share_queries(g, a, task, most_rows);
  SYNC();
  for (; index < end_tile; index += a->partitions) {
    if (is_near_the_end(a, index, end_tile)) let_next_kernel_start();
    const Tile tile = tile_of(a, task, index);
    copy_tile(values, g->slot[2], a->of[2], task.slab, tile, 0);
    await_older_batches();
    SYNC();
    score_tile(g, a, type, most_rows, tile, parts);
    SYNC();
    copy_tile(g->dynamic, g->slot[1], a->of[1], task.slab, tile_of(a, task, index + a->partitions),
              key_swizzle(a));
    weigh_tile(g, a, task, tile, most_rows, parts, &state, weights, factors);
    await_older_batches();
    SYNC();
    UNROLL for (u32 r = 0; r < most_rows; ++r) sums[r] = times(sums[r], factors[r]);
    for (u32 token = FIRST_TOKEN; token < tile.end && VALUE_COL < dims; token += TOKEN_STEP) {
      if (token < tile.begin) continue;
      add_weighted(weights + token * most_rows,
                   value_quad(type, values + token * (u32)a->of[2].stride, dims, VALUE_COL),
                   most_rows, sums);
    }
    SYNC();
  }

  warp_reduce(g, state.total, most_rows / 4, kSum);
  UNROLL for (u32 i = 0; i < most_rows / 4; ++i) {
    if (LANE > 0) continue;
    factors[4 * i + WARP] = state.largest[i];
    totals[4 * i + WARP] = state.total[i];
  }
  join_tokens(g, a, most_rows, sums);
  UNROLL for (u32 r = 0; r < most_rows; ++r) {
    if (r >= task.rows || THREAD >= a->value_lanes) continue;
    const u32 row = row_index(a, task, r);
    if (a->merges == 0) {
      const float total = totals[r] + exp(sink_of(g, a, row) - factors[r]);
      store_quad(ROW(3, row), VALUE_COL, times(sums[r], 1 / total));
      continue;
    }
    const u64 at = (u64)row * a->partitions + task.partition;
    store_quad(scratch_row(g->slot[7], at * dims, dims), VALUE_COL, sums[r]);
    if (THREAD > 0) continue;
    ((GLOBAL float*)g->slot[5])[at] = factors[r];
    ((GLOBAL float*)g->slot[6])[at] = totals[r];
  }
}

#define ATTEND_ROWS(name, type, rows)                                                \
  BARE_KERNEL(name, AttentionArguments, kAttentionThreads, ATTENTION_RESIDENT(rows), \
              ATTENTION_FLOATS(rows), await_inputs();                                \
              attend(g, a, type, rows))
#define ATTEND(name, type)                         \
  ATTEND_ROWS(attend_##name##_x4, type, kFewHeads) \
  ATTEND_ROWS(attend_##name##_x8, type, kManyHeads)
ATTEND(f32, kAsF32)
ATTEND(f16, kAsF16)
ATTEND(bf16, kAsBf16)
ATTEND(q8, kAsCodes)

// The softmax state of some partitions, for a quad of dimensions.
RECORD(Merged) {
  float largest, total;
  Quad sum;
};

enum { kMergedAtOnce = 9 };  // with heads of 128, enough for 36 partitions

// Joins every `step`th partition from `own` on. Several states are loaded before any is used.
FUNCTION Merged merge_partitions_from(const Group* g, const AttentionArguments* a, u32 own,
                                      u32 step, bool are_aligned) {
  const u32 dims = a->of[2].cols;
  const u64 first = (u64)GROUP * a->partitions;
  GLOBAL const float* maximums = (GLOBAL const float*)g->slot[5] + first;
  GLOBAL const float* denominators = (GLOBAL const float*)g->slot[6] + first;
  const Merged none = {LOWEST, 0, quad_of(0)};
  Merged all = none;
  await_inputs();
  ROLLED for (u32 begin = own; begin < a->partitions; begin += kMergedAtOnce * step) {
    Merged more[kMergedAtOnce];
    UNROLL for (u32 i = 0; i < kMergedAtOnce; ++i) {
      const u32 p = begin + i * step;
      const Row numerator = scratch_row(g->slot[7], (first + p) * dims, dims);
      more[i] = none;
      if (p < a->partitions) more[i].largest = maximums[p];
      if (p < a->partitions) more[i].total = denominators[p];
      if (p < a->partitions && VALUE_COL < dims)
        more[i].sum = are_aligned ? aligned_quad(kAsF32, numerator.data, VALUE_COL)
                                  : load_quad(numerator, VALUE_COL, 0);
    }
    float largest = all.largest;
    UNROLL for (u32 i = 0; i < kMergedAtOnce; ++i) largest = fmax(largest, more[i].largest);
    const float kept = quick_exp(all.largest - largest);
    all.largest = largest;
    all.total *= kept;
    all.sum = times(all.sum, kept);
    UNROLL for (u32 i = 0; i < kMergedAtOnce; ++i) {
      const float factor = quick_exp(more[i].largest - largest);
      all.total = fma(factor, more[i].total, all.total);
      all.sum = add_multiple(factor, more[i].sum, all.sum);
    }
  }
  return all;
}

// A thread block has one row. The kernel is all latency, so the threads first agree on the row's
// maximum, and their states then only need adding. A sink is one more partition, whose numerator
// is 0.
FUNCTION void merge_row(const Group* g, const AttentionArguments* a) {
  const Row out = ROW(3, GROUP);
  const u32 step = TOKEN_STEP;
  const float sink = sink_of(g, a, GROUP);
  const Merged own = a->of[2].cols % 4 == 0 ? merge_partitions_from(g, a, FIRST_TOKEN, step, true)
                                            : merge_partitions_from(g, a, FIRST_TOKEN, step, false);
  const float largest = fmax(group_reduce(g, kAttentionThreads, own.largest, kLargest), sink);
  const float kept = quick_exp(own.largest - largest);
  SHARED float* totals = g->fixed + kMostDims;
  share_quad(g->fixed + 4 * THREAD, times(own.sum, kept));
  totals[THREAD] = own.total * kept;
  SYNC();
  if (THREAD >= a->value_lanes) return;
  float total = quick_exp(sink - largest);
  Quad sum = quad_of(0);
#ifdef __CUDACC__  // OpenCL compilers warn that they cannot
#pragma unroll 8
#endif
  for (u32 i = 0; i < step; ++i) {
    const u32 other = THREAD + i * a->value_lanes;
    total += totals[other];
    sum = add_multiple(1, shared_quad(g->fixed + 4 * other), sum);
  }
  store_quad(out, VALUE_COL, times(sum, 1 / total));
}
EAGER_KERNEL(merge_partitions, AttentionArguments, kAttentionThreads, 2, MERGE_FLOATS,
             merge_row(g, a))
