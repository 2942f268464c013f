#include "measure/cpu_prober.h"

#include <fmt/ranges.h>

#include "base/format.h"
#include "base/statistics.h"
#include "kernels/cpu/features.h"

namespace rooftree {
namespace {

constexpr double kComputeSeconds = 2e-3;
constexpr double kCacheSeconds = 2e-3;
constexpr double kMainMemorySeconds = 20e-3;
constexpr Count kCacheMultiple = 8;  // main memory's probe is this many times all caches

std::string describe(const MemoryProbe& probe) {
  if (probe.pattern == MemoryPattern::kRead) {
    return fmt::format("read, {}{}", counted(probe.streams, "stream"),
                       probe.is_non_temporal ? ", prefetched non-temporally"
                       : probe.into_l2       ? ", prefetched into L2"
                       : probe.bypass_cache  ? ", prefetched"
                                             : "");
  }
  if (probe.pattern == MemoryPattern::kUpdate) return "update in place";
  return fmt::format("{}{}", probe.pattern == MemoryPattern::kCopy ? "copy" : "triad",
                     probe.bypass_cache ? ", streaming stores" : "");
}

std::vector<MemoryProbe> memory_probes(bool main_memory) {
  using enum MemoryPattern;
  std::vector<MemoryProbe> probes = read_probes();
  probes.insert(probes.end(), {{kCopy}, {kTriad}, {kUpdate}});
  if (main_memory) probes.insert(probes.end(), {{kCopy, 1, true}, {kTriad, 1, true}});
  return probes;
}

}  // namespace

CpuProber::CpuProber(CpuDevice& device)
    : CpuProber(device, available_instruction_sets(), device.available_bytes()) {}

CpuProber::CpuProber(CpuDevice& device, std::vector<InstructionSet> sets, Count free_bytes)
    : device_(device), sets_(std::move(sets)) {
  if (sets_.size() > 1) sets_.pop_back();  // the portable loops never set a roof beside others
  const Count wanted = std::max(512 * kMiB, kCacheMultiple * device.description().cache_bytes());
  const Count bytes =
      std::max(std::min(wanted, free_bytes / 2), device.description().threads * kProbeGranule);
  allocation_ = device.allocate(bytes);
  memory_ = {allocation_.get(), static_cast<std::size_t>(bytes)};
  touch_for_probes(device.pool(), memory_);
}

std::vector<int> CpuProber::thread_counts() const {
  const int all = device_.description().threads;
  return all > 1 ? std::vector{1, all} : std::vector{1};
}

void CpuProber::add_compute(int threads, std::vector<RoofProbes>& roofs) {
  std::vector<std::pair<const char*, ComputeLoop SimdProbes::*>> types{
      {"f32", &SimdProbes::f32}, {"f64", &SimdProbes::f64}, {"int8", &SimdProbes::int8}};
  if (cpu_features().avx512_bf16) types.emplace_back("bf16", &SimdProbes::bf16);
  for (const auto& [type, member] : types) {
    RoofProbes& roof = roofs.emplace_back(RoofProbes{true, {type, threads}, {}});
    for (const InstructionSet& set : sets_) {
      const ComputeLoop loop = set.probes->*member;
      if (loop == nullptr) continue;
      roof.probes.push_back({std::string(set.name), false, [this, threads, loop] {
                               return compute_rate(device_.pool(), threads, loop, kComputeSeconds);
                             }});
    }
  }
}

void CpuProber::add_caches(int threads, std::vector<RoofProbes>& roofs) {
  Count nearer = 0;
  for (const CacheLevel& level : device_.description().caches) {
    const Count capacity = threads == 1 ? level.instance_bytes : level.total_bytes;
    RoofProbes& roof = roofs.emplace_back(RoofProbes{
        false, {.name = level.name, .threads = threads, .capacity_bytes = capacity}, {}});
    // Well past the nearer levels, and well within this one.
    const Count wanted = nearer == 0 ? capacity / 2 : std::min(3 * nearer, nearer + capacity / 2);
    const Count bytes = std::clamp<Count>(wanted, threads * kProbeGranule, std::ssize(memory_));
    for (const MemoryProbe& probe : memory_probes(false)) {
      roof.probes.push_back({describe(probe), probe.pattern == MemoryPattern::kRead, [=, this] {
                               return cache_rate(device_.pool(), threads, *sets_.front().probes,
                                                 probe, memory_.first(bytes), kCacheSeconds);
                             }});
    }
    nearer += capacity;
  }
}

void CpuProber::add_main_memory(int threads, std::vector<RoofProbes>& roofs) {
  RoofProbes& roof = roofs.emplace_back(RoofProbes{false, {std::string(kMainMemory), threads}, {}});
  MemorySweep* sweep = &sweeps_.emplace_back(memory_, threads);
  for (const MemoryProbe& probe : memory_probes(true)) {
    roof.probes.push_back({describe(probe), probe.pattern == MemoryPattern::kRead, [=, this] {
                             return sweep->rate(device_.pool(), *sets_.front().probes, probe,
                                                kMainMemorySeconds);
                           }});
  }
}

std::vector<RoofProbes> CpuProber::roofs() {
  std::vector<RoofProbes> roofs;
  for (const int threads : thread_counts()) {
    add_compute(threads, roofs);
    add_caches(threads, roofs);
    add_main_memory(threads, roofs);
  }
  return roofs;
}

std::vector<LaunchCost> CpuProber::launch_costs() {
  constexpr int kBatches = 15;
  constexpr int kLaunches = 100;
  std::vector<LaunchCost> costs;
  for (const int threads : thread_counts()) {
    std::vector<double> samples;
    for (int batch = 0; batch < kBatches; ++batch) {
      const Stopwatch stopwatch;
      for (int i = 0; i < kLaunches; ++i) {
        device_.pool().for_ranges(threads,
                                  [](Range /*range*/, int /*thread*/) { asm volatile(""); });
      }
      samples.push_back(stopwatch.seconds() / kLaunches);
    }
    costs.push_back({threads, median(samples)});
  }
  return costs;
}

std::vector<Warning> CpuProber::warnings() const {
  std::vector<Warning> warnings = device_.warnings();
  if (const auto& units = cpu_features().unprobed_units; !units.empty()) {
    warnings.push_back(
        {"unprobed_unit", fmt::format("This processor has {}, which no probe uses. Code that uses "
                                      "them may exceed the compute roofs.",
                                      fmt::join(units, " and "))});
  }
  if (std::ssize(memory_) < kCacheMultiple / 2 * device_.description().cache_bytes()) {
    warnings.push_back(small_probe(std::ssize(memory_)));
  }
  if (sets_.front().emulated_only) {
    warnings.push_back(
        {"probes_untested", "Rooftree's own tests have run the Arm probes only under emulation."});
  }
  return warnings;
}

}  // namespace rooftree
