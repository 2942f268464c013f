// The loops that measure the roofs. Slot 0 is the probes' memory, and slot 1 takes a result that
// the compiler cannot rule out.

FUNCTION u32 scrambled(u32 x) {
  x = (x ^ x >> 16) * 0x85EBCA6BU;
  x = (x ^ x >> 13) * 0xC2B2AE35U;
  return x ^ x >> 16;
}

// `seed` masks random words. One that clears the top of each byte's exponent leaves numbers in
// every float type.
FUNCTION void fill_words(const Group* g, const ProbeArguments* a) {
  for (u32 i = 0; i < a->rounds; ++i) {
    const u64 index = ((u64)GROUP * a->rounds + i) * kThreads + THREAD;
    ((GLOBAL u32*)g->slot[0])[index] = scrambled((u32)index * 0x9E3779B9U + 1) & a->seed;
  }
}
KERNEL(probe_fill, ProbeArguments, kThreads, 1, fill_words(g, a))

KERNEL(probe_launch, ProbeArguments, kThreads, 1, (void)g; (void)a)

// The L2 roof must not count what L1 holds.
#ifdef __CUDACC__
#define READ(vector) __ldcg(vector)
#else
#define READ(vector) (*(vector))
#endif

// A thread block has kProbeLoads * kThreads vectors. Reads and updates have them in one stretch,
// copies in two halves, and streams far apart.
#define OWN_VECTORS(Vector) \
  ((GLOBAL Vector*)g->slot[0] + (u64)(GROUP % a->groups) * kProbeLoads * kThreads + THREAD)
#define MEMORY_PROBES(name, Vector, merge, fold)                                                  \
  FUNCTION void read_##name(const Group* g, const ProbeArguments* a) {                            \
    GLOBAL const Vector* own = OWN_VECTORS(Vector);                                               \
    Vector all = READ(own);                                                                       \
    UNROLL for (u32 i = 1; i < kProbeLoads; ++i) all = merge(all, READ(own + i * kThreads));      \
    if (fold(all) == a->seed) *(GLOBAL u32*)g->slot[1] = 1;                                       \
  }                                                                                               \
  FUNCTION void move_##name(const Group* g, const ProbeArguments* a, u32 count, u32 to) {         \
    GLOBAL Vector* own = OWN_VECTORS(Vector);                                                     \
    Vector held[kProbeLoads];                                                                     \
    UNROLL for (u32 i = 0; i < count; ++i) held[i] = own[i * kThreads];                           \
    UNROLL for (u32 i = 0; i < count; ++i) own[(to + count - 1 - i) * kThreads] = held[i];        \
  }                                                                                               \
  FUNCTION void stream_##name(const Group* g, const ProbeArguments* a) {                          \
    GLOBAL const Vector* own = (GLOBAL const Vector*)g->slot[0] + (u64)GROUP * kThreads + THREAD; \
    Vector all = own[0];                                                                          \
    UNROLL for (u32 i = 1; i < kProbeLoads; ++i) all =                                            \
        merge(all, own[(u64)i * a->groups * kThreads]);                                           \
    if (fold(all) == a->seed) *(GLOBAL u32*)g->slot[1] = 1;                                       \
  }                                                                                               \
  KERNEL(probe_stream_##name, ProbeArguments, kThreads, 1, stream_##name(g, a))                   \
  KERNEL(probe_read_##name, ProbeArguments, kThreads, 1, read_##name(g, a))                       \
  KERNEL(probe_copy_##name, ProbeArguments, kThreads, 1,                                          \
         move_##name(g, a, kProbeLoads / 2, kProbeLoads / 2))                                     \
  KERNEL(probe_update_##name, ProbeArguments, kThreads, 1, move_##name(g, a, kProbeLoads, 0))

FUNCTION uint4 merged(uint4 x, uint4 y) {
  const uint4 both = {x.x ^ y.x, x.y ^ y.y, x.z ^ y.z, x.w ^ y.w};
  return both;
}
FUNCTION u32 folded(uint4 x) { return x.x ^ x.y ^ x.z ^ x.w; }
MEMORY_PROBES(16, uint4, merged, folded)

// A thread does `rounds` times kProbeSteps multiply-adds on each of kProbeChains values.
#define FMA_PROBE(name, Value, make, multiply_add, fold)                                     \
  FUNCTION void chain_##name(const Group* g, const ProbeArguments* a) {                      \
    const Value factor = make(a->factor);                                                    \
    const Value addend = make(a->factor * (float)(1 + LANE));                                \
    Value chains[kProbeChains];                                                              \
    UNROLL for (u32 i = 0; i < kProbeChains; ++i) chains[i] = make((float)(THREAD + i));     \
    ROLLED for (u32 round = 0; round < a->rounds; ++round) {                                 \
      UNROLL for (u32 i = 0; i < kProbeSteps * kProbeChains; ++i) chains[i % kProbeChains] = \
          multiply_add(chains[i % kProbeChains], factor, addend);                            \
    }                                                                                        \
    UNROLL for (u32 i = 1; i < kProbeChains; ++i) chains[0] =                                \
        multiply_add(chains[0], factor, chains[i]);                                          \
    if (fold(chains[0]) == -a->factor) *(GLOBAL u32*)g->slot[1] = 1;                         \
  }                                                                                          \
  KERNEL(probe_##name, ProbeArguments, kThreads, 1, chain_##name(g, a))

#ifdef __OPENCL_VERSION__

// A processor needs vectors as wide as its own, whose lanes differ.
#define MERGED(x, y) ((x) ^ (y))
FUNCTION u32 folded_wide(uint16 x) { return folded(x.lo.lo ^ x.lo.hi ^ x.hi.lo ^ x.hi.hi); }
MEMORY_PROBES(64, uint16, MERGED, folded_wide)

#pragma OPENCL FP_CONTRACT ON
#define MULTIPLY_ADD(x, y, z) ((x) * (y) + (z))
#define SUM2(v) ((v).x + (v).y)
#define SUM8(v) SUM2((v).lo.lo + (v).lo.hi + (v).hi.lo + (v).hi.hi)
#define SUM16(v) SUM8((v).lo + (v).hi)
#define RAMP8(x) ((x) * (float8)(1, .9F, .8F, .7F, .6F, .5F, .4F, .3F))
#define RAMP16(x) ((float16)(RAMP8(x), RAMP8((x)*.99F)))
FMA_PROBE(f32_x1, float, (float), MULTIPLY_ADD, (float))
FMA_PROBE(f32_x8, float8, RAMP8, MULTIPLY_ADD, SUM8)
FMA_PROBE(f32_x16, float16, RAMP16, MULTIPLY_ADD, SUM16)

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define DOUBLE4(x) convert_double4(RAMP8(x).lo)
#define DOUBLE8(x) convert_double8(RAMP8(x))
#define SUM4(v) SUM2((v).lo + (v).hi)
FMA_PROBE(f64_x1, double, (double), MULTIPLY_ADD, (double))
FMA_PROBE(f64_x4, double4, DOUBLE4, MULTIPLY_ADD, SUM4)
FMA_PROBE(f64_x8, double8, DOUBLE8, MULTIPLY_ADD, SUM8)
#endif

#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define HALF2(x) convert_half2(RAMP8(x).lo.lo)
FMA_PROBE(f16_x2, half2, HALF2, MULTIPLY_ADD, SUM2)
#endif

#else

FMA_PROBE(f32_x1, float, (float), fma, (float))
FMA_PROBE(f64_x1, double, (double), fma, (double))

#ifdef __CUDACC__
FUNCTION u32 two_halves(float value) { return to_f16(value) | (u32)to_f16(0.9F * value) << 16; }
FUNCTION float sum_of_halves(u32 both) { return from_f16((u16)both) + from_f16((u16)(both >> 16)); }
FUNCTION u32 fma_halves(u32 x, u32 y, u32 z) {
  asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(x) : "r"(y), "r"(z));
  return x;
}
FMA_PROBE(f16_x2, u32, two_halves, fma_halves, sum_of_halves)
#endif

#endif
