#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/count.h"

namespace rooftree {

struct CacheLevel {
  std::string name;          // "L1", "L2", ...
  Count instance_bytes = 0;  // the cache that the first thread uses
  Count total_bytes = 0;     // every instance that the threads use
};

// Of a device that runs thread blocks of threads: a GPU, or a processor behind OpenCL.
struct GpuLimits {
  std::string api;  // "cuda" or "opencl"
  Count units = 1;  // multiprocessors, or compute units
  Count block_threads = 256;
  Count block_shared_bytes = 32 * kKiB;  // the most shared memory that a kernel may ask for
  Count architecture = 0;                // CUDA's, such as 90
  bool has_blas = false;
  bool avoids_mma = false;  // our own tensor-core kernels are not to be planned

  bool is_cuda() const { return api == "cuda"; }
  bool has_mma() const { return is_cuda() && architecture >= 80 && !avoids_mma; }
};

// The weights that a core reads faster from one place than from several in turn.
enum class OneStream { kNever, kWithSubScales, kAlways };

// Measured on Zen 5 and Zen 3. Skylake and Ice Lake gain from several.
inline OneStream one_stream_of(bool is_amd, bool has_avx512) {
  return !is_amd ? OneStream::kNever : has_avx512 ? OneStream::kAlways : OneStream::kWithSubScales;
}

// All that a planner may know about where a kernel will run.
struct DeviceDescription {
  std::string kind = "cpu";
  std::string name;
  int threads = 1;  // 0 is the whole device
  // Physical cores of the whole machine, whatever the thread count or affinity mask. Choices that
  // change a result's bits may depend on this, never on `threads`.
  int machine_cores = 1;
  std::vector<CacheLevel> caches;  // nearest first
  OneStream one_stream = OneStream::kNever;
  std::optional<GpuLimits> gpu = {};

  // Bytes that all levels hold together; caches may be exclusive.
  Count cache_bytes() const {
    Count bytes = 0;
    for (const CacheLevel& level : caches) bytes += level.total_bytes;
    return bytes;
  }
};

}  // namespace rooftree
