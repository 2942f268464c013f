#include <algorithm>
#include <map>
#include <set>

#include "base/format.h"
#include "device/cpu/topology.h"

namespace rooftree {
namespace {

// Assumed, with a warning, where the system reports no cache.
const std::vector<CacheInstance>& usual_caches() {
  static const std::vector<CacheInstance> kCaches{{0, 32 * kKiB}, {0, kMiB}, {0, 32 * kMiB}};
  return kCaches;
}

std::vector<CacheLevel> caches_used_by(const std::vector<LogicalCpu>& cpus) {
  std::vector<CacheLevel> levels;
  std::set<std::pair<std::size_t, int>> seen;
  for (const LogicalCpu& cpu : cpus) {
    const std::vector<CacheInstance>& caches = cpu.caches.empty() ? usual_caches() : cpu.caches;
    for (std::size_t level = 0; level < caches.size(); ++level) {
      if (level == levels.size())
        levels.push_back({fmt::format("L{}", level + 1), caches[level].bytes});
      if (seen.emplace(level, caches[level].id).second)
        levels[level].total_bytes += caches[level].bytes;
    }
  }
  return levels;
}

bool has_avx512() {
#if defined(__x86_64__)
  return __builtin_cpu_supports("avx512f");
#else
  return false;
#endif
}

}  // namespace

Placement place_threads(const Topology& topology, std::optional<double> quota, int threads) {
  std::map<int, int> on_core;
  std::map<int, int> sibling_rank;
  for (const LogicalCpu& cpu : topology.cpus) sibling_rank[cpu.os_index] = on_core[cpu.core]++;
  std::vector<LogicalCpu> order = topology.cpus;
  std::stable_sort(order.begin(), order.end(), [&](const LogicalCpu& a, const LogicalCpu& b) {
    return std::pair(sibling_rank[a.os_index], -a.speed_rank) <
           std::pair(sibling_rank[b.os_index], -b.speed_rank);
  });

  const auto cores = static_cast<int>(on_core.size());
  const auto logical = static_cast<int>(order.size());
  const int within_quota = quota ? std::max(1, static_cast<int>(*quota)) : logical;
  if (threads == 0) threads = std::min(cores, within_quota);

  Placement placement;
  for (int thread = 0; thread < threads; ++thread) {
    const LogicalCpu& cpu = order[thread % logical];
    placement.cpus.push_back(cpu.os_index);
    placement.uniform = placement.uniform && cpu.speed_rank == order.front().speed_rank;
  }
  if (threads > cores && threads != logical) placement.uniform = false;
  order.resize(std::min(threads, logical));
  placement.description = {
      .name = topology.name,
      .threads = threads,
      .machine_cores = topology.machine_cores,
      .caches = caches_used_by(order),
      .one_stream = one_stream_of(topology.name.find("AMD") != std::string::npos, has_avx512())};

  if (threads > logical) {
    placement.warnings.push_back(
        {"oversubscribed", fmt::format("{} threads share {}, so times include waiting for one.",
                                       threads, counted(logical, "CPU"))});
  } else if (quota && threads > *quota) {
    placement.warnings.push_back(
        {"oversubscribed", fmt::format("The cgroup's quota of {:.3g} CPUs will throttle {}.",
                                       *quota, counted(threads, "thread"))});
  }
  if (order.front().caches.empty()) {
    placement.warnings.push_back(
        {"caches_unknown",
         "The system reports no cache sizes; 32 KiB, 1 MiB and 32 MiB are assumed."});
  }
  return placement;
}

}  // namespace rooftree
