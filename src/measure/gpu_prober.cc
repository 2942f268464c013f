#include "measure/gpu_prober.h"

#include "base/format.h"
#include "base/statistics.h"
#include "gpu_kernels/programs.h"

namespace rooftree {
namespace {

constexpr double kShortestProbeSeconds = 5e-3;
constexpr Count kTimesTheCache = 8;
constexpr Count kSpareBytes = 32 * kMiB;
constexpr Count kGroupsPerUnit = 32;
constexpr gpu::u32 kArithmeticRounds = 64;
constexpr gpu::u32 kTensorRounds = 512;
constexpr gpu::u32 kFiniteInEveryType = 0xBFBFBFBF;
constexpr gpu::u32 kNeverSeen = 0x40404041;
constexpr Count kProbeVectors = Count{gpu::kProbeLoads} * gpu::kThreads;  // of a thread block

Count probe_bytes(const GpuDevice& device) {
  const DeviceDescription& description = device.description();
  const Count wanted = std::max(description.kind == "cpu" ? 512 * kMiB : 2 * kGiB,
                                kTimesTheCache * description.cache_bytes());
  return std::max<Count>(
             1,
             std::min({wanted, device.available_bytes() / 2, device.largest_allocation()}) / kMiB) *
         kMiB;
}

std::string remark_on(BlasType type) { return type == BlasType::kF16Sums ? ", f16 sums" : ""; }

std::vector<Probe> joined(std::vector<Probe> probes, const std::vector<Probe>& more) {
  probes.insert(probes.end(), more.begin(), more.end());
  return probes;
}

}  // namespace

GpuProber::GpuProber(GpuDevice& device)
    : device_(device),
      is_cpu_(device.description().kind == "cpu"),
      bytes_(probe_bytes(device)),
      memory_(device.allocate(bytes_)),
      spare_(device.allocate(device.limits().has_blas ? kSpareBytes : kCacheLineBytes)) {
  constexpr gpu::u32 kWordsEach = 64;
  launcher(gpu::probes_program(), "probe_fill", bytes_ / (Count{4} * kWordsEach * gpu::kThreads),
           {kWordsEach, 1, kFiniteInEveryType, 0})();
}

std::function<void()> GpuProber::launcher(const GpuProgram& program, const std::string& kernel,
                                          Count groups, const gpu::ProbeArguments& arguments) {
  return [this, dispatch = Dispatch{&program, kernel, groups, gpu::kThreads}, arguments] {
    device_.launch(dispatch, {memory_.get(), spare_.get()},
                   std::as_bytes(std::span(&arguments, 1)));
  };
}

// `work` is one launch's FLOP or bytes. The first launch compiles and warms up, and is not timed.
Probe GpuProber::probe_of(std::string name, double work, std::function<void()> launch,
                          bool reads_only) {
  launch();
  return {std::move(name), reads_only,
          [this, work, launch = std::move(launch), count = 1, replay = Device::Replay()]() mutable {
            for (;; count *= 2, replay = nullptr) {
              if (!replay) {
                replay = device_.record([this, launch, count] {
                  device_.mark();
                  for (int i = 0; i < count; ++i) launch();
                  device_.mark();
                });
              }
              replay();
              const double seconds = device_.take_intervals().back();
              if (seconds >= kShortestProbeSeconds) return work * count / seconds;
            }
          }};
}

std::vector<Probe> GpuProber::fma_probes(const std::string& type, const std::vector<int>& widths) {
  const Count groups = kGroupsPerUnit * device_.limits().units;
  const Count steps =
      product(groups, gpu::kThreads, kArithmeticRounds, gpu::kProbeSteps, gpu::kProbeChains);
  std::vector<Probe> probes;
  probes.reserve(widths.size());
  for (const int width : widths) {
    probes.push_back(
        probe_of(fmt::format("{} FMA{}", type, width > 1 ? fmt::format(" x{}", width) : ""),
                 2.0 * width * static_cast<double>(steps),
                 launcher(gpu::probes_program(), fmt::format("probe_{}_x{}", type, width), groups,
                          {kArithmeticRounds, 1, 0, 0.37F})));
  }
  return probes;
}

// Our own loop of 16 x 8 x `depth` matmuls, and a large one by cuBLAS, which alone reaches the
// newest cards' wider instructions.
std::vector<Probe> GpuProber::tensor_probes(const std::string& type, BlasType blas, Count depth,
                                            Count least_architecture) {
  constexpr Count kFirstWithOurProbes = 80;
  const GpuLimits& limits = device_.limits();
  std::vector<Probe> probes;
  if (limits.architecture < least_architecture) return probes;
  if (limits.architecture >= kFirstWithOurProbes) {
    const Count groups = kGroupsPerUnit * limits.units;
    const Count flops =
        product(groups, gpu::kThreads / 32, kTensorRounds, gpu::kProbeChains, 2 * 16 * 8, depth);
    probes.push_back(probe_of("mma" + remark_on(blas), static_cast<double>(flops),
                              launcher(gpu::tensor_probes_program(), "probe_mma_" + type, groups,
                                       {kTensorRounds, 1, kNeverSeen, 0})));
  }
  return joined(probes, blas_probes(type, blas));
}

std::vector<Probe> GpuProber::blas_probes(const std::string& type, BlasType blas) {
  std::vector<Probe> probes;
  if (!device_.limits().has_blas) return probes;
  const Count value_bytes = blas == BlasType::kF64 ? 8 : 4;  // at most
  Count side = 8192;
  while (3 * value_bytes * side * side > bytes_) side /= 2;
  std::byte* x = memory_.get();
  const Count matrix = value_bytes * side * side;
  const BlasMatmul large{.type = blas,
                         .m = side,
                         .n = side,
                         .k = side,
                         .x = x,
                         .w = x + matrix,
                         .y = x + 2 * matrix,
                         .x_stride = side,
                         .w_stride = side,
                         .y_stride = side,
                         .workspace = {spare_.get(), kSpareBytes}};
  try {
    probes.push_back(probe_of(fmt::format("cuBLAS {}^3{}", side, remark_on(blas)),
                              static_cast<double>(product(2, side, side, side)),
                              [this, large] { device_.multiply(large); }));
  } catch (const UnavailableError& error) {
    unprobed_.push_back(fmt::format("{} ({})", type, error.what()));
  }
  return probes;
}

void GpuProber::add_compute(std::vector<RoofProbes>& roofs) {
  const auto add = [&](const char* type, std::vector<Probe> probes) {
    if (!probes.empty()) roofs.push_back({true, {type, 0}, std::move(probes)});
  };
  const std::vector<Probe> f32 = fma_probes("f32", is_cpu_ ? std::vector{8, 16} : std::vector{1});
  const std::vector<Probe> f16 =
      fma_probes("f16", device_.has_f16() ? std::vector{2} : std::vector<int>());
  add("f32", f32);
  if (device_.has_f64()) {
    // Only these have f64 tensor cores. Elsewhere the matmul takes seconds, and gains nothing.
    const Count architecture = device_.limits().architecture;
    const bool has_tensors = architecture == 80 || architecture == 90 || architecture == 100;
    add("f64", joined(fma_probes("f64", is_cpu_ ? std::vector{4, 8} : std::vector{1}),
                      has_tensors ? blas_probes("f64", BlasType::kF64) : std::vector<Probe>()));
  }
  add("f16_fma", f16);
  if (is_cpu_) return;
  // A matmul of f16 values may use whichever unit is fastest.
  add("f16",
      joined(joined(f32, f16), joined(tensor_probes("f16", BlasType::kF16, 16, 70),
                                      tensor_probes("f16_sums", BlasType::kF16Sums, 16, 70))));
  add("bf16", tensor_probes("bf16", BlasType::kBf16, 16, 80));
  add("tf32", tensor_probes("tf32", BlasType::kTf32, 8, 80));
  add("int8", tensor_probes("int8", BlasType::kInt8, 32, 75));
  add("fp8", tensor_probes("fp8", BlasType::kFp8, 32, 89));
}

void GpuProber::add_memory(std::vector<RoofProbes>& roofs) {
  // A launch moves all of the memory's bytes, on addresses that repeat after `within`.
  const auto add = [&](const std::string& pattern, Count within) {
    for (const int width : is_cpu_ ? std::vector{16, 64} : std::vector{16}) {
      const Count block_shared_bytes = kProbeVectors * width;
      const gpu::ProbeArguments arguments{
          0, gpu::narrow(std::max<Count>(1, within / block_shared_bytes)), kNeverSeen, 0};
      roofs.back().probes.push_back(
          probe_of(fmt::format("{}, {}-byte vectors", pattern, width),
                   static_cast<double>(pattern == "update" ? 2 * bytes_ : bytes_),
                   launcher(gpu::probes_program(), fmt::format("probe_{}_{}", pattern, width),
                            bytes_ / block_shared_bytes, arguments),
                   pattern == "read" || pattern == "stream"));
    }
  };
  for (const CacheLevel& level : device_.description().caches) {
    roofs.push_back(
        {false, {.name = level.name, .threads = 0, .capacity_bytes = level.total_bytes}, {}});
    add("read", std::min(bytes_, level.total_bytes / 4));
    // OpenCL tells nothing of nearer caches, and a roof has to be above them too.
    if (!device_.limits().is_cuda()) add("read", 512 * kKiB);
  }
  roofs.push_back({false, {std::string(kMainMemory), 0}, {}});
  for (const char* pattern : {"read", "stream", "copy", "update"}) add(pattern, bytes_);
}

std::vector<RoofProbes> GpuProber::roofs() {
  std::vector<RoofProbes> roofs;
  add_compute(roofs);
  add_memory(roofs);
  return roofs;
}

std::vector<LaunchCost> GpuProber::launch_costs() {
  const Probe empty = probe_of("launch", 1, launcher(gpu::probes_program(), "probe_launch", 1, {}));
  std::vector<double> rates(9);
  std::generate(rates.begin(), rates.end(), empty.run);
  return {{0, 1 / median(rates)}};
}

std::vector<Warning> GpuProber::warnings() const {
  std::vector<Warning> warnings = device_.warnings();
  if (!unprobed_.empty())
    warnings.push_back(
        {"unprobed_unit",
         fmt::format("cuBLAS did not multiply {}, so that roof may be low or missing.",
                     first_few(unprobed_))});
  if (!is_cpu_ && !device_.limits().is_cuda())
    warnings.push_back(
        {"unprobed_unit",
         "OpenCL does not reach matrix units. Code that uses them may exceed the compute roofs."});
  if (bytes_ < kTimesTheCache / 2 * device_.description().cache_bytes())
    warnings.push_back(small_probe(bytes_));
  return warnings;
}

}  // namespace rooftree
