// Rows of f32, f16 and bf16, four values at a time.

RECORD(Quad) { float at[4]; };

FUNCTION Quad quad_of(float value) {
  const Quad quad = {{value, value, value, value}};
  return quad;
}

FUNCTION u32 blocks_of(u32 count, u32 size) { return (count + size - 1) / size; }
FUNCTION u32 element_bytes(u32 type) { return type == kAsF32 ? 4 : type == kAsCodes ? 1 : 2; }

// A division takes some 20 dependent instructions, and most divisors are 1. PoCL 3.1 miscompiles
// the branch where barriers follow it.
FUNCTION u32 quotient(u32 count, u32 size) {
#ifdef __OPENCL_VERSION__
  return count / size;
#else
  return size > 1 ? count / size : count;
#endif
}

FUNCTION float widened(u32 type, u32 bits) {
  return type == kAsF16 ? from_f16((u16)bits) : from_bits(bits << 16);
}

FUNCTION u32 narrowed(u32 type, float value) {
  if (type == kAsF16) return to_f16(value);
  const u32 bits = bits_of(value);
  return value != value ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

// Two values in one word, the first in its low half.
FUNCTION u32 narrowed_pair(u32 type, float first, float second) {
#if __CUDA_ARCH__ >= 800
  u32 pair;
  if (type == kAsF16) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  }
  return pair;
#else
  return narrowed(type, first) | narrowed(type, second) << 16;
#endif
}

// The same, leaving in `pair` what the rounding lost.
FUNCTION u32 take_part(u32 type, float* pair) {
  const u32 part = narrowed_pair(type, pair[0], pair[1]);
  pair[0] -= widened(type, part);
  pair[1] -= widened(type, part >> 16);
  return part;
}

FUNCTION Words no_words(void) {
  const Words zeros = {{0, 0, 0, 0}};
  return zeros;
}

// Quad `index` of those in 16 bytes of floats.
FUNCTION Quad quad_in(u32 type, Words words, u32 index) {
  Quad quad;
  UNROLL for (u32 i = 0; i < 4; ++i) {
    quad.at[i] = type == kAsF32 ? from_bits(words.at[i])
                                : widened(type, words.at[index % 2 * 2 + i / 2] >> (i % 2 * 16));
  }
  return quad;
}

FUNCTION Words f32_words(Quad quad) {
  const Words words = {
      {bits_of(quad.at[0]), bits_of(quad.at[1]), bits_of(quad.at[2]), bits_of(quad.at[3])}};
  return words;
}

FUNCTION Quad shared_quad(SHARED const float* from) {
  return quad_in(kAsF32, shared_words((SHARED const u8*)from), 0);
}
FUNCTION void share_quad(SHARED float* to, Quad quad) {
  *(SHARED uint4*)to = vector_of(f32_words(quad));
}

RECORD(Row) {
  GLOBAL u8* data;
  u32 type;
  u32 cols;
};

FUNCTION Row row_in(GLOBAL u8* data, Layout layout, u32 index) {
  const u32 line = quotient(index, layout.per_line);
  const u64 element = line * layout.stride + (u64)(index - line * layout.per_line) * layout.cols;
  const Row row = {data + element * element_bytes(layout.type), layout.type, layout.cols};
  return row;
}
#define ROW(operand, index) row_in(g->slot[operand], a->of[operand], index)
#define IS_GIVEN(operand) (a->of[operand].cols > 0)

FUNCTION Row scratch_row(GLOBAL u8* region, u64 first, u32 cols) {
  const Row row = {region + 4 * first, kAsF32, cols};
  return row;
}

FUNCTION float load_value(Row row, u32 col) {
  return row.type == kAsF32 ? ((GLOBAL const float*)row.data)[col]
                            : widened(row.type, ((GLOBAL const u16*)row.data)[col]);
}

FUNCTION void store_value(Row row, u32 col, float value) {
  if (row.type == kAsF32) {
    ((GLOBAL float*)row.data)[col] = value;
  } else {
    ((GLOBAL u16*)row.data)[col] = (u16)narrowed(row.type, value);
  }
}

// `col` is a multiple of 4.
FUNCTION bool is_one_access(Row row, u32 col) {
  return col + 4 <= row.cols && ((size_t)row.data & (4 * element_bytes(row.type) - 1)) == 0;
}

FUNCTION Quad aligned_quad(u32 type, GLOBAL const u8* row, u32 col) {
  if (type == kAsF32) return quad_in(kAsF32, load_words(row + 4 * (u64)col), 0);
  return quad_in(type, pair_of(*(GLOBAL const uint2*)(row + 2 * (u64)col)), 0);
}

// Columns past the row's end are `beyond`.
FUNCTION Quad load_quad(Row row, u32 col, float beyond) {
  if (is_one_access(row, col)) return aligned_quad(row.type, row.data, col);
  Quad quad;
  UNROLL for (u32 i = 0; i < 4; ++i) quad.at[i] =
      col + i < row.cols ? load_value(row, col + i) : beyond;
  return quad;
}

// Whether each of its quads is one access.
FUNCTION bool is_aligned(Row row) { return row.cols % 4 == 0 && is_one_access(row, 0); }

// `count` quads of an aligned row, `step` columns apart. No branch lies between the loads, so they
// are all in flight together.
FUNCTION void load_aligned_quads(Row row, u32 col, u32 step, u32 count, float beyond, Quad* quads) {
  if (row.type == kAsF32) {
    UNROLL for (u32 i = 0; i < count; ++i) {
      quads[i] = quad_of(beyond);
      if (col + i * step < row.cols) quads[i] = aligned_quad(kAsF32, row.data, col + i * step);
    }
    return;
  }
  const u32 beyond_pair = narrowed(row.type, beyond) * 0x10001U;
  UNROLL for (u32 i = 0; i < count; ++i) {
    uint2 pair = {beyond_pair, beyond_pair};
    if (col + i * step < row.cols)
      pair = *(GLOBAL const uint2*)(row.data + 2 * (u64)(col + i * step));
    quads[i].at[0] = from_bits(pair.x);
    quads[i].at[1] = from_bits(pair.y);
  }
  UNROLL for (u32 i = 0; i < count; ++i) {
    const Words pair = f32_words(quads[i]);
    quads[i] = row.type == kAsF16 ? quad_in(kAsF16, pair, 0) : quad_in(kAsBf16, pair, 0);
  }
}

FUNCTION void load_quads(Row row, u32 col, u32 step, u32 count, float beyond, Quad* quads) {
  if (is_aligned(row)) {
    load_aligned_quads(row, col, step, count, beyond, quads);
  } else {
    UNROLL for (u32 i = 0; i < count; ++i) quads[i] = load_quad(row, col + i * step, beyond);
  }
}

FUNCTION void store_aligned_quad(Row row, u32 col, Quad quad) {
  if (row.type == kAsF32) {
    *(GLOBAL uint4*)(row.data + 4 * (u64)col) = vector_of(f32_words(quad));
  } else {
    const uint2 pair = {narrowed_pair(row.type, quad.at[0], quad.at[1]),
                        narrowed_pair(row.type, quad.at[2], quad.at[3])};
    *(GLOBAL uint2*)(row.data + 2 * (u64)col) = pair;
  }
}

FUNCTION void store_quad(Row row, u32 col, Quad quad) {
  if (is_one_access(row, col)) {
    store_aligned_quad(row, col, quad);
  } else {
    UNROLL for (u32 i = 0; i < 4; ++i) {
      if (col + i < row.cols) store_value(row, col + i, quad.at[i]);
    }
  }
}

// What store_quad() makes of it.
FUNCTION Quad as_stored(u32 type, Quad quad) {
  if (type == kAsF32) return quad;
  const uint2 pair = {narrowed_pair(type, quad.at[0], quad.at[1]),
                      narrowed_pair(type, quad.at[2], quad.at[3])};
  return quad_in(type, pair_of(pair), 0);
}

FUNCTION float add_products(Quad x, Quad y, float total) {
  UNROLL for (u32 i = 0; i < 4; ++i) total = fma(x.at[i], y.at[i], total);
  return total;
}

FUNCTION Quad add_multiple(float factor, Quad x, Quad total) {
  UNROLL for (u32 i = 0; i < 4; ++i) total.at[i] = fma(factor, x.at[i], total.at[i]);
  return total;
}

FUNCTION Quad times(Quad quad, float factor) {
  UNROLL for (u32 i = 0; i < 4; ++i) quad.at[i] *= factor;
  return quad;
}

// Over all `threads` of the thread block. It uses a fixed float for each warp, from the first on.
FUNCTION float group_reduce(const Group* g, u32 threads, float value, enum Reduction how) {
  warp_reduce(g, &value, 1, how);
  if (LANE == 0) g->fixed[WARP] = value;
  SYNC();
  value = g->fixed[0];
  UNROLL for (u32 warp = 1; warp < threads / 32; ++warp) value =
      reduced(value, g->fixed[warp], how);
  SYNC();
  return value;
}

// A thread block of kThreads goes through one row.
#define EACH_QUAD(col, cols) for (u32 col = 4 * THREAD; col < (cols); col += kChunk)

FUNCTION float largest_in(const Group* g, Row row, float largest) {
  EACH_QUAD(col, row.cols) {
    const Quad quad = load_quad(row, col, -INFINITY);
    UNROLL for (u32 i = 0; i < 4; ++i) largest = fmax(largest, quad.at[i]);
  }
  return group_reduce(g, kThreads, largest, kLargest);
}

FUNCTION Quad exponentials_of(Quad quad, float largest) {
  UNROLL for (u32 i = 0; i < 4; ++i) quad.at[i] = exp(quad.at[i] - largest);
  return quad;
}

FUNCTION Quad exponentials(Row row, u32 col, float largest) {
  return exponentials_of(load_quad(row, col, -INFINITY), largest);
}
