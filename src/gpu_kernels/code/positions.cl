// The operators that depend on a token's position: rope, and the store into the KV cache.

FUNCTION u64 shifted(u64 value, int bits) {
  return bits >= 64 || bits <= -64 ? 0 : bits >= 0 ? value << bits : value >> -bits;
}

// The fraction of a turn that `radians` make, in units of 2^-64. Whole turns overflow away, so a
// multiple of it is right at any position without f64.
FUNCTION u64 turns_of(float radians) {
  const u32 bits = bits_of(radians);
  const u64 mantissa = (bits & 0x7FFFFF) | 0x800000;
  const int exponent = (int)(bits >> 23 & 255) - 150;
  const u64 turns = shifted(mantissa * 0x28BE60DBU, exponent + 32) +  // 2^64 / (2 pi), in halves
                    shifted(mantissa * 0x9391054AU, exponent);
  return radians < 0 ? 0 - turns : turns;
}

RECORD(Rotation) { float cosine, sine; };

// Taylor's series, within an eighth of a turn of the nearest axis.
FUNCTION Rotation rotation_of(u64 turns) {
  const u32 phase = (u32)(turns >> 32);
  const u32 axis = (phase + 0x20000000U) >> 30;
  const float x = (float)(int)(phase - (axis << 30)) * 1.4629180792671596e-9F;
  const float z = x * x;
  const float sine =
      fma(x * z, fma(z, fma(z, fma(z, 1.0F / 362880, -1.0F / 5040), 1.0F / 120), -1.0F / 6), x);
  const float cosine = fma(
      z,
      fma(z, fma(z, fma(z, fma(z, -1.0F / 3628800, 1.0F / 40320), -1.0F / 720), 1.0F / 24), -0.5F),
      1.0F);
  const float sign = axis >= 2 ? -1 : 1;
  const Rotation rotation = {sign * (axis % 2 == 0 ? cosine : -sine),
                             sign * (axis % 2 == 0 ? sine : cosine)};
  return rotation;
}

// Slots: x, frequencies, y. A thread has pairs of one head, and a thread block as many heads as
// fit.
FUNCTION void turn_pairs(const Group* g, const TokenArguments* a) {
  const u32 pairs = blocks_of(a->of[0].cols, 2);
  const u32 lanes = min(pairs, (u32)kThreads);
  const u32 index = GROUP * (kThreads / lanes) + THREAD / lanes;
  if (THREAD / lanes == kThreads / lanes || index >= a->rows) {
    await_inputs();
    return;
  }
  const Row x = ROW(0, index);
  const Row y = ROW(2, index);
  const u32 position = a->offset + index / a->heads % a->tokens;
  for (u32 pair = THREAD % lanes; pair < pairs; pair += lanes) {
    if (2 * pair >= a->turned) {
      await_inputs();
      for (u32 col = 2 * pair; col < min(2 * pair + 2, x.cols); ++col)
        store_value(y, col, load_value(x, col));
      continue;
    }
    const u32 first = a->neighbours ? 2 * pair : pair;
    const u32 second = first + (a->neighbours ? 1 : a->turned / 2);
    const Rotation by = rotation_of(position * turns_of(load_value(ROW(1, 0), pair)));
    await_inputs();
    const float u = load_value(x, first);
    const float v = load_value(x, second);
    store_value(y, first, fma(u, by.cosine, -v * by.sine));
    store_value(y, second, fma(v, by.cosine, u * by.sine));
  }
}
EAGER_KERNEL(rope, TokenArguments, kThreads, 2, 1, turn_pairs(g, a))

// A thread stores a quad of floats, or a run of q8_0.
FUNCTION u32 piece_values(u32 type) { return type == kAsCodes ? kRun : 4; }

FUNCTION void store_piece(Row from, GLOBAL u8* stored, u32 type, u32 piece) {
  const u32 first = piece * piece_values(type);
  if (type != kAsCodes) {
    const Row to = {stored, type, from.cols};
    store_quad(to, first, load_quad(from, first, 0));
    return;
  }
  Quad quads[kRun / 4];
  load_quads(from, first, 4, kRun / 4, 0, quads);
  float largest = 0;
  UNROLL for (u32 i = 0; i < kRun; ++i) largest = fmax(largest, fabs(quads[i / 4].at[i % 4]));
  const float step = largest / 127;
  ((GLOBAL u16*)(stored + from.cols))[piece] = to_f16(step);
  UNROLL for (u32 i = 0; i < kRun; ++i) stored[first + i] =
      (u8)(step > 0 ? 128 + (int)round(quads[i / 4].at[i % 4] / step) : 128);
}

// Slots: new keys, new values, keys, values. A thread block has one token's keys, or its values.
FUNCTION void store_token(const Group* g, const TokenArguments* a) {
  const u32 token = GROUP / 2;
  const bool has_keys = GROUP % 2 == 0;
  const Layout given = has_keys ? a->of[0] : a->of[1];
  const Layout cache = has_keys ? a->of[2] : a->of[3];
  const u32 pieces = blocks_of(given.cols, piece_values(cache.type));
  if (THREAD >= a->heads * pieces) await_inputs();
  for (u32 item = THREAD; item < a->heads * pieces; item += kThreads) {
    const u32 slab = token / a->tokens * a->heads + item / pieces;
    const Row from =
        row_in(has_keys ? g->slot[0] : g->slot[1], given, token * a->heads + item / pieces);
    GLOBAL u8* stored =
        cache_row(has_keys ? g->slot[2] : g->slot[3], cache, slab, a->offset + token % a->tokens);
    await_inputs();
    store_piece(from, stored, cache.type, item % pieces);
  }
}
EAGER_KERNEL(kv_store, TokenArguments, kThreads, 2, 1, store_token(g, a))
