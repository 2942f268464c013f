// The operators that reduce along a row. A thread block has one row, and each thread reads only the
// columns that it writes, so a result may replace its input.

// A thread's part of a stretch of kHeldQuads chunks. A row of one stretch is loaded only once.
//
// These kernels are limited by their instructions and registers, so they are compiled for each
// `form`: the type of rows that are all aligned, or kAnyRows, whose stretch is shorter.
RECORD(Held) { Quad at[kHeldQuads]; };
enum { kAnyRows = kAsCodes };

FUNCTION u32 held_quads(u32 form) { return form == kAnyRows ? 2 : kHeldQuads; }
#define STRETCH (held_quads(form) * kChunk)
#define EACH_STRETCH(first) \
  ROLLED for (u32 first = 4 * THREAD; first < max(a->cols, (u32)kChunk); first += STRETCH)
#define EACH_HELD(i) UNROLL for (u32 i = 0; i < held_quads(form); ++i)

// The form that takes this row as well. An operand that is not given has no say.
FUNCTION u32 form_with(u32 form, Row row) {
  return row.cols == 0 || (row.type == form && is_aligned(row)) ? form : kAnyRows;
}

#define IN_FORM(form, function, rows) \
  if (form == kAsF32) {               \
    function(g, a, kAsF32, rows);     \
  } else if (form == kAsBf16) {       \
    function(g, a, kAsBf16, rows);    \
  } else if (form == kAsF16) {        \
    function(g, a, kAsF16, rows);     \
  } else {                            \
    function(g, a, kAnyRows, rows);   \
  }

FUNCTION Held load_held(u32 form, Row row, u32 first, float beyond) {
  Held held;
  if (form == kAnyRows) {
    EACH_HELD(i) held.at[i] = load_quad(row, first + i * kChunk, beyond);
  } else {
    row.type = form;
    load_aligned_quads(row, first, kChunk, kHeldQuads, beyond, held.at);
  }
  return held;
}

FUNCTION void store_held(u32 form, Row row, u32 first, const Held* held) {
  if (form == kAnyRows) {
    EACH_HELD(i) store_quad(row, first + i * kChunk, held->at[i]);
  } else {
    row.type = form;
    EACH_HELD(i) {
      if (first + i * kChunk < row.cols) store_aligned_quad(row, first + i * kChunk, held->at[i]);
    }
  }
}

// Without a residual, `sum` is x.
RECORD(NormRows) {
  Row x, gain, y, residual, sum;
  bool adds;
};

FUNCTION void normalize_in_form(const Group* g, const RowArguments* a, u32 form,
                                const NormRows* rows) {
  const bool is_held_whole = a->cols <= STRETCH;
  const float share = 1 / (float)a->cols;
  Held held, gain = load_held(form, rows->gain, 4 * THREAD, 1);
  await_inputs();
  float squares = 0;
  EACH_STRETCH(first) {
    held = load_held(form, rows->x, first, 0);
    if (rows->adds) {
      const Held residual = load_held(form, rows->residual, first, 0);
      EACH_HELD(i) held.at[i] = add_multiple(1, held.at[i], residual.at[i]);
      store_held(form, rows->sum, first, &held);
      EACH_HELD(i) held.at[i] = as_stored(form == kAnyRows ? rows->sum.type : form, held.at[i]);
    }
    EACH_HELD(i) squares = add_products(held.at[i], held.at[i], squares);
  }
  const float scale = rsqrt(fma(group_reduce(g, kThreads, squares, kSum), share, a->scalar));
  EACH_STRETCH(first) {
    if (!is_held_whole) held = load_held(form, rows->sum, first, 0);
    if (first >= STRETCH) gain = load_held(form, rows->gain, first, 1);
    EACH_HELD(i) {
      UNROLL for (u32 j = 0; j < 4; ++j) held.at[i].at[j] =
          held.at[i].at[j] * scale * gain.at[i].at[j];
    }
    store_held(form, rows->y, first, &held);
  }
}

// Slots: x, gain, y; and for add_rms_norm the residual and the sum.
FUNCTION void normalize_by_rms(const Group* g, const RowArguments* a, bool adds) {
  const Row x = ROW(0, GROUP);
  const NormRows rows = {
      x, ROW(1, 0), ROW(2, GROUP), adds ? ROW(3, GROUP) : x, adds ? ROW(4, GROUP) : x, adds};
  u32 form = form_with(form_with(form_with(x.type, x), rows.gain), rows.y);
  if (adds) form = form_with(form_with(form, rows.residual), rows.sum);
  IN_FORM(form, normalize_in_form, &rows)
}
// Four thread blocks leave a thread 64 registers, and three leave it 80.
EAGER_KERNEL(rms_norm, RowArguments, kThreads, 4, 8, normalize_by_rms(g, a, false))
EAGER_KERNEL(add_rms_norm, RowArguments, kThreads, 3, 8, normalize_by_rms(g, a, true))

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

// `rows` are x and y.
FUNCTION void softmax_in_form(const Group* g, const RowArguments* a, u32 form, const Row* rows) {
  const bool is_held_whole = a->cols <= STRETCH;
  Held held;
  float largest = -INFINITY;
  await_inputs();
  EACH_STRETCH(first) {
    held = load_held(form, rows[0], first, -INFINITY);
    EACH_HELD(i) { UNROLL for (u32 j = 0; j < 4; ++j) largest = fmax(largest, held.at[i].at[j]); }
  }
  largest = group_reduce(g, kThreads, largest, kLargest);
  float total = 0;
  EACH_STRETCH(first) {
    if (!is_held_whole) held = load_held(form, rows[0], first, -INFINITY);
    EACH_HELD(i) {
      held.at[i] = exponentials_of(held.at[i], largest);
      total = add_products(held.at[i], quad_of(1), total);
    }
  }
  const float share = 1 / group_reduce(g, kThreads, total, kSum);
  EACH_STRETCH(first) {
    if (!is_held_whole) {
      held = load_held(form, rows[0], first, -INFINITY);
      EACH_HELD(i) held.at[i] = exponentials_of(held.at[i], largest);
    }
    EACH_HELD(i) held.at[i] = times(held.at[i], share);
    store_held(form, rows[1], first, &held);
  }
}

// Slots: x, y.
FUNCTION void take_softmax(const Group* g, const RowArguments* a) {
  const Row rows[2] = {ROW(0, GROUP), ROW(1, GROUP)};
  const u32 form = form_with(form_with(rows[0].type, rows[0]), rows[1]);
  IN_FORM(form, softmax_in_form, rows)
}
EAGER_KERNEL(softmax, RowArguments, kThreads, 6, 8, take_softmax(g, a))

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
