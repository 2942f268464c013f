// Rows of weights and of the KV cache. Each begins at a multiple of 16 bytes, and is padded with
// zeros to the next.

// value = level * step + minimum, with a step for each half of a run.
RECORD(Grid) {
  float step[2];
  float minimum;
};

FUNCTION u32 load_scales(Packing p, GLOBAL const u8* row, u32 block) {
  GLOBAL const u8* scales = row + p.scales_at;
  if (p.scale_bytes == 4) return ((GLOBAL const u32*)scales)[block];
  return p.scale_bytes == 2 ? ((GLOBAL const u16*)scales)[block] : scales[block];
}

FUNCTION u32 load_sub_scales(Packing p, GLOBAL const u8* row, u32 run) {
  return p.sub_values > 0 ? ((GLOBAL const u16*)(row + p.subs_at))[run] : 0;
}

// 2^(exponent - 128). The two smallest are subnormal.
FUNCTION float power_of_two(u32 exponent) {
  return from_bits(exponent < 2 ? 0x00200000U << exponent : (exponent - 1) << 23);
}

FUNCTION Grid grid_of(Packing p, u32 scales, u32 sub_scales) {
  const float scale =
      p.scale_type == kAsPowerOfTwo ? power_of_two(scales) : widened(p.scale_type, scales);
  const float first = (signed char)sub_scales;
  const float second = (signed char)(sub_scales >> 8);
  Grid grid = {{scale, scale}, p.scale_bytes == 4 ? widened(p.scale_type, scales >> 16) : 0};
  if (p.sub_values > 0) {
    grid.step[0] *= first;
    grid.step[1] *= p.sub_values == 16 ? second : first;
  }
  if (p.sub_values == 32) grid.minimum *= -second;
  return grid;
}

// code - zero_point. Placing the code in the mantissa of 2^23 is quicker than converting it.
FUNCTION float level_of(u32 code, u32 zero_point) {
  return from_bits(0x4B000000U | code) - from_bits(0x4B000000U | zero_point);
}

// A plane has `bits` words for each run. This is the one that holds a quad, counted from the start
// of a run or of the row.
FUNCTION u32 word_of_quad(u32 bits, u32 quad) { return quad * bits / 8; }

// That quad's bits, from that word, each in its own byte.
FUNCTION u32 bytes_of_quad(u32 bits, u32 word, u32 quad) {
  return word >> quad * bits % 8 & ((1U << bits) - 1) * 0x01010101U;
}

// Twice fp4's values, plus 12, for four codes. The magnitudes are 0, 1, 2, 3, 4, 6, 8 and 12.
FUNCTION u32 fp4_levels(u32 codes) {
  const u32 above_four = codes & (codes >> 2 & 0x01010101U) * 3;
  const u32 magnitudes =
      (codes & 0x07070707U) + above_four + (above_four & above_four << 1 & 0x02020202U);
  return 0x0C0C0C0CU + magnitudes - 2 * (magnitudes & (codes >> 3 & 0x01010101U) * 15);
}

// A quad's levels as unsigned bytes, from its word of each plane.
FUNCTION u32 levels_of(Packing p, u32 low, u32 high, u32 quad) {
  const u32 codes = bytes_of_quad(p.low_bits, low, quad) | bytes_of_quad(p.high_bits, high, quad)
                                                               << p.low_bits;
  return p.scale_type == kAsPowerOfTwo ? fp4_levels(codes) : codes;
}

FUNCTION Quad dequantized(Packing p, u32 levels, float step, float minimum) {
  Quad quad;
  UNROLL for (u32 i = 0; i < 4; ++i) quad.at[i] =
      fma(level_of(levels >> 8 * i & 255, p.zero_point), step, minimum);
  return quad;
}

FUNCTION u32 load_plane_word(GLOBAL const u8* plane, u32 bits, u32 quad) {
  return bits > 0 ? ((GLOBAL const u32*)plane)[word_of_quad(bits, quad)] : 0;
}

// Columns `col` to `col` + 3 of a row in any storage. `col` is a multiple of 4, and within the row.
FUNCTION Quad matrix_quad(u32 type, Packing p, GLOBAL const u8* row, u32 col) {
  if (type != kAsCodes) return aligned_quad(type, row, col);
  const u32 run = col / kRun;
  const Grid grid =
      grid_of(p, load_scales(p, row, run >> p.block_shift), load_sub_scales(p, row, run));
  const u32 levels = levels_of(p, load_plane_word(row, p.low_bits, col / 4),
                               load_plane_word(row + p.high_at, p.high_bits, col / 4), col / 4);
  return dequantized(p, levels, col % kRun < 16 ? grid.step[0] : grid.step[1], grid.minimum);
}

// A run as it is stored.
RECORD(StoredRun) {
  Words low[2];
  u32 high[2];
  u32 scales, sub_scales;
};

// Run `run` + 32 * `turn`. The two are kept apart so that a constant turn becomes part of the load
// instruction. A run that is absent has only zeros.
FUNCTION StoredRun load_run(Packing p, GLOBAL const u8* row, u32 run, u32 turn, bool is_present) {
  StoredRun stored = {{no_words(), no_words()}, {0, 0}, 0, 0};
  GLOBAL const u8* low = row + run * 4 * p.low_bits + turn * 128 * p.low_bits;
  GLOBAL const u8* high = row + (p.high_at + run * 4 * p.high_bits) + turn * 128 * p.high_bits;
  UNROLL for (u32 i = 0; i < 2; ++i) {
    if (is_present && 4 * i < p.low_bits) stored.low[i] = stream_words(low + 16 * i);
  }
  if (is_present && p.high_bits == 1) stored.high[0] = *(GLOBAL const u32*)high;
  if (is_present && p.high_bits == 2) {
    const uint2 both = *(GLOBAL const uint2*)high;
    stored.high[0] = both.x;
    stored.high[1] = both.y;
  }
  if (is_present) {
    stored.scales =
        load_scales(p, row + (32 * turn >> p.block_shift) * p.scale_bytes, run >> p.block_shift);
    stored.sub_scales = load_sub_scales(p, row + 32 * turn * 2, run);
  }
  return stored;
}

// `quad` is a constant, so that the run stays in registers.
FUNCTION u32 levels_in(Packing p, const StoredRun* run, u32 quad) {
  const u32 low = p.low_bits == 8 ? run->low[quad / 4].at[quad % 4] : run->low[0].at[quad / 2];
  return levels_of(p, low, p.high_bits == 2 ? run->high[quad / 4] : run->high[0], quad);
}

// The common formats have kernels of their own, in which the packing is made of constants.
enum WeightFormat { kAnyCodes, kQ4_0, kQ8_0, kQ4_K, kQ5_K, kQ6_K, kMxfp4 };

FUNCTION Packing packing_of(u32 format, Packing p) {
  if (format == kAnyCodes) return p;
  const bool has_minimum = format == kQ4_K || format == kQ5_K;
  p.low_bits = format == kQ8_0 ? 8 : 4;
  p.high_bits = format == kQ6_K ? 2 : format == kQ5_K ? 1 : 0;
  p.zero_point = has_minimum ? 0 : format == kMxfp4 ? 12 : 1U << (p.low_bits + p.high_bits - 1);
  p.sub_values = has_minimum ? 32 : format == kQ6_K ? 16 : 0;
  p.block_shift = p.sub_values > 0 ? 3 : 0;
  p.scale_type = format == kMxfp4 ? kAsPowerOfTwo : kAsF16;
  p.scale_bytes = has_minimum ? 4 : format == kMxfp4 ? 1 : 2;
  return p;
}

// Of a matmul's weights. Past the last row, it is the last.
FUNCTION GLOBAL const u8* weight_row(const Group* g, const MatmulArguments* a, u32 slab, u32 col) {
  return g->slot[1] + ((u64)slab * a->n + min(col, a->n - 1)) * a->of[1].stride;
}

FUNCTION GLOBAL u8* cache_row(GLOBAL u8* cache, Layout layout, u32 slab, u32 position) {
  const u32 slot = position < layout.slots ? position : position % layout.slots;  // seldom divides
  return cache + ((u64)slab * layout.slots + slot) * layout.stride;
}
