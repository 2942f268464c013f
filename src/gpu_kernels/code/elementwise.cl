// The operators in which a thread needs no other. A thread block has one chunk of one row.

#define OWN_ROW (GROUP / blocks_of(a->cols, kChunk))
#define OWN_COL (GROUP % blocks_of(a->cols, kChunk) * kChunk + 4 * THREAD)

FUNCTION float value_of(u32 form, float x, float other, float scalar) {
  if (form == kAdd) return (x + other) * scalar;
  if (form == kSoftcap) return scalar * tanh(x / scalar);
  const float z = form == kSwiglu ? x : x * fma(x * x, 0.0713548162726009F, 1.5957691216057308F);
  return x / (1 + exp(-z)) * other;
}

FUNCTION Quad values_of(u32 form, Quad x, Quad other, float scalar) {
  UNROLL for (u32 i = 0; i < 4; ++i) x.at[i] = value_of(form, x.at[i], other.at[i], scalar);
  return x;
}

// A decode step waits for each instruction after await_inputs(), so what most models have there
// gets a path without branches.
FUNCTION void map_f32_quad(u32 form, Row x, Row b, Row y, u32 col, float scalar) {
  y.type = kAsF32;
  await_inputs();
  store_aligned_quad(y, col,
                     values_of(form, aligned_quad(kAsF32, x.data, col),
                               aligned_quad(kAsF32, b.data, col), scalar));
}

FUNCTION bool has_f32_quad(Row row, u32 col) {
  return row.type == kAsF32 && is_one_access(row, col);
}

// Slots: a, b, y, a stored factor.
FUNCTION void map_values(const Group* g, const RowArguments* a) {
  const u32 col = OWN_COL;
  const Row x = ROW(0, OWN_ROW);
  const Row b = ROW(1, OWN_ROW);
  const Row y = ROW(2, OWN_ROW);
  const bool is_f32 =
      has_f32_quad(x, col) && has_f32_quad(b, col) && has_f32_quad(y, col) && !IS_GIVEN(3);
  if (is_f32 && a->form == kAdd) {
    map_f32_quad(kAdd, x, b, y, col, a->scalar);
  } else if (is_f32 && a->form == kSwiglu) {
    map_f32_quad(kSwiglu, x, b, y, col, a->scalar);
  } else {
    await_inputs();
    if (col >= a->cols) return;
    const Quad quad = load_quad(x, col, 0);
    const Quad other = IS_GIVEN(1) ? load_quad(b, col, 0) : quad_of(1);
    const float scalar = IS_GIVEN(3) ? load_value(ROW(3, 0), 0) : a->scalar;
    store_quad(y, col, values_of(a->form, quad, other, scalar));
  }
}
EAGER_KERNEL(elementwise, RowArguments, kThreads, 2, 1, map_values(g, a))

// Slots: ids, table, y.
FUNCTION void look_up(const Group* g, const RowArguments* a) {
  const u32 col = OWN_COL;
  if (col >= a->cols) return;
  GLOBAL const u8* row = g->slot[1] + ((GLOBAL const u32*)g->slot[0])[OWN_ROW] * a->of[1].stride;
  store_quad(ROW(2, OWN_ROW), col,
             times(matrix_quad(a->of[1].type, a->packing, row, col), a->scalar));
}
KERNEL(embedding, RowArguments, kThreads, 1, look_up(g, a))

// Slots: x, shares, y.
FUNCTION void combine_experts(const Group* g, const RowArguments* a) {
  const u32 col = OWN_COL;
  if (col >= a->cols) return;
  Quad total = quad_of(0);
  for (u32 rank = 0; rank < a->count; ++rank) {
    total = add_multiple(load_value(ROW(1, OWN_ROW), rank),
                         load_quad(ROW(0, OWN_ROW * a->count + rank), col, 0), total);
  }
  store_quad(ROW(2, OWN_ROW), col, total);
}
KERNEL(combine, RowArguments, kThreads, 1, combine_experts(g, a))

// Slots: y, bias; the first scratch slot holds the partial sums.
FUNCTION void add_partials(const Group* g, const SumArguments* a) {
  const u32 col = OWN_COL;
  if (col >= a->cols) return;
  Quad total = IS_GIVEN(1) ? load_quad(ROW(1, a->bias_row), col, 0) : quad_of(0);
  for (u32 partition = 0; partition < a->partitions; ++partition) {
    const u64 first = partition * a->partition_stride + OWN_ROW * a->row_stride;
    total = add_multiple(1, load_quad(scratch_row(g->slot[5], first, a->cols), col, 0), total);
  }
  store_quad(ROW(0, a->first_row + OWN_ROW), col, total);
}
KERNEL(sum_partials, SumArguments, kThreads, 1, add_partials(g, a))

// Writes f32 values as the sum of `count` 16-bit ones, [part][row]. Each part is stored `scalar`
// times as large as the one before, which keeps f16 away from its subnormal numbers. Slots: x,
// parts.
FUNCTION void split_values(const Group* g, const RowArguments* a) {
  const u32 col = OWN_COL;
  if (col >= a->cols) return;
  Quad rest = load_quad(ROW(0, OWN_ROW), col, 0);
  const u32 type = a->of[1].type;
  for (u32 part = 0; part < a->count; ++part) {
    store_quad(ROW(1, part * a->rows + OWN_ROW), col, rest);
    UNROLL for (u32 i = 0; i < 4; ++i) rest.at[i] =
        (rest.at[i] - widened(type, narrowed(type, rest.at[i]))) * a->scalar;
  }
}
KERNEL(split_activations, RowArguments, kThreads, 1, split_values(g, a))

// Dequantizes weights to 16 bits, for cuBLAS. Slots: weights, result. A thread has eight columns of
// kExpandedRows rows, and loads them all before it stores any.
FUNCTION void expand_weights(const Group* g, const RowArguments* a) {
  const u32 item = GROUP * kThreads + THREAD;
  const u32 first = item / (a->cols / 8) * kExpandedRows;
  const u32 col = item % (a->cols / 8) * 8;
  if (first >= a->rows) return;
  Words words[kExpandedRows];
  UNROLL for (u32 r = 0; r < kExpandedRows; ++r) {
    GLOBAL const u8* row = g->slot[0] + min(first + r, a->rows - 1) * a->of[0].stride;
    UNROLL for (u32 i = 0; i < 2; ++i) {
      const Quad quad = matrix_quad(kAsCodes, a->packing, row, col + 4 * i);
      words[r].at[2 * i] = narrowed_pair(a->of[1].type, quad.at[0], quad.at[1]);
      words[r].at[2 * i + 1] = narrowed_pair(a->of[1].type, quad.at[2], quad.at[3]);
    }
  }
  UNROLL for (u32 r = 0; r < kExpandedRows; ++r) {
    if (first + r < a->rows)
      *(GLOBAL uint4*)(g->slot[1] + 2 * ((u64)(first + r) * a->cols + col)) = vector_of(words[r]);
  }
}
KERNEL(dequantize_weights, RowArguments, kThreads, 1, expand_weights(g, a))
