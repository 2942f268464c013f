#include "measure/cpu_rates.h"

#include <bit>

#include "device/device.h"

namespace rooftree {
namespace {

// `piece(thread)` does a little work and returns how much.
template <class Piece>
double rate_of(ThreadPool& pool, int threads, double seconds, const Piece& piece) {
  std::atomic<Count> total = 0;
  if (threads > 1) pool.on_all([](int /*thread*/) {});  // wakes the workers
  const Stopwatch stopwatch;
  const auto work = [&](int thread) {
    Count done = 0;
    do {
      done += piece(thread);
    } while (stopwatch.seconds() < seconds);
    total += done;
  };
  if (threads > 1) {
    pool.on_all(work);
  } else {
    work(0);
  }
  return static_cast<double>(total) / stopwatch.seconds();
}

Count part_bytes(std::span<std::byte> memory, Count parts) {
  return std::ssize(memory) / parts / kProbeGranule * kProbeGranule;
}

}  // namespace

std::vector<MemoryProbe> read_probes() {
  std::vector<MemoryProbe> probes;
  for (const int streams : {1, 2, 4, 8}) {
    probes.insert(probes.end(), {{MemoryPattern::kRead, streams},
                                 {MemoryPattern::kRead, streams, true},
                                 {MemoryPattern::kRead, streams, true, true}});
  }
  probes.push_back({.is_non_temporal = true});
  return probes;
}

// Equal bytes could be merged or compressed by a hypervisor, so the values are all different.
void touch_for_probes(ThreadPool& pool, std::span<std::byte> memory) {
  pool.on_all([&](int thread) {
    const Range part =
        share_of(std::ssize(memory) / static_cast<Count>(sizeof(float)), pool.size(), thread);
    auto* values = reinterpret_cast<float*>(memory.data());
    for (Count i = part.begin; i < part.end; ++i)
      values[i] = std::bit_cast<float>(0x20000000U + static_cast<std::uint32_t>(i % 0x20000000));
  });
}

double compute_rate(ThreadPool& pool, int threads, ComputeLoop loop, double seconds) {
  constexpr Count kIterations = 4096;
  return rate_of(pool, threads, seconds, [&](int /*thread*/) { return loop(kIterations); });
}

double cache_rate(ThreadPool& pool, int threads, const SimdProbes& loops, const MemoryProbe& probe,
                  std::span<std::byte> memory, double seconds) {
  const Count part = part_bytes(memory, threads);
  const Count passes = ceil_div(2 * kMiB, part);
  const auto piece = [&](int thread) {
    return loops.memory(probe, memory.data() + thread * part, part, passes);
  };
  rate_of(pool, threads, 0, piece);  // brings the data in
  return rate_of(pool, threads, seconds, piece);
}

double MemorySweep::rate(ThreadPool& pool, const SimdProbes& loops, const MemoryProbe& probe,
                         double seconds) {
  constexpr Count kLongestPiece =
      509 * kProbeGranule;  // an odd count keeps streams on different cache sets
  const Count part = part_bytes(memory_, std::ssize(next_));
  const Count piece = std::min(part, kLongestPiece);
  return rate_of(pool, static_cast<int>(next_.size()), seconds, [&](int thread) {
    const Count offset = next_[thread];
    const Count bytes = std::min(piece, part - offset);
    next_[thread] = (offset + bytes) % part;
    return loops.memory(probe, memory_.data() + thread * part + offset, bytes, 1);
  });
}

}  // namespace rooftree
