#include "tasks/measure/bench.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/format.h"
#include "base/ranges.h"
#include "base/statistics.h"
#include "base/text.h"
#include "measure/sampling.h"
#include "measure/self_check.h"
#include "records/stage_profile.h"
#include "runtime/planner.h"
#include "runtime/step.h"
#include "tasks/measure/bench_cases.h"
#include "tasks/measure/bench_plugin.h"
#include "tasks/measure/measuring.h"

namespace rooftree {
namespace {

Profile measure(const BenchCase& one, Count count, Device& device, const BenchRequest& request,
                const Progress& progress) {
  const RunOptions options{.cache = request.is_hot ? CacheState::kHot : CacheState::kCold,
                           .repeats = count};
  Profile label;
  label.command = "bench";
  return measure_step(plan_step(one.op, device.description(), one.choice), device, options, label,
                      request.place, progress);
}

std::string name_of_case(const BenchCase& one, const Plan& plan, const DeviceDescription& device) {
  std::string name = one.name + " " + plan.kernel;
  for (const auto& [key, value] : one.choice.tuning) {
    name += fmt::format(" {}={}", key, value);
    for (const auto& [setting, used] : plan.settings) {
      if (setting == key && used != value) name += fmt::format(" (ran {})", used);
    }
  }
  const PlanResult usual = plan_op(one.op, device);
  const auto* chosen = std::get_if<Plan>(&usual);
  const bool is_default =
      chosen != nullptr && chosen->kernel == plan.kernel && chosen->settings == plan.settings;
  return trimmed(name) + (is_default && !(one.choice.kernel.empty() && one.choice.tuning.empty())
                              ? " (default)"
                              : "");
}

// A sweep's cases are interleaved in rounds, so that a machine whose speed drifts favours none.
constexpr Count kRounds = 5;

// With no count asked for, all rounds together take about two seconds.
Count repeats_in_round(Count round, Count asked, const std::vector<double>& samples) {
  if (asked > 0) return (asked + kRounds - 1 - round) / kRounds;
  constexpr Sampling kEachRound{
      .seconds = Sampling().seconds / (kRounds - 1), .fewest = 1, .most = 50};
  return samples.empty() ? 1 : kEachRound.samples_for(median(samples));
}

// One profile, with a row for each case that its kernel takes.
Profile measure_all(const BenchSweep& sweep, Device& device, const BenchRequest& request,
                    const Progress& progress) {
  std::optional<Profile> all;
  Conditions conditions;
  std::vector<std::string> refused;
  std::vector<const BenchCase*> taken;
  const Count asked = request.repeats.value_or(0);
  const auto keep = [&](const Profile& measured) {
    conditions.add(measured.conditions);
    append_new_codes(all->warnings, measured.warnings);
  };
  for (const BenchCase& one : sweep.cases) {
    const PlanResult result = plan_op(one.op, device.description(), one.choice);
    if (const auto* refusal = std::get_if<Refusal>(&result)) {
      if (std::count(refused.begin(), refused.end(), refusal->reason) == 0)
        refused.push_back(refusal->reason);
      continue;
    }
    const Profile measured =
        measure(one, repeats_in_round(0, asked, {}), device, request, progress);
    if (!all) (all = measured)->rows.clear();
    all->rows.push_back(measured.rows.front());
    all->rows.back().name = name_of_case(one, std::get<Plan>(result), device.description());
    taken.push_back(&one);
    keep(measured);
  }
  if (!all) reject("cannot run any case of {}: {}", sweep.shared, refused.front());
  for (Count round = 1; round < kRounds && (asked == 0 || round < asked); ++round) {
    for (std::size_t i = 0; i < taken.size(); ++i) {
      Row& row = all->rows[i];
      const Profile measured = measure(*taken[i], repeats_in_round(round, asked, row.samples),
                                       device, request, progress);
      const Row& again = measured.rows.front();
      row.samples.insert(row.samples.end(), again.samples.begin(), again.samples.end());
      if (!again.verification->passed) row.verification = again.verification;
      keep(measured);
    }
  }
  if (!refused.empty())
    all->warnings.push_back(
        {"skipped", fmt::format("Some cases are left out: {}.", first_few(refused))});
  if (all->rows.size() > 1) {
    all->label = sweep.shared;
    all->samples.clear();
    all->planned_memory.clear();
  } else {
    all->samples = all->rows.front().samples;
  }
  all->conditions = std::move(conditions);
  return *std::move(all);
}

void require_staged_decode(const BenchSweep& sweep) {
  const auto* op = std::get_if<Attention>(&sweep.cases.front().op);
  if (sweep.cases.size() > 1 || op == nullptr || sweep.cases.front().choice.kernel != "staged" ||
      op->queries * op->batch > 1 || op->value_dim != op->head_dim)
    reject(
        "--stage-profile is for one case of attention with --kernel staged, one query, batch=1, "
        "and value_dim as head_dim");
}

std::string stage_profile_of(const Row& row) {
  const auto& op = std::get<Attention>(row.op);
  std::vector<std::pair<std::string, double>> seconds;
  for (std::size_t i = 0; i < row.stage_seconds.size(); ++i)
    seconds.emplace_back(row.stage_traffic[i].first, row.stage_seconds[i]);
  return to_text(
      to_json(StageProfile{op, row.settings[1].second, row.settings[0].second, op.tokens,
                           row.scratch->regions[0].second, row.scratch->regions[1].second},
              seconds));
}

}  // namespace

BenchResult bench_operator(const BenchRequest& request, const Progress& progress) {
  require_range("--repeats", request.repeats, 1, kMostRepeats);
  if (request.plugin) return bench_plugin(request, progress);
  const std::unique_ptr<Device> device = request.place.device.open();
  const BenchSweep sweep = expand_sweep(request, device->description());
  if (request.wants_stage_profile) require_staged_decode(sweep);
  for (const BenchCase& one : sweep.cases) check_mma_kernels(workload_of(one.op), *device);
  Profile measured =
      sweep.cases.size() > 1
          ? measure_all(sweep, *device, request, progress)
          : measure(sweep.cases.front(), request.repeats.value_or(0), *device, request, progress);
  BenchResult result{assess_beside(std::move(measured), *device, request.place.machine, progress)};
  if (request.wants_stage_profile && !result.assessment->any_row_wrong())
    result.stage_profile = stage_profile_of(result.assessment->profile.rows.front());
  return result;
}

}  // namespace rooftree
