#include "cli/options.h"
#include "cli/output.h"
#include "cli/target.h"
#include "measure/profiler.h"
#include "ops/spec.h"

namespace rooftree::cli {
namespace {

ExitCode run_plan(const Arguments& arguments) {
  const Output output(arguments);
  const Op op = given_operator(arguments);
  available_instruction_sets(
      arguments.value("--isa"));  // No plan depends on it, but it must exist.
  const auto [machine, device, threads] = given_target(arguments);

  const CacheState cache = arguments.has("--hot") ? CacheState::kHot : CacheState::kCold;
  const PlanResult result = plan_op(op, device, kernel_choice(arguments));
  const auto* plan = std::get_if<Plan>(&result);
  Profile profile = plan != nullptr ? plan_profile({workload_of(op), {*plan}}, device, cache)
                                    : refused_profile(op, std::get<Refusal>(result), device, cache);
  profile.command = "plan";
  profile.threads = threads;
  if (plan != nullptr && device.gpu && device.kind != "cpu")
    profile.warnings.push_back(gpu_untested());
  return output.write(assess(std::move(profile), machine));
}

}  // namespace

Command plan_command() {
  return {"plan",
          "Show one operator's cost, kernel, scratch and traffic; nothing runs",
          "Operators:\n" + describe_operators() +
              "\nExample:\n  rooftree plan attention tokens=64k q_heads=32 kv_heads=4 head_dim=512 "
              "kv=f32 --explain",
          {operator_options(),
           device_options(),
           kernel_options(),
           {machine_option()},
           detail_options(),
           output_options()},
          run_plan};
}

}  // namespace rooftree::cli
