#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cli/kernel_resources.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/target.h"
#include "cli/terminal.h"
#include "ops/spec.h"
#include "report/kernel_reports.h"
#include "runtime/step.h"

namespace rooftree::cli {
namespace {

// Nothing unless --machine or --device names one.
std::optional<DeviceDescription> given_gpu(const Arguments& arguments) {
  if (!arguments.has("--machine") && !arguments.has("--device")) return std::nullopt;
  if (arguments.has("--arch"))
    reject("--arch cannot go with --machine or --device, which have their own");
  const DeviceDescription device = given_target(arguments).device;
  if (!device.gpu)
    reject("{} has no limits for GPU kernels; name a GPU, or give --arch", device.name);
  return device;
}

ResourceAssessment judge_resources(ResourceSet set, const std::optional<LaunchTarget>& target,
                                   const Arguments& arguments) {
  const std::string part = arguments.value("--match");
  std::erase_if(set.kernels,
                [&](const KernelResources& kernel) { return !kernel.is_called(part); });
  if (set.kernels.empty() && !part.empty()) reject("--match: no kernel's name has '{}'", part);
  for (KernelResources& kernel : set.kernels) {
    if (arguments.has("--block")) kernel.threads = arguments.count("--block", 0, 1, kMostResources);
    kernel.dynamic_shared_bytes =
        arguments.count("--dynamic-shared", kernel.dynamic_shared_bytes, 0, kMostResources);
  }
  return assess_resources(std::move(set), target);
}

// False if it is a receipt that breaks a rule.
bool is_sound(const ResourceFile& file) {
  for (const std::string& violation : file.violations)
    print_diagnostic(fmt::format("{}: {}", file.set.path, violation));
  return file.violations.empty();
}

// OUTPUT is JSON, unless its ending or --format says otherwise.
Output output_for(const Arguments& arguments, bool prefers_json) {
  Arguments chosen = arguments;
  if (arguments.has("OUTPUT")) {
    const std::string path = arguments.value("OUTPUT");
    std::error_code ignored;
    if (arguments.has("--output")) reject("give OUTPUT or --output, not both");
    if (std::filesystem::is_regular_file(path, ignored) && !arguments.has("--force"))
      reject("{}: already exists; --force replaces it, and --baseline compares with it", path);
    chosen = chosen.with("--output", {path});
  }
  if (!arguments.has("--format") && !names_a_format(chosen.value("--output")) &&
      (prefers_json || arguments.has("OUTPUT")))
    chosen = chosen.with("--format", {"json"});
  return Output(chosen, false);
}

ExitCode check_launches(const ResourceAssessment& result) {
  ExitCode code = kDone;
  for (std::size_t i = 0; i < result.occupancies.size(); ++i) {
    const Occupancy& one = result.occupancies[i];
    if (one.fits == true) continue;
    print_diagnostic(fmt::format("{}: {}", shortened(result.set.kernels[i].name, 60),
                                 one.fits ? one.obstacle : "whether it can launch is not known"));
    if (code != kCheckFailed) code = one.fits ? kCheckFailed : kInconclusive;
  }
  return code;
}

ExitCode run_resources(const Arguments& arguments) {
  const std::optional<DeviceDescription> gpu = given_gpu(arguments);
  std::optional<LaunchTarget> target;
  if (gpu) target = target_of(*gpu->gpu, gpu->name);
  if (arguments.has("--arch")) target = named_target(arguments.value("--arch"), "--arch");
  const bool is_own = arguments.has("--own") || arguments.has("--op");
  if (is_own == arguments.has("FILE"))
    reject("give a FILE, or else --own or --op for Rooftree's kernels (see --help)");
  for (const char* key : {"--receipt", "--kernel", "--tune"}) {
    if (arguments.has(key) && !arguments.has("--op")) reject("{} needs --op", key);
  }
  ResourceFile file = is_own ? ResourceFile() : read_resources(arguments.value("FILE"));
  const Output output = output_for(arguments, file.receipt || arguments.has("--receipt"));
  if (arguments.has("--op")) {
    if (!gpu) reject("--op needs --machine or --device, to plan for");
    const Op op = parse_op(arguments.value("--op"));
    const Plan plan = plan_step(op, *gpu, kernel_choice(arguments)).plans.front();
    if (plan.dispatches.empty())
      reject("kernel {} launches nothing of Rooftree's own; choose another with --kernel",
             plan.kernel);
    if (arguments.has("--receipt")) {
      if (plan.kernel != "split_kv" || output.format() != Format::kJson)
        reject("--receipt is JSON, and for attention on split_kv");
      output.write(to_text(own_receipt(std::get<Attention>(op), plan, *gpu)), {});
      return kDone;
    }
    file.set = own_resources(plan, *gpu->gpu);
  } else if (is_own) {
    file.set = own_resources();
  }
  if (!is_sound(file)) return kCheckFailed;
  if (file.receipt && !target && !arguments.has("--baseline") && output.format() == Format::kJson) {
    output.write(to_text(analysis_of(*file.receipt, file.set.path, file.set.sha256)), {});
    return kDone;
  }
  const auto judge = [&](const ResourceFile& one) {
    if (target || !one.receipt) return judge_resources(one.set, target, arguments);
    const JsonValue device = one.receipt->at("device");
    return judge_resources(one.set,
                           LaunchTarget{device.at("name").string(), kMostResources,
                                        device.at("max_threadgroup_memory_bytes").count()},
                           arguments);
  };
  std::optional<ResourceAssessment> before;
  if (arguments.has("--baseline")) {
    const ResourceFile baseline = read_resources(arguments.value("--baseline"));
    if (!is_sound(baseline)) return kCheckFailed;
    before = judge(baseline);
  }
  const ResourceAssessment result = judge(file);
  output.write(render(result, before ? &*before : nullptr, output.format()), result.set.warnings);
  return arguments.has("--check") ? check_launches(result) : kDone;
}

}  // namespace

Command resources_command() {
  return {
      "resources",
      "Set compiled GPU kernels' registers, memory and occupancy against a device's limits",
      "FILE is a build's log with `ptxas -v` or AMD's kernel-resource remarks, a cubin, a receipt "
      "in gem's\n"
      "format, or this command's own JSON. No GPU is needed.\n"
      "\nExamples:\n"
      "  rooftree resources build.log --arch sm_90 --block 128 --dynamic-shared 32k\n"
      "  rooftree resources new.cubin --baseline old.cubin\n"
      "  rooftree resources receipt.json analysis.json\n"
      "  rooftree resources --op 'matmul m=1 n=4096 k=4096 weights=q4_0' --machine h100-sxm",
      {{{"FILE", Option::kValue, "PATH", "The input; - for standard input"},
        {"OUTPUT", Option::kValue, "PATH", "Write here, and not to standard output"},
        {"--baseline", Option::kValue, "FILE", "Show what changed since this other input"},
        {"--match", Option::kValue, "TEXT", "Only the kernels whose names have this"},
        {"--arch", Option::kValue, "NAME",
         "Launch on sm_75 to sm_121, apple, or gfx942 and its like"},
        {"--device", Option::kValue, "NAME", "Launch on cuda:N or opencl:N"},
        {"--machine", Option::kValue, "NAME|FILE",
         "Launch on a GPU of the catalogue, or of saved roofs"},
        {"--block", Option::kValue, "N", "Threads in a group (default: its launch bound, or 256)"},
        {"--dynamic-shared", Option::kValue, "BYTES", "Dynamic group memory (default: 0)"},
        {"--check", Option::kFlag, "",
         "Exit with 1 if a kernel cannot launch, and 3 if that is not known"},
        {"--own", Option::kFlag, "", "Rooftree's own CUDA kernels, in place of FILE"},
        {"--op", Option::kValue, "SPEC", "Those that Rooftree launches for this operator"},
        {"--kernel", Option::kValue, "NAME", "With --op, in place of the default"},
        {"--tune", Option::kValues, "KEY=VALUE", "With --op, a kernel's setting"},
        {"--receipt", Option::kFlag, "", "With --op attention, write a receipt in gem's format"}},
       output_options()},
      run_resources};
}

}  // namespace rooftree::cli
