#include "tasks/floor/plan.h"

#include "base/ranges.h"
#include "measure/profiler.h"
#include "runtime/planner.h"

namespace rooftree {

Assessment plan_operator(const PlanRequest& request, const Progress& progress) {
  const Op& op = request.op;
  available_instruction_sets(request.place.isa);  // No plan depends on it, but it must exist.
  const auto [machine, device, threads] =
      resolve_target(request.place, MissingRoofs::kLeaveOut, progress);
  const CacheState cache = request.is_hot ? CacheState::kHot : CacheState::kCold;
  const PlanResult result = plan_op(op, device, request.kernel);
  const auto* plan = std::get_if<Plan>(&result);
  Profile profile = plan != nullptr ? plan_profile({workload_of(op), {*plan}}, device, cache)
                                    : refused_profile(op, std::get<Refusal>(result), device, cache);
  profile.command = "plan";
  profile.threads = threads;
  if (plan != nullptr && device.gpu && device.kind != "cpu")
    append(profile.warnings, untested_gpu_warnings(*device.gpu));
  return assess(std::move(profile), machine);
}

Assessment assess_operator(const Op& op, bool is_hot, const Machine& machine,
                           std::vector<double> samples) {
  const std::vector reuse(operands_of(op).size(), is_hot ? cost_of(op).bytes : kUnknownReuse);
  Profile profile;
  profile.device = machine.name;
  profile.threads = machine.threads;
  profile.cache_state = is_hot ? "hot" : "cold";
  profile.rows = {{.name = std::string(name_of(op)),
                   .op = op,
                   .calls = 1,
                   .reuse_bytes = reuse,
                   .samples = samples}};
  profile.samples = std::move(samples);
  return assess(std::move(profile), machine);
}

}  // namespace rooftree
