// Matmuls of few rows, and the gather: what all their kernels share, and those for float weights.
// A warp has two weight rows. Its lanes take 16 bytes each in turn, and load several such turns
// before they use any. The activations come through the L1 cache, so no warp waits for another. A
// sum does not depend on the other activation rows.

// Activation rows past the last repeat an earlier one, and are not stored. Lane 2r + j stores the
// sum of activation row r and weight row j.
RECORD(GemvTask) {
  u32 slab, col;
  u32 x_row[kGemvRows];
  u32 y_row;  // this lane's, or kNoRoute
  bool is_empty;
};

// A gather of several rows at once has its table of routes in slot 6.
FUNCTION GemvTask gemv_task(const Group* g, const MatmulArguments* a, u32 most_rows) {
  const u32 block = quotient(GROUP, a->tasks);
  const u32 index = GROUP - block * a->tasks;
  GemvTask task;
  task.col = block * kGemvOutputs + 2 * WARP;
  task.y_row = kNoRoute;
  if (a->routes_per_x == 0) {
    const u32 row_blocks = blocks_of(a->m, most_rows);
    task.slab = quotient(index, row_blocks);
    const u32 first = (index - task.slab * row_blocks) * most_rows;
    task.is_empty = false;
    UNROLL for (u32 r = 0; r < most_rows; ++r) task.x_row[r] =
        task.slab * a->m + min(first + r, a->m - 1);
    if (LANE / 2 < min(most_rows, a->m - first)) task.y_row = task.x_row[0] + LANE / 2;
    return task;
  }
  await_inputs();
  u32 routes[kGemvRows];
  UNROLL for (u32 r = 0; r < most_rows; ++r) {
    routes[r] = most_rows == 1 ? index : ((GLOBAL const u32*)g->slot[6])[index * most_rows + r];
    task.x_row[r] = (routes[r] != kNoRoute ? routes[r] : routes[0]) / a->routes_per_x;
    if (LANE / 2 == r) task.y_row = routes[r];
  }
  task.is_empty = routes[0] == kNoRoute;
  task.slab = task.is_empty ? 0 : ((GLOBAL const u32*)g->slot[4])[routes[0]];
  return task;
}

// `sums` are a lane's own, [weight row][activation row].
FUNCTION void store_sums(const Group* g, const MatmulArguments* a, const GemvTask* task,
                         u32 most_rows, float sums[2][kGemvRows]) {
  warp_reduce(g, sums[0], most_rows, kSum);
  warp_reduce(g, sums[1], most_rows, kSum);
  u32 own = 0;  // chosen by arithmetic, because an index would put the sums in memory
  UNROLL for (u32 i = 0; i < 2 * most_rows; ++i) own |=
      bits_of(sums[i % 2][i / 2]) * ((1U << i) >> LANE & 1);
  const u32 col = task->col + LANE % 2;
  if (task->y_row == kNoRoute || col >= a->n) return;
  store_value(ROW(2, task->y_row), col,
              from_bits(own) + (IS_GIVEN(3) ? load_value(ROW(3, task->slab), col) : 0));
}

enum { kFloatTurns = 4, kAnyActivations = kAsCodes };

// The activations that meet 16 bytes of weights, `offset` columns after `col`. `x_type` is their
// own if they are aligned, and k is a multiple of 8.
FUNCTION void load_activations(u32 type, u32 x_type, Row x, u32 col, u32 offset, bool is_present,
                               Quad* quads) {
  GLOBAL const u8* own = x.data + col * element_bytes(x_type);
  Words words = no_words();
  UNROLL for (u32 i = 0; i < (type == kAsF32 ? 1 : 2); ++i) {
    if (x_type == kAnyActivations) {
      quads[i] = load_quad(x, col + offset + 4 * i, 0);
      continue;
    }
    if (is_present && (i == 0 || x_type == kAsF32))
      words = load_words(own + (offset + 4 * i) * element_bytes(x_type));
    quads[i] = quad_in(x_type, words, i);
  }
}

RECORD(FloatForm) { u32 type, x_type, rows, turns; };

// Some turns from column `first` on. Where all of them lie within the row, no load needs a test.
FUNCTION void add_float_turns(FloatForm form, GLOBAL const u8* const* rows, const Row* x, u32 first,
                              bool are_whole, float sums[2][kGemvRows]) {
  const u32 values = 16 / element_bytes(form.type);  // of a lane, in a turn
  const u32 col = first + LANE * values;
  Words weights[kFloatTurns][2];
  UNROLL for (u32 j = 0; j < 2; ++j) {
    GLOBAL const u8* own = rows[j] + col * element_bytes(form.type);
    UNROLL for (u32 turn = 0; turn < form.turns; ++turn) {
      weights[turn][j] = no_words();
      if (are_whole || col + turn * 32 * values < x[0].cols)
        weights[turn][j] = stream_words(own + turn * 32 * 16);
    }
  }
  if (first == 0) await_inputs();
  UNROLL for (u32 turn = 0; turn < form.turns; ++turn) {
    const u32 offset = turn * 32 * values;
    UNROLL for (u32 r = 0; r < form.rows; ++r) {
      Quad quads[2];
      load_activations(form.type, form.x_type, x[r], col, offset,
                       are_whole || col + offset < x[0].cols, quads);
      UNROLL for (u32 i = 0; i < values / 4; ++i) {
        UNROLL for (u32 j = 0; j < 2; ++j) sums[j][r] =
            add_products(quad_in(form.type, weights[turn][j], i), quads[i], sums[j][r]);
      }
    }
  }
}

FUNCTION void add_float_rows(const Group* g, const MatmulArguments* a, const GemvTask* task,
                             const Row* x, u32 type, u32 x_type, u32 most_rows,
                             float sums[2][kGemvRows]) {
  const u32 turns = x_type == kAnyActivations ? 1 : most_rows > 1 ? kFloatTurns / 2 : kFloatTurns;
  const FloatForm form = {type, x_type, most_rows, turns};
  const u32 step = turns * 32 * 16 / element_bytes(type);
  GLOBAL const u8* rows[2] = {weight_row(g, a, task->slab, task->col),
                              weight_row(g, a, task->slab, task->col + 1)};
  u32 first = 0;
  ROLLED for (; turns > 1 && first + step <= a->k; first += step)
      add_float_turns(form, rows, x, first, true, sums);
  ROLLED for (; first < a->k; first += step) add_float_turns(form, rows, x, first, false, sums);
}

FUNCTION void multiply_floats(const Group* g, const MatmulArguments* a, u32 type, u32 most_rows) {
  const GemvTask task = gemv_task(g, a, most_rows);
  if (task.is_empty) return;
  Row x[kGemvRows];
  bool is_plain = a->k % 8 == 0;
  UNROLL for (u32 r = 0; r < most_rows; ++r) {
    x[r] = ROW(0, task.x_row[r]);
    is_plain = is_plain && (size_t)x[r].data % 16 == 0;
  }
  float sums[2][kGemvRows] = {{0}};
  if (is_plain && a->of[0].type == kAsF32) {
    add_float_rows(g, a, &task, x, type, kAsF32, most_rows, sums);
  } else if (is_plain && a->of[0].type == type) {
    add_float_rows(g, a, &task, x, type, type, most_rows, sums);
  } else {
    add_float_rows(g, a, &task, x, type, kAnyActivations, most_rows, sums);
  }
  store_sums(g, a, &task, most_rows, sums);
}

// Five thread blocks leave a thread 96 registers, and three leave it 168.
#define GEMV(name, multiply, kind)                                                             \
  EAGER_KERNEL(gemv_##name##_x1, MatmulArguments, kGemvThreads, 5, 1, multiply(g, a, kind, 1)) \
  EAGER_KERNEL(gemv_##name##_x4, MatmulArguments, kGemvThreads, 3, 1,                          \
               multiply(g, a, kind, kGemvRows))
GEMV(f32, multiply_floats, kAsF32)
GEMV(f16, multiply_floats, kAsF16)
GEMV(bf16, multiply_floats, kAsBf16)
