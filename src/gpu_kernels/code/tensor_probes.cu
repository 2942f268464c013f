// Tensor-core loops, on the random words of slot 0. A warp does `rounds` times kProbeChains
// matmuls of 16 x 8 outputs. A card that lacks an instruction is never given its probe.
//
// From sm_90 to sm_100, ptxas turns an fp8 matmul into f16 ones that start from zero, and computes
// equal ones only once. So every chain has weights of its own, and every round other activations.

#define FOUR_SUMS(constraint, sums) \
  constraint(sums[0]), constraint(sums[1]), constraint(sums[2]), constraint(sums[3])

#define TENSOR_PROBE(name, Sum, constraint, instruction, sum_list)                                 \
  FUNCTION void chain_##name(const Group* g, const ProbeArguments* a) {                            \
    const u32* words = (const u32*)g->slot[0] + THREAD;                                            \
    u32 x[4], w[kProbeChains][2];                                                                  \
    UNROLL for (u32 i = 0; i < 4; ++i) x[i] = words[i * kThreads];                                 \
    UNROLL for (u32 i = 0; i < 2 * kProbeChains; ++i) w[i / 2][i % 2] = words[(4 + i) * kThreads]; \
    Sum sums[kProbeChains][4] = {};                                                                \
    ROLLED for (u32 round = 0; round < a->rounds; ++round) {                                       \
      UNROLL for (u32 i = 0; i < 4; ++i) x[i] ^= round % 8;                                        \
      UNROLL for (u32 i = 0; i < kProbeChains; ++i) {                                              \
        asm volatile("mma.sync.aligned." instruction " " sum_list                                  \
                     ", {%4,%5,%6,%7}, {%8,%9}, " sum_list ";"                                     \
                     : FOUR_SUMS(constraint, sums[i])                                              \
                     : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"(w[i][0]), "r"(w[i][1]));    \
      }                                                                                            \
    }                                                                                              \
    Sum all = 0;                                                                                   \
    UNROLL for (u32 i = 0; i < 4 * kProbeChains; ++i) all += sums[i / 4][i % 4];                   \
    if (all == (Sum)a->seed) *(u32*)g->slot[1] = 1;                                                \
  }                                                                                                \
  KERNEL(probe_mma_##name, ProbeArguments, kThreads, 1, chain_##name(g, a))

#if __CUDA_ARCH__ >= 800
TENSOR_PROBE(f16, float, "+f", "m16n8k16.row.col.f32.f16.f16.f32", "{%0,%1,%2,%3}")
// GeForce cards are twice as fast when the sums are f16 too.
TENSOR_PROBE(f16_sums, u32, "+r", "m16n8k16.row.col.f16.f16.f16.f16", "{%0,%1}")
TENSOR_PROBE(bf16, float, "+f", "m16n8k16.row.col.f32.bf16.bf16.f32", "{%0,%1,%2,%3}")
TENSOR_PROBE(tf32, float, "+f", "m16n8k8.row.col.f32.tf32.tf32.f32", "{%0,%1,%2,%3}")
TENSOR_PROBE(int8, int, "+r", "m16n8k32.row.col.s32.s8.s8.s32", "{%0,%1,%2,%3}")
#endif
#if __CUDA_ARCH__ >= 890
TENSOR_PROBE(fp8, float, "+f", "m16n8k32.row.col.f32.e4m3.e4m3.f32", "{%0,%1,%2,%3}")
#endif
