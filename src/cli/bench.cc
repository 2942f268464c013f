#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/files.h"
#include "base/statistics.h"
#include "base/text.h"
#include "cli/bench_cases.h"
#include "cli/bench_plugin.h"
#include "cli/measuring.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/remote.h"
#include "ops/spec.h"
#include "records/stage_profile.h"

namespace rooftree::cli {
namespace {

Assessment measure(const BenchCase& one, Device& device, const Arguments& arguments, Count count) {
  const RunOptions options{.cache = arguments.has("--hot") ? CacheState::kHot : CacheState::kCold,
                           .repeats = count};
  Profile label;
  label.command = "bench";
  return measure_and_assess(plan_step(one.op, device.description(), one.choice), device, options,
                            label, arguments);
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

// A sweep's cases take turns, so that a machine whose speed drifts favours none.
constexpr Count kRounds = 5;

// With no count asked for, all rounds together take about two seconds.
Count repeats_in_round(Count round, Count asked, const std::vector<double>& samples) {
  if (asked > 0) return (asked + kRounds - 1 - round) / kRounds;
  return samples.empty() ? 1 : std::clamp<Count>(static_cast<Count>(0.5 / median(samples)), 1, 50);
}

// One report, with a row for each case that its kernel takes.
Assessment measure_all(const BenchSweep& sweep, Device& device, const Arguments& arguments) {
  std::optional<Profile> all;
  std::optional<Machine> machine;
  std::vector<std::string> refused;
  std::vector<const BenchCase*> taken;
  const Count asked = repeats(arguments);
  const auto keep = [&](const Assessment& measured) {
    machine = measured.machine;
    for (const Warning& warning : measured.profile.warnings) {
      const auto is_same = [&](const Warning& other) { return other.code == warning.code; };
      if (std::none_of(all->warnings.begin(), all->warnings.end(), is_same))
        all->warnings.push_back(warning);
    }
  };
  for (const BenchCase& one : sweep.cases) {
    const PlanResult result = plan_op(one.op, device.description(), one.choice);
    if (const auto* refusal = std::get_if<Refusal>(&result)) {
      if (std::count(refused.begin(), refused.end(), refusal->reason) == 0)
        refused.push_back(refusal->reason);
      continue;
    }
    const Assessment measured = measure(one, device, arguments, repeats_in_round(0, asked, {}));
    if (!all) (all = measured.profile)->rows.clear();
    all->rows.push_back(measured.profile.rows.front());
    all->rows.back().name = name_of_case(one, std::get<Plan>(result), device.description());
    taken.push_back(&one);
    keep(measured);
  }
  if (!all) reject("cannot run any case of {}: {}", sweep.shared, refused.front());
  for (Count round = 1; round < kRounds && (asked == 0 || round < asked); ++round) {
    for (std::size_t i = 0; i < taken.size(); ++i) {
      Row& row = all->rows[i];
      const Assessment measured =
          measure(*taken[i], device, arguments, repeats_in_round(round, asked, row.samples));
      const Row& again = measured.profile.rows.front();
      row.samples.insert(row.samples.end(), again.samples.begin(), again.samples.end());
      if (measured.any_row_wrong()) row.verification = again.verification;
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
  return assess(*std::move(all), std::move(machine));
}

void require_staged_decode(const BenchSweep& sweep) {
  const auto* op = std::get_if<Attention>(&sweep.cases.front().op);
  if (sweep.cases.size() > 1 || op == nullptr || sweep.cases.front().choice.kernel != "staged" ||
      op->queries * op->batch > 1 || op->value_dim != op->head_dim)
    reject(
        "--stage-profile is for one case of attention with --kernel staged, one query, batch=1, "
        "and "
        "value_dim as head_dim");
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

ExitCode run_bench(const Arguments& arguments) {
  if (is_remote(arguments)) return run_remotely(bench_command(), arguments);
  const Output output(arguments);
  if (arguments.has("--plugin")) return bench_plugin(arguments, output);
  if (arguments.has("--plugin-timeout")) reject("--plugin-timeout needs --plugin");
  const std::unique_ptr<Device> opened = given_device(arguments).open();
  Device& device = *opened;
  const BenchSweep sweep = given_cases(arguments, device.description());
  const std::string stage_path = arguments.value("--stage-profile");
  if (arguments.has("--stage-profile")) {
    require_staged_decode(sweep);
    check_writable(stage_path, arguments.has("--force"));
  }
  const Assessment result =
      sweep.cases.size() > 1 ? measure_all(sweep, device, arguments)
                             : measure(sweep.cases.front(), device, arguments, repeats(arguments));
  if (arguments.has("--stage-profile") && !result.any_row_wrong())
    write_file(stage_path, {stage_profile_of(result.profile.rows.front())},
               arguments.has("--force"));
  return output.write(result);
}

}  // namespace

Command bench_command() {
  return {"bench",
          "Verify and time one operator, and measure its scratch; lists of values make a sweep",
          "Operators:\n" + describe_operators() +
              "\nExamples:\n"
              "  rooftree bench matmul m=1 n=4096 k=4096 weights=q4_0\n"
              "  rooftree bench attention tokens=32k q_heads=32 kv_heads=8 head_dim=128 --tune "
              "partitions=4\n"
              "  rooftree bench matmul m=1,4,128 n=4096 k=4096 weights=bf16,q4_K --kernel all\n"
              "  rooftree bench rms_norm rows=512 cols=4096 --plugin ./mine.so",
          {operator_options(),
           device_options(),
           remote_options(),
           kernel_options(),
           {machine_option(),
            repeats_option(),
            {"--plugin", Option::kValue, "LIBRARY", "Check and time your own kernel beside ours"},
            {"--plugin-timeout", Option::kValue, "SECONDS",
             "When one of its cases counts as hung (default: 60)"},
            {"--stage-profile", Option::kValue, "FILE",
             "With --kernel staged, also write a profile for `rooftree traffic`"}},
           detail_options(),
           output_options()},
          run_bench};
}

}  // namespace rooftree::cli
