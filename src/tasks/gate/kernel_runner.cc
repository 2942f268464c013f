#include <fmt/ranges.h>

#include "analysis/drift.h"
#include "base/shell.h"
#include "base/text.h"
#include "measure/roof_cache.h"
#include "ops/spec.h"
#include "runtime/step.h"
#include "tasks/gate/kernel_resources.h"
#include "tasks/gate/runner.h"
#include "tasks/measure/measuring.h"
#include "worker/trial_process.h"

namespace rooftree {
namespace {

class KernelRunner final : public GateRunner {
 public:
  KernelRunner(const Policy& policy, const std::string& program, Evidence& evidence,
               const Progress& progress)
      : policy_(policy),
        evidence_(evidence),
        progress_(progress),
        process_{program, policy.timeout_seconds},
        place_(place_of(policy)),
        device_(place_.device.open()->description()) {
    for (const GateSide* side : {&policy.baseline, &policy.candidate}) {
      if (!side->plugin.empty() && device_.gpu)
        reject("a plug-in runs on the CPU, not on {}", policy.device);
      for (const Op& shape : policy.shapes) {
        if (side->plugin.empty()) plan_for(*side, shape);
      }
    }
    if (device_.gpu && device_.kind != "cpu")
      append(evidence.warnings, untested_gpu_warnings(*device_.gpu));
  }

  void check_correctness(Gate& gate) override {
    for (const Op& shape : policy_.shapes) {
      const std::string spec = spec_of(shape);
      const TrialRequest kernel = request_for(policy_.candidate, shape);
      note_command("check the candidate", kernel);
      attempt("run", gate, spec, [&] {
        evidence_.trials.emplace_back(spec, process_.check(kernel));
        gate.add(correctness_of(evidence_.trials.back().second, policy_), spec);
      });
    }
  }

  void check_resources(Gate& gate) override {
    for (const auto& [spec, trial] : evidence_.trials)
      gate.add(scratch_of(trial, !policy_.candidate.plugin.empty(), policy_), spec);
    if (device_.kind == "cpu") return gate.add(compiled_limits_on_a_cpu());
    ResourceSet all;
    for (const Op& shape : policy_.shapes) {
      const ResourceSet own = own_resources(plan_for(policy_.candidate, shape), *device_.gpu);
      all.kernels.insert(all.kernels.end(), own.kernels.begin(), own.kernels.end());
    }
    evidence_.resources = assess_resources(all, target_of(*device_.gpu, device_.name));
    gate.add(compiled_limits_of(*evidence_.resources, policy_));
    if (all.kernels.empty() && (policy_.max_spill_bytes || policy_.min_occupancy_percent))
      gate.add(
          {{"compiled", Outcome::kInconclusive, "cuBLAS does not show its kernels' resources"}});
  }

  void check_speed(Gate& gate) override {
    evidence_.machine = resolve_target(place_, MissingRoofs::kMeasure, progress_).machine;
    for (const Op& shape : policy_.shapes)
      attempt("run", gate, spec_of(shape), [&] { time(shape, gate); });
  }

 private:
  TrialRequest request_for(const GateSide& side, const Op& shape) const {
    constexpr Count kRepeatsPerProcess = 5;
    return {.op = shape,
            .device = place_.device,
            .kernel = {lower_case(side.kernel), {side.tuning.begin(), side.tuning.end()}},
            .plugin = side.plugin,
            .is_hot = policy_.hot,
            .repeats = kRepeatsPerProcess};
  }

  Plan plan_for(const GateSide& side, const Op& shape) const {
    return plan_step(shape, device_, request_for(side, shape).kernel).plans.front();
  }

  // The evidence records the `bench` command that does the same work, for a reader to run.
  void note_command(const std::string& purpose, const TrialRequest& request) {
    std::string command =
        fmt::format("rooftree bench {} --device {}", spec_of(request.op), request.device.id());
    if (request.is_hot) command += " --hot";
    if (request.plugin.empty()) command += " --kernel " + shell_quoted(request.kernel.kernel);
    if (!policy_.machine.empty()) command += " --machine " + shell_quoted(policy_.machine);
    if (!request.plugin.empty()) command += " --plugin " + shell_quoted(request.plugin);
    command += fmt::format(" --repeats {}", request.repeats);
    if (request.device.threads > 0) command += fmt::format(" --threads {}", request.device.threads);
    std::vector<std::string> tuning;
    for (const auto& [key, value] : request.kernel.tuning)
      tuning.push_back(fmt::format("{}={}", key, value));
    if (!tuning.empty())
      command += " --tune " + shell_quoted(fmt::to_string(fmt::join(tuning, ",")));
    evidence_.commands.push_back({purpose, command});
  }

  template <class Work>
  static void attempt(const char* name, Gate& gate, const std::string& subject, const Work& work) {
    try {
      work();
    } catch (const CheckError& error) {
      gate.add({{name, Outcome::kFail, error.what()}}, subject);
    }
  }

  void time(const Op& shape, Gate& gate) {
    const std::array sides{request_for(policy_.baseline, shape),
                           request_for(policy_.candidate, shape)};
    note_command("time the baseline", sides[0]);
    note_command("time the candidate", sides[1]);
    std::optional<Profile> candidate;
    Conditions conditions;
    const auto run = [&](int side) {
      try {
        const Profile profile = process_.time(sides[side]);
        conditions.add(profile.conditions);
        if (side == 1) candidate = profile;
        return Timings{profile.device, {{spec_of(shape), "", profile.samples}}};
      } catch (const CheckError& error) {
        if (side == 1) throw;
        throw BaselineFailure(error.what());
      }
    };
    evidence_.comparisons.push_back(
        time_interleaved(policy_, run, policy_.shapes.size(), progress_));
    const ComparedRow& row = evidence_.comparisons.back().rows.front();
    candidate->conditions = conditions;
    const std::unique_ptr<Device> device = place_.device.open();
    const auto floor = [&] {
      evidence_.machine = roofs_beside(*candidate, *device, place_.machine, progress_);
      return assess(*candidate, evidence_.machine).total.floor_seconds;
    };
    // Roofs that no probe renewed may have been measured while the machine was slow.
    if (is_below_floor(row, floor()) && !place_.machine.named)
      cached_or_measured_roofs(*device, true, evidence_.warnings, progress_);
    gate.add(speed_of(row, floor(), conditions, policy_), row.name);
    if (const auto warning = busyness(conditions)) append_new_codes(evidence_.warnings, {*warning});
  }

  const Policy& policy_;
  Evidence& evidence_;
  const Progress& progress_;
  TrialProcess process_;
  Place place_;
  DeviceDescription device_;
};

}  // namespace

std::unique_ptr<GateRunner> kernel_runner(const Policy& policy, const std::string& program,
                                          Evidence& evidence, const Progress& progress) {
  return std::make_unique<KernelRunner>(policy, program, evidence, progress);
}

}  // namespace rooftree
