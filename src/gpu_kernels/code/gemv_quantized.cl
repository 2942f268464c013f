// Matmuls of few rows with quantized weights. A first kernel rounds the activations to 8 bits, a
// run at a time, so that a lane multiplies a run with eight integer dot products.

// A rounded row, in slot 5, lies in turns of 32 runs. A turn has three planes: 16 codes of each
// run, its other 16 codes, and then its step and the sums of its two halves, as an f32 and two i16.
FUNCTION GLOBAL u8* rounded_row(const Group* g, u32 runs, u32 index) {
  return g->slot[5] + (u64)index * blocks_of(runs, 32) * kRoundedTurnBytes;
}

// Slot: x. A thread has half a run, and reads the other half too, for the largest magnitude.
FUNCTION void round_half_run(const Group* g, const RowArguments* a) {
  const u32 runs = a->cols / kRun;
  const u32 groups = blocks_of(2 * runs, kThreads);  // of a row
  const u32 index = GROUP % groups * kThreads + THREAD;
  const Row x = ROW(0, GROUP / groups);
  GLOBAL u8* rounded = rounded_row(g, runs, GROUP / groups) + index / 64 * kRoundedTurnBytes;
  const u32 run = index / 2 % 32;
  await_inputs();
  if (index >= 2 * runs) return;
  Quad own[4], other[4];
  load_quads(x, 16 * index, 4, 4, 0, own);
  load_quads(x, 16 * (index ^ 1), 4, 4, 0, other);
  u32 largest = 0;  // compared as bits, among which a NaN is the largest
  UNROLL for (u32 i = 0; i < 16; ++i) largest =
      max(largest, max(bits_of(fabs(own[i / 4].at[i % 4])), bits_of(fabs(other[i / 4].at[i % 4]))));
  const float inverse = from_bits(largest) > 1e-36F ? 127 / from_bits(largest) : 0;
  Words codes = no_words();
  int sum = 0;
  UNROLL for (u32 i = 0; i < 4; ++i) {
    // Adding 1.5 * 2^23 leaves the nearest integer in the low bits.
    UNROLL for (u32 j = 0; j < 4; ++j) codes.at[i] |=
        (bits_of(fma(own[i].at[j], inverse, 12582912.0F)) & 255) << 8 * j;
    sum = add_byte_products(0x01010101U, codes.at[i], sum);
  }
  *(GLOBAL uint4*)(rounded + 16 * (index % 2 * 32 + run)) = vector_of(codes);
  GLOBAL u8* summary = rounded + kRun * 32 + 8 * run;
  ((GLOBAL short*)summary)[2 + index % 2] = (short)sum;
  if (index % 2 == 0) *(GLOBAL float*)summary = from_bits(largest) * (1.0F / 127);
}
EAGER_KERNEL(round_activations, RowArguments, kThreads, 2, 1, round_half_run(g, a))

RECORD(RoundedRun) {
  Words codes[2];
  Words summary;
};

// This lane's run of a turn.
FUNCTION RoundedRun load_rounded(GLOBAL const u8* turn, bool is_present) {
  RoundedRun x = {{no_words(), no_words()}, no_words()};
  UNROLL for (u32 i = 0; i < 2; ++i) {
    if (is_present) x.codes[i] = load_words(turn + 16 * LANE + 16 * 32 * i);
  }
  if (is_present) x.summary = pair_of(*(GLOBAL const uint2*)(turn + 8 * LANE + kRun * 32));
  return x;
}

FUNCTION float add_run_product(Packing p, const StoredRun* w, const RoundedRun* x, float total) {
  const int sums[2] = {(short)x->summary.at[1], (int)x->summary.at[1] >> 16};
  const bool has_two_steps = p.sub_values == 16;
  int dots[2] = {0, 0};
  UNROLL for (u32 part = 0; part < 2; ++part) {
    if (part == 1 && !has_two_steps) dots[1] = dots[0];
    if (part == 0 || has_two_steps)
      dots[part] = -(int)p.zero_point * (has_two_steps ? sums[part] : sums[0] + sums[1]);
    UNROLL for (u32 i = 0; i < 4; ++i) dots[part] =
        add_byte_products(levels_in(p, w, 4 * part + i), x->codes[part].at[i], dots[part]);
  }
  const Grid grid = grid_of(p, w->scales, w->sub_scales);
  float product = grid.step[1] * (float)dots[1];
  if (has_two_steps) product = fma(grid.step[0], (float)dots[0], product);
  if (p.scale_bytes == 4) product = fma(grid.minimum, (float)(sums[0] + sums[1]), product);
  return fma(from_bits(x->summary.at[0]), product, total);
}

enum { kCodeTurns = 2 };

RECORD(CodeForm) {
  Packing packing;
  u32 rows, turns, runs;
};

// As add_float_turns(), from run `first` on.
FUNCTION void add_code_turns(CodeForm form, GLOBAL const u8* const* rows, GLOBAL const u8* const* x,
                             u32 first, bool are_whole, float sums[2][kGemvRows]) {
  const u32 run = first + LANE;
  StoredRun weights[kCodeTurns][2];
  UNROLL for (u32 turn = 0; turn < form.turns; ++turn) {
    UNROLL for (u32 j = 0; j < 2; ++j) weights[turn][j] =
        load_run(form.packing, rows[j], run, turn, are_whole || run + 32 * turn < form.runs);
  }
  if (first == 0) await_inputs();
  UNROLL for (u32 turn = 0; turn < form.turns; ++turn) {
    UNROLL for (u32 r = 0; r < form.rows; ++r) {
      const RoundedRun rounded =
          load_rounded(x[r] + first / 32 * kRoundedTurnBytes + turn * kRoundedTurnBytes,
                       are_whole || run + 32 * turn < form.runs);
      UNROLL for (u32 j = 0; j < 2; ++j) sums[j][r] =
          add_run_product(form.packing, &weights[turn][j], &rounded, sums[j][r]);
    }
  }
}

FUNCTION void multiply_codes(const Group* g, const MatmulArguments* a, u32 format, u32 most_rows) {
  const u32 turns = format == kAnyCodes ? 1 : kCodeTurns;
  const CodeForm form = {packing_of(format, a->packing), most_rows, turns, a->k / kRun};
  const GemvTask task = gemv_task(g, a, most_rows);
  if (task.is_empty) return;
  GLOBAL const u8* rows[2] = {weight_row(g, a, task.slab, task.col),
                              weight_row(g, a, task.slab, task.col + 1)};
  GLOBAL const u8* x[kGemvRows];
  UNROLL for (u32 r = 0; r < most_rows; ++r) x[r] = rounded_row(g, form.runs, task.x_row[r]);
  float sums[2][kGemvRows] = {{0}};
  u32 first = 0;
  ROLLED for (; turns > 1 && first + 32 * turns <= form.runs; first += 32 * turns)
      add_code_turns(form, rows, x, first, true, sums);
  ROLLED for (; first < form.runs; first += 32 * turns)
      add_code_turns(form, rows, x, first, false, sums);
  store_sums(g, a, &task, most_rows, sums);
}
GEMV(q4_0, multiply_codes, kQ4_0)
GEMV(q8_0, multiply_codes, kQ8_0)
GEMV(q4_K, multiply_codes, kQ4_K)
GEMV(q5_K, multiply_codes, kQ5_K)
GEMV(q6_K, multiply_codes, kQ6_K)
GEMV(mxfp4, multiply_codes, kMxfp4)
GEMV(codes, multiply_codes, kAnyCodes)
