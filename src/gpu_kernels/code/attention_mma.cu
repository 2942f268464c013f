// Attention over an f16 or bf16 cache, on tensor cores. A warp has 16 query rows. In decode the
// four warps share those rows and divide each tile's tokens; in prefill each has rows of its own.
//
// Queries and softmax weights go in as sums of 16-bit parts, so results are as accurate as those of
// the f32 kernels. Heads narrower than kDims are padded with zeros.

#if __CUDA_ARCH__ >= 800 || !defined(__CUDACC__)

template <u32 kType, u32 kDims, u32 kRows>
struct MmaAttention {
  static constexpr u32 kTile = MMA_TILE_TOKENS(kDims, kRows);
  static constexpr u32 kBuffers = MMA_BUFFERS(kDims, kRows);
  static constexpr u32 kParts = PARTS_OF_F32(kType);
  static constexpr u32 kRowBytes = 2 * kDims;
  static constexpr u32 kSharers = 4 * kMmaRows / kRows;  // warps that have the same rows
  static constexpr u32 kTokens = kTile / kSharers;       // of a warp, in a tile
  static constexpr bool kMerges = kSharers > 1;          // only decode has partitions
  // Where threads load queries or store results, each has quads of one row.
  static constexpr u32 kRowThreads = kAttentionThreads / kRows;
  static constexpr u32 kQuads = kDims / 4 / kRowThreads;
  // Keeps the second f16 part of a small weight away from the subnormal numbers.
  static constexpr float kWeightScale = kType == kAsF16 ? 32768 : 1;

  // A lane's part of its warp's rows g and g + 8. Its totals are of its own tokens alone.
  struct State {
    float largest[2], total[2];
    float sums[kDims / 8][4];
  };

  // Dynamic memory: the ring of tiles, then the queries as [part][row]. A row's 16-byte pieces are
  // permuted, so that the eight rows of a matrix lie in different banks.
  FUNCTION u8* piece_in(u8* rows, u32 row, u32 piece) {
    return rows + row * kRowBytes + 16 * (piece ^ row % 8);
  }
  FUNCTION u8* buffer(const Group* g, u32 turn) {
    return g->dynamic + turn % kBuffers * kTile * kRowBytes;
  }
  FUNCTION u8* queries(const Group* g) { return g->dynamic + kBuffers * kTile * kRowBytes; }
  FUNCTION u32 query_parts(const AttentionArguments* a) {
    return a->of[0].type == kType ? 1 : kParts;
  }

  FUNCTION float reduce_lanes(float value, u32 lanes, Reduction how) {
    UNROLL for (u32 apart = 1; apart < lanes; apart *= 2) value =
        reduced(value, __shfl_xor_sync(0xFFFFFFFFU, value, apart), how);
    return value;
  }

  // Even turns have the keys of tile `index`, and odd ones its values.
  FUNCTION const u8* tile_in_cache(const Group* g, const AttentionArguments* a, Task task,
                                   Tile tile, u32 turn) {
    return cache_row(turn % 2 == 0 ? g->slot[1] : g->slot[2], turn % 2 == 0 ? a->of[1] : a->of[2],
                     task.slab, tile.start);
  }
  FUNCTION u32 row_bytes(const AttentionArguments* a, u32 turn) {
    return (u32)(turn % 2 == 0 ? a->of[1].stride : a->of[2].stride);
  }

  // What the task does not see becomes zeros, since a stale NaN would survive its weight of 0.
  FUNCTION void fetch(const Group* g, const AttentionArguments* a, Task task, u32 index, u32 turn) {
    constexpr u32 kPieces = kRowBytes / 16;
    constexpr u32 kStep = kAttentionThreads / kPieces;  // in tokens
    const Tile tile = tile_of(a, task, index);
    const u32 stride = row_bytes(a, turn);
    const u8* from = tile_in_cache(g, a, task, tile, turn);
    const u32 piece = THREAD % kPieces;
    if (tile.begin == 0 && tile.end == kTile && stride == kRowBytes) {
      UNROLL for (u32 i = 0; i < kTile / kStep; ++i)
          copy_later(piece_in(buffer(g, turn), THREAD / kPieces + i * kStep, piece),
                     from + 16 * THREAD + i * kStep * kRowBytes);
    } else if (tile.end > 0) {
      ROLLED for (u32 token = THREAD / kPieces; token < kTile; token += kStep) {
        const bool is_seen = token >= tile.begin && token < tile.end && 16 * piece < stride;
        copy_or_clear_later(piece_in(buffer(g, turn), token, piece),
                            from + (is_seen ? token * stride + 16 * piece : 0), is_seen);
      }
    }
    close_batch();
  }

  // Leaves each row's factor from products to scores in the first fixed floats. For f16, a row is
  // scaled by the power of two that puts its largest value just below 2^15.
  FUNCTION void share_queries(const Group* g, const AttentionArguments* a,
                              const Quad (&quads)[kQuads]) {
    const u32 r = THREAD / kRowThreads;
    const u32 col = THREAD % kRowThreads * 4;
    u32 shift = 127;  // as the exponent of an f32
    if (kType == kAsF16 && query_parts(a) > 1) {
      float largest = 0;
      UNROLL for (u32 i = 0; i < 4 * kQuads; ++i) largest =
          fmax(largest, fabs(quads[i / 4].at[i % 4]));
      shift = 254 + 14 - max(bits_of(reduce_lanes(largest, kRowThreads, kLargest)) >> 23, 64U);
    }
    if (col == 0) g->fixed[r] = a->scale * from_bits((254 - shift) << 23);
    UNROLL for (u32 i = 0; i < kQuads; ++i) {
      Quad rest = times(quads[i], from_bits(shift << 23));
      const u32 own = col + 4 * kRowThreads * i;
      UNROLL for (u32 part = 0; part < kParts; ++part) {
        if (part >= query_parts(a)) break;
        const uint2 four = {take_part(kType, rest.at), take_part(kType, rest.at + 2)};
        *(uint2*)(piece_in(queries(g), part * kRows + r, own / 8) + own % 8 * 2) = four;
      }
    }
  }

  FUNCTION u32 warp_row() { return WARP / kSharers * kMmaRows; }
  FUNCTION u32 warp_token() { return WARP % kSharers * kTokens; }

  // No branch lies between the loads. A decode warp has few sums, so it keeps those of the queries'
  // smaller parts apart, and the tensor cores need not wait for each result.
  template <u32 kQueryParts>
  FUNCTION void multiply_keys(const Group* g, u8* keys, float (&scores)[kTokens / 8][4]) {
    constexpr bool kHasRest = kMerges && kQueryParts > 1;
    float rest[kTokens / 8][4] = {};
    UNROLL for (u32 step = 0; step < kDims / 16; ++step) {
      Words k[kTokens / 16];
      UNROLL for (u32 i = 0; i < kTokens / 16; ++i) k[i] = load_matrices(piece_in(
          keys, warp_token() + 16 * i + LANE / 16 * 8 + LANE % 8, 2 * step + LANE / 8 % 2));
      UNROLL for (u32 part = 0; part < kQueryParts; ++part) {
        const Words q = load_matrices(
            piece_in(queries(g), part * kRows + warp_row() + LANE % 16, 2 * step + LANE / 16));
        UNROLL for (u32 i = 0; i < kTokens / 8; ++i)
            mma(kType, kHasRest && part > 0 ? rest[i] : scores[i], q, k[i / 2].at[i % 2 * 2],
                k[i / 2].at[i % 2 * 2 + 1]);
      }
    }
    UNROLL for (u32 i = 0; kHasRest && i < kTokens / 2; ++i) scores[i / 4][i % 4] +=
        rest[i / 4][i % 4];
  }

  // Turns products into softmax weights, and rescales the state to their maximum. Every row of the
  // task sees the positions of `common`.
  FUNCTION void weigh(const Group* g, const AttentionArguments* a, Task task, u32 start,
                      Tile common, float (&scores)[kTokens / 8][4], State& state) {
    UNROLL for (u32 h = 0; h < 2; ++h) {
      if (kMerges && 8 * h >= task.rows) break;  // those rows' scores are 0, and are never stored
      const float scale = g->fixed[warp_row() + 8 * h + LANE / 4];
#define EACH_SCORE(i) UNROLL for (u32 i = 0; i < kTokens / 4; ++i)
#define SCORE(i) scores[i / 2][2 * h + i % 2]
      EACH_SCORE(i) SCORE(i) *= scale;
      if (a->softcap > 0) {
        EACH_SCORE(i) SCORE(i) = a->softcap * tanh(SCORE(i) / a->softcap);
      }
      if (start < common.begin || start + kTile > common.end) {
        const u32 row = task.first + min(warp_row() + 8 * h + LANE / 4, task.rows - 1);
        const Tile seen = {0, visible_begin(a, row), visible_end(a, row)};
        EACH_SCORE(i) {
          const u32 position = start + warp_token() + i / 2 * 8 + LANE % 4 * 2 + i % 2;
          if (position < seen.begin || position >= seen.end) SCORE(i) = -INFINITY;
        }
      }
      float largest = state.largest[h];
      EACH_SCORE(i) largest = fmax(largest, SCORE(i));
      largest = reduce_lanes(largest, 4, kLargest);
      const float kept = quick_exp(state.largest[h] - largest);
      state.largest[h] = largest;
      state.total[h] *= kept;
      EACH_SCORE(i) {
        SCORE(i) = quick_exp(SCORE(i) - largest) * kWeightScale;
        state.total[h] += SCORE(i);
      }
      UNROLL for (u32 i = 0; i < kDims / 4; ++i) state.sums[i / 2][2 * h + i % 2] *= kept;
#undef SCORE
#undef EACH_SCORE
    }
  }

  // The tensor cores truncate their sums, which over many tiles adds up to a bias. So in prefill
  // each tile's sums start from zero, and are added with rounding. The widest heads lack the
  // registers.
  FUNCTION void add_values(u8* values, float (&weights)[kTokens / 8][4], State& state) {
    constexpr bool kRounds = !kMerges && kDims < 256;
    constexpr u32 kSteps = kRounds ? kTokens / 16 : 1;  // of 16 tokens, that are summed together
    UNROLL for (u32 first = 0; first < kTokens / 16; first += kSteps) {
      Words parts[kSteps][kParts];
      UNROLL for (u32 step = 0; step < kSteps; ++step) {
        UNROLL for (u32 i = 0; i < 4 * kParts; ++i) parts[step][i / 4].at[i % 4] =
            take_part(kType, weights[2 * (first + step) + i % 4 / 2] + i % 2 * 2);
      }
      UNROLL for (u32 i = 0; i < kDims / 16; ++i) {
        float own[2][4] = {};
        float(*sums)[4] = kRounds ? own : state.sums + 2 * i;
        UNROLL for (u32 step = 0; step < kSteps; ++step) {
          const Words v = load_transposed(
              piece_in(values, warp_token() + 16 * (first + step) + LANE % 16, 2 * i + LANE / 16));
          UNROLL for (u32 part = 0; part < kParts; ++part) {
            mma(kType, sums[0], parts[step][part], v.at[0], v.at[1]);
            mma(kType, sums[1], parts[step][part], v.at[2], v.at[3]);
          }
        }
        UNROLL for (u32 j = 0; kRounds && j < 8; ++j) state.sums[2 * i + j / 4][j % 4] +=
            own[j / 4][j % 4];
      }
    }
  }

  // At the end, dynamic memory holds the warps' sums, [warp][row], permuted like the tiles.
  FUNCTION float* sums_in(const Group* g, u32 row, u32 col) {
    return (float*)g->dynamic + row * kDims + (col ^ row % 4 * 8);
  }

  // Joins the warps that share a row. Decode leaves its state in scratch, as attend() does.
  FUNCTION void store_state(const Group* g, const AttentionArguments* a, Task task, u32 own_row,
                            const State& state) {
    float* maximums = g->fixed + 4 * kMmaRows;
    float* totals = maximums + 4 * kMmaRows;
    UNROLL for (u32 h = 0; h < 2; ++h) {
      const u32 row = WARP * kMmaRows + 8 * h + LANE / 4;
      const float total = reduce_lanes(state.total[h], 4, kSum);
      if (warp_row() + row % kMmaRows >= task.rows) continue;
      if (LANE % 4 == 0) maximums[row] = state.largest[h], totals[row] = total;
      UNROLL for (u32 i = 0; i < kDims / 8; ++i) {
        const uint2 pair = {bits_of(state.sums[i][2 * h]), bits_of(state.sums[i][2 * h + 1])};
        *(uint2*)sums_in(g, row, 8 * i + LANE % 4 * 2) = pair;
      }
    }
    SYNC();
    const u32 r = THREAD / kRowThreads;
    if (r >= task.rows) return;
    float largest = LOWEST;
    UNROLL for (u32 i = 0; i < kSharers; ++i) largest = fmax(largest, maximums[r + i * kMmaRows]);
    float factors[kSharers];
    float total = 0;
    UNROLL for (u32 i = 0; i < kSharers; ++i) {
      factors[i] = quick_exp(maximums[r + i * kMmaRows] - largest) / kWeightScale;
      total = fma(factors[i], totals[r + i * kMmaRows], total);
    }
    if (!kMerges) own_row = row_index(a, task, r);  // prefill has no register to keep it in
    const u32 dims = a->of[2].cols;
    const u64 at = (u64)own_row * a->partitions + task.partition;
    const Row to = !kMerges ? ROW(3, own_row) : scratch_row(g->slot[7], at * dims, dims);
    const float share = !kMerges ? 1 / (total + exp(sink_of(g, a, own_row) - largest)) : 1;
    if (kMerges && THREAD % kRowThreads == 0) {
      ((float*)g->slot[5])[at] = largest;
      ((float*)g->slot[6])[at] = total;
    }
    UNROLL for (u32 quad = 0; quad < kQuads; ++quad) {
      const u32 col = 4 * (THREAD % kRowThreads + quad * kRowThreads);
      if (col >= dims) break;
      Quad sum = quad_of(0);
      UNROLL for (u32 i = 0; i < kSharers; ++i) sum =
          add_multiple(factors[i], shared_quad(sums_in(g, r + i * kMmaRows, col)), sum);
      store_quad(to, col, times(sum, share));
    }
  }

  // Returns the tile of this turn, and starts to refill the buffer of the turn before.
  FUNCTION u8* next_tile(const Group* g, const AttentionArguments* a, Task task, u32 index,
                         u32 turn) {
    await_batches_but<kBuffers - 2>();
    SYNC();
    fetch(g, a, task, index + (turn % 2 + kBuffers - 1) / 2 * (kMerges ? a->partitions : 1),
          turn + kBuffers - 1);
    return buffer(g, turn);
  }

  FUNCTION void run(const Group* g, const AttentionArguments* a) {
    const Task task = task_of(a, GROUP, kRows);
    const u32 first = first_tile(a, task);
    const Tile common = {0, visible_begin(a, task.first + task.rows - 1),
                         visible_end(a, task.first)};
    const bool has_row = THREAD / kRowThreads < task.rows;
    const u32 own_row = row_index(a, task, has_row ? THREAD / kRowThreads : 0);
    const Row query = ROW(0, own_row);
    ROLLED for (u32 turn = 0; turn + 1 < kBuffers; ++turn) {
      const Tile tile = tile_of(a, task, first + turn / 2 * a->partitions);
      const u8* from = tile_in_cache(g, a, task, tile, turn);
      for (u32 at = 128 * THREAD; at < tile.end * row_bytes(a, turn); at += 128 * kAttentionThreads)
        prefetch_line(from + at);
    }
    await_inputs();
    // The queries go first, because loads return in order.
    Quad quads[kQuads] = {};
    if (has_row) load_quads(query, THREAD % kRowThreads * 4, 4 * kRowThreads, kQuads, 0, quads);
    UNROLL for (u32 turn = 0; turn + 1 < kBuffers; ++turn)
        fetch(g, a, task, first + turn / 2 * a->partitions, turn);
    share_queries(g, a, quads);

    State state = {{LOWEST, LOWEST}, {0, 0}, {}};
    const u32 end_tile = blocks_of(task.end, kTile);
    for (u32 index = first, tiles = 0; index < end_tile;
         index += kMerges ? a->partitions : 1, ++tiles) {
      if (!kMerges || is_near_the_end(a, index, end_tile)) let_next_kernel_start();
      float scores[kTokens / 8][4] = {};
      u8* keys = next_tile(g, a, task, index, 2 * tiles);
      if (query_parts(a) == 1) {
        multiply_keys<1>(g, keys, scores);
      } else {
        multiply_keys<kParts>(g, keys, scores);
      }
      weigh(g, a, task, index * kTile, common, scores, state);
      add_values(next_tile(g, a, task, index, 2 * tiles + 1), scores, state);
    }
    SYNC();
    store_state(g, a, task, own_row, state);
  }
};

#define MMA_ATTEND(name, type, dims, rows)                                                  \
  BARE_KERNEL(attend_mma_##name##_d##dims##_x##rows, AttentionArguments, kAttentionThreads, \
              MMA_ATTENTION_RESIDENT(dims), MMA_ATTENTION_FLOATS,                           \
              (MmaAttention<type, dims, rows>::run(g, a)))
#define MMA_ATTEND_DIMS(dims)         \
  MMA_ATTEND(f16, kAsF16, dims, 16)   \
  MMA_ATTEND(f16, kAsF16, dims, 64)   \
  MMA_ATTEND(bf16, kAsBf16, dims, 16) \
  MMA_ATTEND(bf16, kAsBf16, dims, 64)
MMA_ATTEND_DIMS(64)
MMA_ATTEND_DIMS(128)
MMA_ATTEND_DIMS(256)

#endif
