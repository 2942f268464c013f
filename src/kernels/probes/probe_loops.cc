// Compiled once per instruction set, like the files of cpu/simd.
#include <hwy/cache_control.h>

#include "kernels/cpu/simd/dot.h"
#include "kernels/probes/simd_probes.h"

namespace rooftree::ROOFTREE_ISA {
namespace {

// More independent chains than any core's latency times its ports.
constexpr Count kChains = kRegisters * 3 / 4;
constexpr Count kVectorBytes = kLanes * sizeof(float);
constexpr Count kStepBytes = 2 * kCacheLineBytes;

// Makes the compiler produce `value`, and forget what it knows of it and of memory.
template <class T>
HWY_INLINE T opaque(T value) {
  asm volatile("" : : "r"(&value) : "memory");
  return value;
}

// chain = step(chain), on every chain, `iterations` times.
template <class Tag, class Step>
HWY_INLINE void run_chains(Tag tag, Count iterations, const Step& step) {
  std::array<hn::Vec<Tag>, kChains> chains;
  ROOFTREE_UNROLL
  for (Count chain = 0; chain < kChains; ++chain)
    chains[chain] = hn::Set(tag, opaque(hn::TFromD<Tag>{1}));
  for (Count i = 0; i < iterations; ++i) {
    ROOFTREE_UNROLL
    for (Count chain = 0; chain < kChains; ++chain) chains[chain] = step(chains[chain]);
  }
  ROOFTREE_UNROLL
  for (Count chain = 1; chain < kChains; ++chain) chains[0] = hn::Xor(chains[0], chains[chain]);
  opaque(chains[0]);
}

template <class T>
Count multiply_adds(Count iterations) {
  const hn::ScalableTag<T> tag;
  const auto tiny = hn::Set(tag, opaque(T{0x1p-60}));
  run_chains(tag, iterations, [&](auto chain) { return hn::MulAdd(chain, tiny, chain); });
  return iterations * kChains * 2 * (kVectorBytes / static_cast<Count>(sizeof(T)));
}

// The quickest sequence of the instruction set: that for 4-bit codes, without its widening.
Count integer_dots(Count iterations) {
  const Ints x = hn::Set(kInts, opaque(0x01020304));
  run_chains(kInts, iterations,
             [&](Ints chain) { return Dot<4>::add(chain, hn::BitCast(kWords, chain), x); });
  return iterations * kChains * 2 * kVectorBytes;
}

#if defined(__AVX512VNNI__)
Count bf16_dots(Count iterations) {
  const Ints tiny = hn::Set(kInts, opaque(0x20002000));
  run_chains(kFloats, iterations, [&](Floats chain) {
    asm("vdpbf16ps %1, %1, %0" : "+v"(chain.raw) : "v"(tiny.raw));
    return chain;
  });
  return iterations * kChains * kVectorBytes;
}
#else
constexpr Count (*bf16_dots)(Count) = nullptr;
#endif

template <Count kStreams, bool kPrefetch, Into kCache>
void read(const std::byte* data, Count bytes) {
  constexpr Count kSums = 4;
  constexpr Count kRunBytes = kStreams == 1 ? 4 * kStepBytes : kStepBytes;
  const Count length = bytes / kStreams;
  std::array<Words, kSums> sums{hn::Zero(kWords), hn::Zero(kWords), hn::Zero(kWords),
                                hn::Zero(kWords)};
  for (const std::byte* at = data; at < data + length; at += kRunBytes) {
    ROOFTREE_UNROLL
    for (Count stream = 0; stream < kStreams; ++stream) {
      const auto* words = reinterpret_cast<const std::uint32_t*>(at + stream * length);
      if constexpr (kPrefetch)
        prefetch<kRunBytes, kCache>(at + stream * length, 4096 / least(kStreams, 4));
      ROOFTREE_UNROLL
      for (Count v = 0; v < kRunBytes / kVectorBytes; ++v) {
        Words& sum = sums[(stream * kRunBytes / kVectorBytes + v) % kSums];
        sum = hn::Xor(sum, hn::Load(kWords, words + v * kLanes));
      }
    }
  }
  opaque(hn::Xor(hn::Xor(sums[0], sums[1]), hn::Xor(sums[2], sums[3])));
}

// to[i] = value_at(i).
template <bool kBypass, class ValueAt>
HWY_INLINE void write(float* to, Count count, const ValueAt& value_at) {
  constexpr Count kStepFloats = 2 * kStepBytes / sizeof(float);
  for (Count first = 0; first < count; first += kStepFloats) {
    ROOFTREE_UNROLL
    for (Count v = 0; v < kStepFloats / kLanes; ++v) {
      const Count i = first + v * kLanes;
      if constexpr (kBypass) {
        hn::Stream(value_at(i), kFloats, to + i);
      } else {
        hn::Store(value_at(i), kFloats, to + i);
      }
    }
    asm volatile("" : : : "memory");  // or the loop becomes a call to memcpy
  }
}

template <bool kBypass>
void pass(const MemoryProbe& probe, std::byte* data, Count bytes) {
  auto* a = reinterpret_cast<float*>(data);
  const Count floats = bytes / static_cast<Count>(sizeof(float));
  const Floats zero = splat(opaque(0.F));
  switch (probe.pattern) {
    case MemoryPattern::kRead:
      if (probe.is_non_temporal) return read<1, true, Into::kNonTemporal>(data, bytes);
      return with_constant<1, 2, 4, 8>(probe.streams, [&](auto streams) {
        constexpr Count kStreams = decltype(streams)::value;
        probe.into_l2 ? read<kStreams, true, Into::kL2>(data, bytes)
                      : read<kStreams, kBypass, Into::kL1>(data, bytes);
      });
    case MemoryPattern::kCopy:
      return write<kBypass>(a + floats / 2, floats / 2, [&](Count i) { return load(a + i); });
    case MemoryPattern::kTriad:
      return write<kBypass>(a + floats / 3 * 2, floats / 3, [&](Count i) {
        return hn::MulAdd(load(a + floats / 3 + i), zero, load(a + i));
      });
    case MemoryPattern::kUpdate:
      return write<false>(a, floats, [&](Count i) { return hn::Add(load(a + i), zero); });
  }
}

Count move_memory(const MemoryProbe& probe, std::byte* data, Count bytes, Count passes) {
  for (Count i = 0; i < passes; ++i)
    (probe.bypass_cache ? pass<true> : pass<false>)(probe, data, bytes);
  hwy::FlushStream();
  return passes * bytes * (probe.pattern == MemoryPattern::kUpdate ? 2 : 1);
}

}  // namespace

extern const SimdProbes kProbes{.f32 = multiply_adds<float>,
                                .f64 = multiply_adds<double>,
                                .int8 = integer_dots,
                                .bf16 = bf16_dots,
                                .memory = move_memory};

}  // namespace rooftree::ROOFTREE_ISA
