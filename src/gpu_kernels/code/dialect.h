// The macros against which a kernel is written once, for both OpenCL C 1.2 and CUDA. A program is
// this file, arguments.h and its own files, one after another: none includes another.
//
// A kernel's body is a FUNCTION of a Group and its arguments. Every thread of a thread block
// reaches each SYNC() and warp_reduce(), and only SYNC() orders memory. Nothing is fused but fma().
//
// From sm_90 on, a kernel starts while the one before it still runs (programmatic dependent
// launch). Until await_inputs() it may store nothing, and load only what no kernel writes:
// weights, gains, sinks and frequencies. A KERNEL waits at once; the body of an EAGER_KERNEL does
// so itself, and that of a BARE_KERNEL also says when the next kernel may start. `resident` thread
// blocks of it fit in a multiprocessor's registers.

#ifdef __OPENCL_VERSION__

#pragma OPENCL FP_CONTRACT OFF
typedef uchar u8;
typedef ushort u16;
typedef uint u32;
typedef ulong u64;
#define GLOBAL __global
#define SHARED __local
#define FUNCTION static inline __attribute__((always_inline))
#define THREAD ((u32)get_local_id(0))
#define GROUP ((u32)get_group_id(0))
#define SYNC() barrier(CLK_LOCAL_MEM_FENCE)

#else

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
#define GLOBAL
#define SHARED
#define FUNCTION static __device__ __forceinline__
#define THREAD (threadIdx.x)
#define GROUP (blockIdx.x)
#define SYNC() __syncthreads()

#endif

#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")
#define LANE (THREAD % 32)
#define WARP (THREAD / 32)
#define RECORD(Name)        \
  typedef struct Name Name; \
  struct Name

RECORD(Group) {
  GLOBAL u8* slot[8];
  SHARED float* fixed;     // as many as the KERNEL asks for
  SHARED u8* dynamic;      // as many as its launch asks for
  SHARED float* exchange;  // warp_reduce()'s own
};

#define EAGER_KERNEL(name, Args, threads, resident, fixed_floats, call) \
  BARE_KERNEL(name, Args, threads, resident, fixed_floats, let_next_kernel_start(); call)
#define KERNEL(name, Args, threads, fixed_floats, call) \
  EAGER_KERNEL(name, Args, threads, 2, fixed_floats, await_inputs(); call)

RECORD(Words) { u32 at[4]; };

enum Reduction { kSum, kLargest };

FUNCTION float reduced(float a, float b, enum Reduction how) {
  return how == kSum ? a + b : fmax(a, b);
}

#ifdef __OPENCL_VERSION__

RECORD(Offsets) { u64 of[8]; };

#define BARE_KERNEL(name, Args, threads, resident, fixed_floats, call)                          \
  __kernel __attribute__((reqd_work_group_size(threads, 1, 1))) void name(                      \
      GLOBAL u8* s0, GLOBAL u8* s1, GLOBAL u8* s2, GLOBAL u8* s3, GLOBAL u8* s4, GLOBAL u8* s5, \
      GLOBAL u8* s6, GLOBAL u8* s7, Offsets at, Args args, SHARED uint4* dynamic) {             \
    SHARED float fixed[fixed_floats] __attribute__((aligned(16)));                              \
    SHARED float exchange[kMostReduced * threads];                                              \
    const Group group = {{s0 + at.of[0], s1 + at.of[1], s2 + at.of[2], s3 + at.of[3],           \
                          s4 + at.of[4], s5 + at.of[5], s6 + at.of[6], s7 + at.of[7]},          \
                         fixed,                                                                 \
                         (SHARED u8*)dynamic,                                                   \
                         exchange};                                                             \
    const Group* g = &group;                                                                    \
    const Args* a = &args;                                                                      \
    call;                                                                                       \
  }

FUNCTION float from_bits(u32 bits) { return as_float(bits); }
FUNCTION u32 bits_of(float value) { return as_uint(value); }
FUNCTION float from_f16(u16 bits) { return vload_half(0, (const half*)&bits); }
FUNCTION u16 to_f16(float value) {
  u16 bits;
  vstore_half_rte(value, 0, (half*)&bits);
  return bits;
}

FUNCTION void await_inputs(void) {}
FUNCTION void let_next_kernel_start(void) {}
FUNCTION u32 count_up(SHARED u32* counter) { return atomic_inc(counter); }

FUNCTION void copy_later(SHARED u8* to, GLOBAL const u8* from) {
  *(SHARED uint4*)to = *(GLOBAL const uint4*)from;
}
FUNCTION void close_batch(void) {}
FUNCTION void await_older_batches(void) {}

// With STUB_WARPS results are wrong, but these barriers cannot stand in for one that CUDA needs.
FUNCTION void warp_reduce(const Group* g, float* values, u32 count, enum Reduction how) {
#ifndef STUB_WARPS
  UNROLL for (u32 i = 0; i < count; ++i) g->exchange[(WARP * count + i) * 32 + LANE] = values[i];
  SYNC();
  UNROLL for (u32 i = 0; i < count; ++i) {
    SHARED const float* lanes = g->exchange + (WARP * count + i) * 32;
    float8 v = vload8(0, lanes);
    UNROLL for (u32 j = 1; j < 4; ++j) v =
        how == kSum ? v + vload8(j, lanes) : fmax(v, vload8(j, lanes));
    const float4 four = how == kSum ? v.lo + v.hi : fmax(v.lo, v.hi);
    values[i] = reduced(reduced(four.x, four.z, how), reduced(four.y, four.w, how), how);
  }
  SYNC();
#endif
}

#else

RECORD(Slots) {
  u8* of[8];
  u64* start_time;  // if not null, it takes the nanosecond at which all earlier work had ended
};

FUNCTION float from_bits(u32 bits) { return __uint_as_float(bits); }
FUNCTION u32 bits_of(float value) { return __float_as_uint(value); }
FUNCTION u32 count_up(u32* counter) { return atomicAdd(counter, 1U); }

// Gives every lane of a warp the reduction of each of its `count` values, at most kMostReduced.
FUNCTION void warp_reduce(const Group* /*g*/, float* values, u32 count, Reduction how) {
  UNROLL for (u32 i = 0; i < count; ++i) {
    UNROLL for (int apart = 16; apart > 0; apart /= 2) values[i] =
        reduced(values[i], __shfl_xor_sync(0xFFFFFFFFU, values[i], apart), how);
  }
}

#endif

// What needs a real compiler for CUDA. The tests' stand-in for the driver has its own.
#ifdef __CUDACC__

#if __CUDA_ARCH__ >= 900
FUNCTION void await_inputs() { asm volatile("griddepcontrol.wait;" ::: "memory"); }
FUNCTION void let_next_kernel_start() {
  asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
}
#else
FUNCTION void await_inputs() {}
FUNCTION void let_next_kernel_start() {}
#endif

// A kernel that is timed loads nothing early, so that its bytes move within its own time.
FUNCTION void begin_kernel(u64* start_time) {
  if (start_time != nullptr) {
    await_inputs();
    u64 now;
    asm volatile("mov.u64 %0, %globaltimer;" : "=l"(now)::"memory");
    if (GROUP == 0 && THREAD == 0) *start_time = now;
  }
}

#define BARE_KERNEL(name, Args, threads, resident, fixed_floats, call)                             \
  extern "C" __global__ __launch_bounds__(threads, resident) void name(const Slots s,              \
                                                                       const Args args) {          \
    begin_kernel(s.start_time);                                                                    \
    __shared__ __align__(16) float fixed[fixed_floats];                                            \
    extern __shared__ uint4 dynamic[];                                                             \
    const Group group = {{s.of[0], s.of[1], s.of[2], s.of[3], s.of[4], s.of[5], s.of[6], s.of[7]}, \
                         fixed,                                                                    \
                         (u8*)dynamic,                                                             \
                         nullptr};                                                                 \
    const Group* g = &group;                                                                       \
    const Args* a = &args;                                                                         \
    call;                                                                                          \
  }

FUNCTION float from_f16(u16 bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}
FUNCTION u16 to_f16(float value) {
  u16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

// A thread's copies of 16 bytes go in batches. It can wait for all but the one that it closed last.
#if __CUDA_ARCH__ >= 800
FUNCTION void copy_later(u8* to, const u8* from) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"((u32)__cvta_generic_to_shared(to)),
               "l"(__cvta_generic_to_global(from))
               : "memory");
}
FUNCTION void close_batch() { asm volatile("cp.async.commit_group;" ::: "memory"); }
FUNCTION void await_older_batches() { asm volatile("cp.async.wait_group 1;" ::: "memory"); }
#else
FUNCTION void copy_later(u8* to, const u8* from) { *(uint4*)to = *(const uint4*)from; }
FUNCTION void close_batch() {}
FUNCTION void await_older_batches() {}
#endif

#endif

// Single instructions on CUDA, with the same meaning spelled out for the others.
#if __CUDA_ARCH__ >= 700

// 16 bytes of weights. They are read once, so they leave the L1 cache to the activations.
// ptxas would put a read-only (.nc) load off until after await_inputs().
FUNCTION Words stream_words(const u8* from) {
  Words words;
  asm volatile("ld.global.L1::no_allocate.v4.u32 {%0,%1,%2,%3}, [%4];"
               : "=r"(words.at[0]), "=r"(words.at[1]), "=r"(words.at[2]), "=r"(words.at[3])
               : "l"(__cvta_generic_to_global(from))
               : "memory");
  return words;
}

// Into the L2 cache, which sees every later store. So it may come before await_inputs().
FUNCTION void prefetch_line(const u8* at) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(at)));
}

// Within 2 ulp. Subnormal results become 0.
FUNCTION float quick_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

// Adds the products of four unsigned bytes and four signed ones.
FUNCTION int add_byte_products(u32 unsigned_bytes, u32 signed_bytes, int total) {
  asm("dp4a.u32.s32 %0, %1, %2, %0;" : "+r"(total) : "r"(unsigned_bytes), "r"(signed_bytes));
  return total;
}

#else

FUNCTION Words stream_words(GLOBAL const u8* from) {
  const uint4 loaded = *(GLOBAL const uint4*)from;
  const Words words = {{loaded.x, loaded.y, loaded.z, loaded.w}};
  return words;
}

FUNCTION void prefetch_line(GLOBAL const u8* at) { (void)at; }
FUNCTION float quick_exp2(float x) { return x < -126 ? 0 : exp2(x); }

FUNCTION int add_byte_products(u32 unsigned_bytes, u32 signed_bytes, int total) {
  UNROLL for (u32 i = 0; i < 32; i += 8) total +=
      (int)(unsigned_bytes >> i & 255) * (signed char)(signed_bytes >> i);
  return total;
}

#endif

// One access of 16 bytes, or of 8, at an address that is a multiple of that.
FUNCTION Words words_of(uint4 loaded) {
  const Words words = {{loaded.x, loaded.y, loaded.z, loaded.w}};
  return words;
}
FUNCTION Words load_words(GLOBAL const u8* from) { return words_of(*(GLOBAL const uint4*)from); }
FUNCTION Words shared_words(SHARED const u8* from) { return words_of(*(SHARED const uint4*)from); }
FUNCTION Words pair_of(uint2 loaded) {
  const Words words = {{loaded.x, loaded.y, 0, 0}};
  return words;
}
FUNCTION uint4 vector_of(Words words) {
  const uint4 vector = {words.at[0], words.at[1], words.at[2], words.at[3]};
  return vector;
}
