// Matmuls of a few dozen rows, and gathers with many routes for each expert, on tensor cores.
// Quantized weights are dequantized to bf16 in registers. A thread block has a tile of kMmaSide
// activation rows, and each warp as many weight rows; `partitions` warps divide the depth of the
// same rows.
//
// A sum may take its columns in any order. So the four lanes of a weight row each take four pieces
// of 8 columns, as they are stored, and a first kernel arranges the activations to match.

#if __CUDA_ARCH__ >= 800 || !defined(__CUDACC__)

// Of a lane's piece, within kMmaDepth columns. With quantized weights a lane has a whole run.
FUNCTION u32 piece_col(u32 weight_type, u32 piece) {
  return weight_type == kAsCodes ? LANE % 4 * kRun + 8 * piece : piece * kRun + LANE % 4 * 8;
}

FUNCTION u32 operand_type(u32 weight_type) { return weight_type == kAsF16 ? kAsF16 : kAsBf16; }

// The row of the result that row r of a tile has, or kNoRoute. A gather's table is in slot 6.
FUNCTION u32 row_of_tile(const Group* g, const MatmulArguments* a, u32 tile, u32 r) {
  if (a->routes_per_x > 0) return ((const u32*)g->slot[6])[tile * kMmaSide + r];
  const u32 tiles = blocks_of(a->m, kMmaSide);
  const u32 row = tile % tiles * kMmaSide + r;
  return row < a->m ? tile / tiles * a->m + row : kNoRoute;
}

// Slot 5 is [tile][chunk of kMmaDepth][part][8 rows][piece][lane], 16 bytes each.
constexpr u32 kArrangedBytes = 2 * kMmaSide * kMmaDepth;
FUNCTION u8* arranged_chunk(const Group* g, const MatmulArguments* a, u32 tile, u32 chunk) {
  return g->slot[5] + ((u64)tile * blocks_of(a->k, kMmaDepth) + chunk) * a->parts * kArrangedBytes;
}

// A thread has one piece, and a thread block half a chunk.
FUNCTION void arrange_piece(const Group* g, const MatmulArguments* a) {
  const u32 chunks = blocks_of(a->k, kMmaDepth);
  const u32 tile = GROUP / 2 / chunks;
  const u32 chunk = GROUP / 2 % chunks;
  const u32 index = GROUP % 2 * kThreads + THREAD;
  const u32 row = row_of_tile(g, a, tile, index / 128 * 8 + LANE / 4);
  Quad quads[2] = {};
  if (row != kNoRoute)
    load_quads(ROW(0, row / max(a->routes_per_x, 1U)),
               chunk * kMmaDepth + piece_col(a->of[1].type, WARP % 4), 4, 2, 0, quads);
  for (u32 part = 0; part < a->parts; ++part) {
    Words words;
    UNROLL for (u32 i = 0; i < 4; ++i) words.at[i] =
        take_part(operand_type(a->of[1].type), quads[i / 2].at + i % 2 * 2);
    *(uint4*)(arranged_chunk(g, a, tile, chunk) + part * kArrangedBytes + 16 * index) =
        vector_of(words);
  }
}
KERNEL(arrange_activations, MatmulArguments, kThreads, 1, arrange_piece(g, a))

// A lane's 32 columns of one weight row.
template <u32 kType, u32 kFormat>
struct LaneWeights {
  Words pieces[4];

  __device__ __forceinline__ void load(const MatmulArguments* a, const u8* row, bool has_row,
                                       u32 chunk) {
    UNROLL for (u32 i = 0; i < 4; ++i) {
      const u32 col = chunk * kMmaDepth + piece_col(kType, i);
      pieces[i] = has_row && col < a->k ? stream_words(row + 2 * col) : no_words();
    }
  }
  __device__ __forceinline__ Words piece(const MatmulArguments*, u32 index) const {
    return pieces[index];
  }
};

template <u32 kFormat>
struct LaneWeights<kAsCodes, kFormat> {
  StoredRun stored;

  __device__ __forceinline__ void load(const MatmulArguments* a, const u8* row, bool has_row,
                                       u32 chunk) {
    const u32 run = 4 * chunk + LANE % 4;
    stored = load_run(packing_of(kFormat, a->packing), row, run, 0, has_row && run < a->k / kRun);
  }
  __device__ __forceinline__ Words piece(const MatmulArguments* a, u32 index) const {
    const Packing p = packing_of(kFormat, a->packing);
    const Grid grid = grid_of(p, stored.scales, stored.sub_scales);
    Words words;
    UNROLL for (u32 i = 0; i < 2; ++i) {
      const Quad quad =
          dequantized(p, levels_in(p, &stored, 2 * index + i), grid.step[index / 2], grid.minimum);
      words.at[2 * i] = narrowed_pair(kAsBf16, quad.at[0], quad.at[1]);
      words.at[2 * i + 1] = narrowed_pair(kAsBf16, quad.at[2], quad.at[3]);
    }
    return words;
  }
};

// Joins the warps' sums in shared memory, [warp][activation row][weight row], and stores them.
FUNCTION void store_tile(const Group* g, const MatmulArguments* a, u32 tile, u32 slab,
                         u32 first_col, const float (&sums)[2][4][4]) {
  constexpr u32 kPitch = kMmaSide + 4;
  UNROLL for (u32 i = 0; i < 32; ++i) {
    const u32 r = i / 4 % 4 * 8 + LANE % 4 * 2 + i % 2;
    g->fixed[(WARP * kMmaSide + r) * kPitch + i / 16 * 16 + i / 2 % 2 * 8 + LANE / 4] =
        sums[i / 16][i / 4 % 4][i % 4];
  }
  SYNC();
  for (u32 r = THREAD / 8; r < kMmaSide; r += kMmaThreads / 8) {
    const u32 row = row_of_tile(g, a, tile, r);
    if (row == kNoRoute) return;
    const Row y = ROW(2, row);
    for (u32 warp = 0, col = first_col + THREAD % 8 * 4; warp < kMmaThreads / 32 && col < a->n;
         col += kMmaSide) {
      Quad total = IS_GIVEN(3) ? load_quad(ROW(3, slab), col, 0) : quad_of(0);
      for (const u32 end = warp + a->partitions; warp < end; ++warp)
        total = add_multiple(
            1, shared_quad(g->fixed + (warp * kMmaSide + r) * kPitch + THREAD % 8 * 4), total);
      store_quad(y, col, total);
    }
  }
}

template <u32 kType, u32 kFormat>
FUNCTION void multiply_on_tensor_cores(const Group* g, const MatmulArguments* a) {
  const u32 tile = GROUP % a->tasks;
  const u32 first_col = GROUP / a->tasks * (kMmaThreads / 32 / a->partitions) * kMmaSide;
  const u32 own_col = first_col + WARP / a->partitions * kMmaSide;
  const u32 first_row = row_of_tile(g, a, tile, 0);
  if (first_row == kNoRoute) return;
  const u32 slab = a->routes_per_x > 0 ? ((const u32*)g->slot[4])[first_row] : first_row / a->m;
  const u32 col = own_col + LANE / 4;  // and every eighth after it
  const u8* row = weight_row(g, a, slab, col);
  const u64 row_step = 8 * a->of[1].stride;
  const u32 chunk_bytes =
      kMmaDepth / 8 * (kType == kAsCodes ? packing_of(kFormat, a->packing).low_bits : 16);
  const u32 chunks = own_col < a->n ? blocks_of(a->k, kMmaDepth) : 0;

  float sums[2][4][4] = {};  // [16 weight rows][8 activation rows]
  ROLLED for (u32 chunk = WARP % a->partitions; chunk < chunks; chunk += a->partitions) {
    LaneWeights<kType, kFormat> weights[4];
    UNROLL for (u32 i = 0; i < 4; ++i) weights[i].load(a, row + i * row_step, col + 8 * i < a->n,
                                                       chunk);
    // Each lane asks the L2 cache for one row's next chunk, while the warp works on this one.
    if (const u32 next = chunk + a->partitions;
        next < a->k / kMmaDepth && col + LANE % 4 * 8 < a->n) {
      for (u32 at = 0; at < chunk_bytes; at += 128)
        prefetch_line(row + LANE % 4 * row_step + next * chunk_bytes + at);
    }
    ROLLED for (u32 part = 0; part < (kType == kAsBf16 ? a->parts : 1); ++part) {
      const u8* x = arranged_chunk(g, a, tile, chunk) + part * kArrangedBytes + 16 * LANE;
      UNROLL for (u32 piece = 0; piece < 4; ++piece) {
        Words w[4];
        UNROLL for (u32 i = 0; i < 4; ++i) w[i] = weights[i].piece(a, piece);
        UNROLL for (u32 j = 0; j < 4; ++j) {
          const Words b = load_words(x + (4 * j + piece) * 32 * 16);
          UNROLL for (u32 i = 0; i < 4; ++i) {
            const u32 upper = i % 2 * 2, word = i / 2 * 2;
            const Words fragment = {{w[upper].at[word], w[upper + 1].at[word],
                                     w[upper].at[word + 1], w[upper + 1].at[word + 1]}};
            mma(operand_type(kType), sums[i % 2][j], fragment, b.at[word], b.at[word + 1]);
          }
        }
      }
    }
  }
  store_tile(g, a, tile, slab, first_col, sums);
}

#define MMA_MATMUL(name, type, format)                                       \
  KERNEL(matmul_mma_##name, MatmulArguments, kMmaThreads, MMA_MATMUL_FLOATS, \
         (multiply_on_tensor_cores<type, format>(g, a)))
MMA_MATMUL(f16, kAsF16, kAnyCodes)
MMA_MATMUL(bf16, kAsBf16, kAnyCodes)
MMA_MATMUL(q4_0, kAsCodes, kQ4_0)
MMA_MATMUL(q8_0, kAsCodes, kQ8_0)
MMA_MATMUL(q4_K, kAsCodes, kQ4_K)
MMA_MATMUL(q5_K, kAsCodes, kQ5_K)
MMA_MATMUL(q6_K, kAsCodes, kQ6_K)
MMA_MATMUL(mxfp4, kAsCodes, kMxfp4)
MMA_MATMUL(codes, kAsCodes, kAnyCodes)

#endif
