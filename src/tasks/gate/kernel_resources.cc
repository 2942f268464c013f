#include "tasks/gate/kernel_resources.h"

#include <nlohmann/json.hpp>

#include "base/numbers.h"
#include "base/text.h"
#include "gpu_kernels/programs.h"
#include "importers/compilers.h"
#include "importers/input.h"
#include "io/encoding.h"
#include "io/files.h"
#include "io/platform.h"
#include "io/sha256.h"
#include "kernels/planning.h"

namespace rooftree {
namespace {

NamedCounts split_kv_regions(const Attention& op, Count partitions) {
  NamedCounts regions;
  for (const Region& region : split_kv_plan(op, partitions).regions)
    regions.emplace_back(region.name, region.bytes);
  return regions;
}

void read_document(const JsonValue& json, ResourceFile& file) {
  if (json.has_key("schema")) {
    file.set = resources_from_json(json);
    return;
  }
  if (!json.has_key("schema_version") && !json.has_key("geometry"))
    reject("is JSON, but neither a receipt nor saved resources");
  file.receipt = json;
  file.violations = violations_of(json, split_kv_regions);
  if (file.violations.empty()) file.set.kernels = pipelines_of(json);
}

// An OpenCL driver compiles at run time, so there the binary is this program, which holds the
// source.
void add_hashes(const GpuProgram& program, bool is_cuda, std::vector<KernelResources>& kernels) {
  const std::string source = sha256_of_bytes(program.opencl_source);
  const std::string binary =
      is_cuda ? sha256_of_bytes({program.cuda_image.data(), program.cuda_image.size()})
              : sha256_of_file(own_code());
  for (KernelResources& kernel : kernels) {
    kernel.source_sha256 = source;
    kernel.binary_sha256 = binary;
  }
}

std::vector<KernelResources> compiled_in(const GpuProgram& program) {
  if (program.cuda_log.empty())
    throw UnavailableError("this build was made without nvcc, so it has no CUDA kernels");
  std::vector<KernelResources> kernels = read_compiler_log(program.cuda_log).kernels;
  add_hashes(program, true, kernels);
  return kernels;
}

// The build that the card would load; or, where its driver would compile PTX, the nearest older
// one.
KernelResources build_for(const Dispatch& dispatch, Count architecture) {
  KernelResources chosen;
  Count best = 0;
  for (const KernelResources& kernel : compiled_in(*dispatch.program)) {
    const Count own = parse_count(kernel.architecture.substr(3));
    const bool is_nearer =
        best == 0 || (best > architecture ? own < best : own > best && own <= architecture);
    if (kernel.symbol != dispatch.kernel || !is_nearer) continue;
    chosen = kernel;
    best = own;
  }
  return chosen;
}

}  // namespace

ResourceFile read_resources(const std::string& path) {
  const std::string bytes = read_file(stdin_or(path), Input::kLargestText);
  ResourceFile file;
  in_context(path, [&] {
    file.set = read_cubin(bytes);
    if (!file.set.kernels.empty()) return;
    const std::string text = as_saved_text(bytes);
    if (trimmed(text.substr(0, 4096)).starts_with('{'))
      return read_document(JsonValue::parse(text), file);
    file.set = read_compiler_log(text);
    if (file.set.kernels.empty())
      reject(
          "names no kernel. Compile with `-Xptxas -v` or `-Rpass-analysis=kernel-resource-usage`, "
          "and keep standard error");
  });
  file.set.path = path;
  file.set.sha256 = sha256_of_bytes(bytes);
  return file;
}

ResourceSet own_resources() {
  ResourceSet set;
  for (const GpuProgram* program : {&gpu::attention_program(), &gpu::mma_program(),
                                    &gpu::matmul_program(), &gpu::rows_program()}) {
    for (KernelResources& kernel : compiled_in(*program)) {
      kernel.threads = gpu::threads_of(kernel.symbol);
      set.kernels.push_back(std::move(kernel));
    }
  }
  set.warnings = {{"gpu_untested", "Of these builds, only those for sm_90 have run on a GPU."},
                  {"block_assumed",
                   "The dynamic shared memory of attention is not counted. Give --op SPEC for a "
                   "real launch configuration."}};
  return set;
}

ResourceSet own_resources(const Plan& plan, const GpuLimits& limits) {
  ResourceSet set;
  for (const Dispatch& dispatch : plan.dispatches) {
    std::vector<KernelResources> one{{.symbol = dispatch.kernel,
                                      .name = dispatch.kernel,
                                      .static_shared_bytes = dispatch.fixed_bytes}};
    if (limits.is_cuda()) {
      one = {build_for(dispatch, limits.architecture)};
    } else {
      add_hashes(*dispatch.program, false, one);
    }
    one[0].threads = one[0].most_threads = dispatch.threads;
    one[0].dynamic_shared_bytes = dispatch.dynamic_bytes;
    set.kernels.push_back(one[0]);
  }
  set.warnings = untested_gpu_warnings(limits);
  return set;
}

JsonOutput own_receipt(const Attention& op, const Plan& plan, const DeviceDescription& device) {
  constexpr Count kWidth = 32;
  const std::vector<KernelResources> kernels = own_resources(plan, *device.gpu).kernels;
  const auto pipeline = [&](const KernelResources& kernel) {
    return JsonOutput{{"thread_execution_width", kWidth},
                      {"max_total_threads_per_threadgroup", *kernel.most_threads},
                      {"threads_per_threadgroup", *kernel.threads},
                      {"static_threadgroup_memory_bytes", *kernel.static_shared_bytes},
                      {"dynamic_threadgroup_memory_bytes", kernel.dynamic_shared_bytes}};
  };
  JsonOutput scratch;
  for (const Region& region : plan.regions) scratch[region.name + "_bytes"] = region.bytes;
  scratch["total_bytes"] = plan.scratch_bytes();
  JsonOutput receipt{
      {"schema_version", 1},
      {"engine", "rooftree"},
      {"workload", kReceiptWorkload},
      {"device",
       {{"name", device.name}, {"max_threadgroup_memory_bytes", device.gpu->block_shared_bytes}}},
      {"geometry",
       {{"query_heads", op.q_heads},
        {"kv_heads", op.kv_heads},
        {"head_dimension", op.head_dim},
        {"value_dimension", op.value_dim},
        {"heads_per_kv", op.group()},
        {"partitions", plan.settings[0].value},
        {"tile_tokens", plan.settings[1].value},
        {"threads_per_threadgroup", *kernels[0].threads},
        {"simdgroups_per_threadgroup", *kernels[0].threads / kWidth},
        {"kv_type", name_of(op.kv)},
        {"window", op.window}}},
      {"scratch", scratch},
      {"first_pass_pipeline_resources", pipeline(kernels[0])},
      {"reducer_pipeline_resources", pipeline(kernels[1])},
      {"metal_source_sha256", kernels[0].source_sha256},
      {"native_binary_sha256", kernels[0].binary_sha256}};
  if (!violations_of(JsonValue::parse(receipt.dump()), split_kv_regions).empty())
    reject(
        "--receipt describes one query of one sequence, whose keys and values are whole multiples "
        "of 16 bytes");
  return receipt;
}

LaunchTarget named_target(const std::string& name, std::string_view what) {
  if (std::optional<LaunchTarget> target = find_target(name)) return *std::move(target);
  reject("{}: '{}' is not one of {}", what, name, target_names());
}

}  // namespace rooftree
