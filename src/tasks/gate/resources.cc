#include "tasks/gate/resources.h"

#include <nlohmann/json.hpp>

#include "base/ranges.h"
#include "runtime/step.h"
#include "tasks/gate/kernel_resources.h"

namespace rooftree {
namespace {

std::optional<DeviceDescription> chosen_gpu(const ResourcesRequest& request,
                                            const Progress& progress) {
  if (!request.place) return std::nullopt;
  if (request.architecture)
    reject("--arch cannot go with --machine or --device, which have their own");
  DeviceDescription device =
      resolve_target(*request.place, MissingRoofs::kLeaveOut, progress).device;
  if (!device.gpu)
    reject("{} has no limits for GPU kernels; name a GPU, or give --arch", device.name);
  // A receipt's format is that of one tile of keys and values, as in the portable kernel.
  device.gpu->avoids_mma = request.writes_receipt;
  return device;
}

Plan plan_with_own_kernels(const ResourcesRequest& request, const DeviceDescription& gpu) {
  Plan plan = plan_step(*request.op, gpu, request.kernel).plans.front();
  if (plan.dispatches.empty())
    reject("kernel {} launches nothing of Rooftree's own; choose another with --kernel",
           plan.kernel);
  return plan;
}

ResourceAssessment assess_file(ResourceFile file, std::optional<LaunchTarget> target,
                               const ResourcesRequest& request) {
  if (!target && file.receipt) {
    const JsonValue device = file.receipt->at("device");
    target = {device.at("name").string(), kMostResources,
              device.at("max_threadgroup_memory_bytes").count()};
  }
  std::vector<KernelResources>& kernels = file.set.kernels;
  std::erase_if(kernels,
                [&](const KernelResources& kernel) { return !kernel.is_called(request.match); });
  if (kernels.empty() && !request.match.empty())
    reject("--match: no kernel's name has '{}'", request.match);
  for (KernelResources& kernel : kernels) {
    if (request.block_threads) kernel.threads = request.block_threads;
    kernel.dynamic_shared_bytes =
        request.dynamic_shared_bytes.value_or(kernel.dynamic_shared_bytes);
  }
  return assess_resources(std::move(file.set), target);
}

// Returns false if the file is a receipt that breaks a rule.
bool note_violations(const ResourceFile& file, ResourcesResult& result) {
  for (const std::string& violation : file.violations)
    result.violations.push_back(fmt::format("{}: {}", file.set.path, violation));
  return file.violations.empty();
}

}  // namespace

ResourcesResult check_resources(const ResourcesRequest& request, const Progress& progress) {
  require_range("--block", request.block_threads, 1, kMostResources);
  require_range("--dynamic-shared", request.dynamic_shared_bytes, 0, kMostResources);
  const std::optional<DeviceDescription> gpu = chosen_gpu(request, progress);
  std::optional<LaunchTarget> target;
  if (gpu) target = target_of(*gpu->gpu, gpu->name);
  if (request.architecture) target = named_target(*request.architecture, "--arch");

  ResourceFile file;
  if (request.path) {
    file = read_resources(*request.path);
  } else if (request.op) {
    if (!gpu) reject("--op needs --machine or --device, to plan for");
    const Plan plan = plan_with_own_kernels(request, *gpu);
    if (request.writes_receipt) {
      if (plan.kernel != "split_kv") reject("--receipt is for attention on split_kv");
      return {.is_about_receipt = true,
              .document = to_text(own_receipt(std::get<Attention>(*request.op), plan, *gpu))};
    }
    file.set = own_resources(plan, *gpu->gpu);
  } else {
    file.set = own_resources();
  }

  ResourcesResult result{file.receipt.has_value()};
  if (!note_violations(file, result)) return result;
  if (file.receipt && request.analyzes_receipt && !target && !request.baseline_path) {
    result.document = to_text(analysis_of(*file.receipt, file.set.path, file.set.sha256));
    return result;
  }
  if (request.baseline_path) {
    ResourceFile baseline = read_resources(*request.baseline_path);
    if (!note_violations(baseline, result)) return result;
    result.baseline = assess_file(std::move(baseline), target, request);
  }
  result.assessment = assess_file(std::move(file), target, request);
  return result;
}

}  // namespace rooftree
