#pragma once

#include <cstddef>

#include "base/count.h"

namespace rooftree {

enum class MemoryPattern {
  kRead,
  kCopy,    // b = a
  kTriad,   // c = a + s * b
  kUpdate,  // a = a + s
};

struct MemoryProbe {
  MemoryPattern pattern = MemoryPattern::kRead;
  int streams = 1;            // reads: 1, 2, 4 or 8 places at once
  bool bypass_cache = false;  // reads prefetch far ahead; copies and triads store past the caches
  bool into_l2 = false;       // where reads prefetch to, if not L1
  bool is_non_temporal = false;  // one stream, prefetched as Zen 5's GEMV does
};

// A memory probe's range starts on a cache line and is a multiple of this many bytes.
inline constexpr Count kProbeGranule = 6 * kKiB;

// The loops that find a CPU's peaks, compiled once per instruction set. Each returns the
// operations or bytes that it got through, a multiply-add being two operations.
struct SimdProbes {
  Count (*f32)(Count iterations);
  Count (*f64)(Count iterations);
  Count (*int8)(Count iterations);
  Count (*bf16)(Count iterations);  // null, or needs CpuFeatures::avx512_bf16
  Count (*memory)(const MemoryProbe& probe, std::byte* data, Count bytes, Count passes);
};

}  // namespace rooftree
