// The operators that reduce along a row. A thread block has one row, and each thread reads only the
// columns that it writes, so a result may replace its input.

// A thread's part of kHeldQuads chunks. A row that is no longer than that is loaded only once.
RECORD(Held) { Quad at[kHeldQuads]; };
#define EACH_STRETCH(first) \
  for (u32 first = 4 * THREAD; first < max(a->cols, (u32)kChunk); first += kHeldQuads * kChunk)
#define EACH_HELD(i) UNROLL for (u32 i = 0; i < kHeldQuads; ++i)

FUNCTION Held load_held(Row row, u32 first, float beyond) {
  Held held;
  load_quads(row, first, kChunk, kHeldQuads, beyond, held.at);
  return held;
}

FUNCTION bool is_held_whole(Row row) { return row.cols <= kHeldQuads * kChunk; }

FUNCTION void store_held(Row row, u32 first, const Held* held) {
  EACH_HELD(i) {
    if (first + i * kChunk < row.cols) store_quad(row, first + i * kChunk, held->at[i]);
  }
}

// Slots: x, gain, y; and for add_rms_norm the residual and the sum.
FUNCTION void normalize_by_rms(const Group* g, const RowArguments* a) {
  const Row x = ROW(0, GROUP);
  Held held, gain;
  float squares = 0;
  EACH_STRETCH(first) {
    held = load_held(x, first, 0);
    if (IS_GIVEN(1) && is_held_whole(x)) gain = load_held(ROW(1, 0), first, 0);
    if (IS_GIVEN(3)) {
      const Held residual = load_held(ROW(3, GROUP), first, 0);
      EACH_HELD(i) held.at[i] = add_multiple(1, held.at[i], residual.at[i]);
      store_held(ROW(4, GROUP), first, &held);
      if (a->of[4].type != kAsF32) held = load_held(ROW(4, GROUP), first, 0);  // as it was rounded
    }
    EACH_HELD(i) squares = add_products(held.at[i], held.at[i], squares);
  }
  const float scale =
      1 / sqrt(group_reduce(g, kThreads, squares, kSum) / (float)a->cols + a->scalar);
  EACH_STRETCH(first) {
    if (!is_held_whole(x)) {
      held = load_held(IS_GIVEN(3) ? ROW(4, GROUP) : x, first, 0);
      if (IS_GIVEN(1)) gain = load_held(ROW(1, 0), first, 0);
    }
    EACH_HELD(i) {
      held.at[i] = times(held.at[i], scale);
      UNROLL for (u32 j = 0; j < 4; ++j) held.at[i].at[j] *= IS_GIVEN(1) ? gain.at[i].at[j] : 1;
    }
    store_held(ROW(2, GROUP), first, &held);
  }
}
EAGER_KERNEL(rms_norm, RowArguments, kThreads, 3, 8, await_inputs(); normalize_by_rms(g, a))

// Slots: x, gain, bias, y.
FUNCTION void normalize_layer(const Group* g, const RowArguments* a) {
  const Row x = ROW(0, GROUP);
  float total = 0;
  EACH_QUAD(col, a->cols) total = add_products(load_quad(x, col, 0), quad_of(1), total);
  const float mean = group_reduce(g, kThreads, total, kSum) / (float)a->cols;
  float squares = 0;
  EACH_QUAD(col, a->cols) {
    const Quad centred = add_multiple(-1, quad_of(mean), load_quad(x, col, mean));
    squares = add_products(centred, centred, squares);
  }
  const float scale =
      1 / sqrt(group_reduce(g, kThreads, squares, kSum) / (float)a->cols + a->scalar);
  EACH_QUAD(col, a->cols) {
    Quad quad = load_quad(x, col, 0);
    const Quad gain = load_quad(ROW(1, 0), col, 0);
    const Quad bias = load_quad(ROW(2, 0), col, 0);
    UNROLL for (u32 i = 0; i < 4; ++i) quad.at[i] =
        fma((quad.at[i] - mean) * scale, gain.at[i], bias.at[i]);
    store_quad(ROW(3, GROUP), col, quad);
  }
}
KERNEL(layer_norm, RowArguments, kThreads, 8, normalize_layer(g, a))

// Slots: x, y; and for cross_entropy the targets.
FUNCTION void take_logsumexp(const Group* g, const RowArguments* a) {
  const Row x = ROW(0, GROUP);
  const float largest = largest_in(g, x, -INFINITY);
  float total = 0;
  EACH_QUAD(col, a->cols) total = add_products(exponentials(x, col, largest), quad_of(1), total);
  total = group_reduce(g, kThreads, total, kSum);
  if (THREAD > 0) return;
  const float target = IS_GIVEN(2) ? load_value(x, ((GLOBAL const u32*)g->slot[2])[GROUP]) : 0;
  store_value(ROW(1, GROUP), 0, largest - target + log(total));
}
KERNEL(logsumexp, RowArguments, kThreads, 8, take_logsumexp(g, a))

// Slots: x, y.
FUNCTION void take_softmax(const Group* g, const RowArguments* a) {
  const Row x = ROW(0, GROUP);
  Held held;
  float largest = -INFINITY;
  EACH_STRETCH(first) {
    held = load_held(x, first, -INFINITY);
    UNROLL for (u32 i = 0; i < 4 * kHeldQuads; ++i) largest =
        fmax(largest, held.at[i / 4].at[i % 4]);
  }
  largest = group_reduce(g, kThreads, largest, kLargest);
  float total = 0;
  EACH_STRETCH(first) {
    if (!is_held_whole(x)) held = load_held(x, first, -INFINITY);
    EACH_HELD(i) {
      held.at[i] = exponentials_of(held.at[i], largest);
      total = add_products(held.at[i], quad_of(1), total);
    }
  }
  const float share = 1 / group_reduce(g, kThreads, total, kSum);
  EACH_STRETCH(first) {
    if (!is_held_whole(x)) {
      held = load_held(x, first, -INFINITY);
      EACH_HELD(i) held.at[i] = exponentials_of(held.at[i], largest);
    }
    EACH_HELD(i) held.at[i] = times(held.at[i], share);
    store_held(ROW(1, GROUP), first, &held);
  }
}
EAGER_KERNEL(softmax, RowArguments, kThreads, 4, 8, await_inputs(); take_softmax(g, a))

// Slots: scores, ids, shares, a factor per expert. An expert's rank is the number that beat it.
// `form` is 1 if the chosen experts' shares add up to 1.
FUNCTION void choose_experts(const Group* g, const RowArguments* a) {
  const Row scores = ROW(0, GROUP);
  SHARED float* order = g->fixed + 8;
  const Quad own = load_quad(scores, 4 * THREAD, -INFINITY);
  UNROLL for (u32 i = 0; i < 4; ++i) order[4 * THREAD + i] = fmax(own.at[i], -INFINITY);  // no NaN
  const float largest = largest_in(g, scores, -INFINITY);
  u32 rank[4];
  float total = 0;
  UNROLL for (u32 i = 0; i < 4; ++i) {
    const u32 id = 4 * THREAD + i;
    rank[i] = id < a->cols ? 0 : a->count;
    for (u32 other = 0; other < a->cols && rank[i] < a->count; ++other)
      rank[i] += order[other] > order[id] || (order[other] == order[id] && other < id) ? 1 : 0;
    if (rank[i] < a->count || a->form == 0) total += exp(own.at[i] - largest);
  }
  total = group_reduce(g, kThreads, total, kSum);
  UNROLL for (u32 i = 0; i < 4; ++i) {
    if (rank[i] >= a->count) continue;
    const float factor = IS_GIVEN(3) ? load_value(ROW(3, 0), 4 * THREAD + i) : 1;
    ((GLOBAL u32*)g->slot[1])[(u64)GROUP * a->count + rank[i]] = 4 * THREAD + i;
    store_value(ROW(2, GROUP), rank[i], exp(own.at[i] - largest) / total * factor);
  }
}
KERNEL(route, RowArguments, kThreads, 8 + kMostExperts, choose_experts(g, a))
