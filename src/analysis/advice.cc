#include "analysis/advice.h"

#include "analysis/log_advice.h"
#include "base/shell.h"
#include "base/text.h"
#include "ops/spec.h"

namespace rooftree {
namespace {

constexpr std::size_t kLongestName = 60;
// An operator after the first is named if it holds at least this share of the gap.
constexpr double kNotableGapShare = 0.1;

// The measured time less the floor, or the operators' gains if those add up to more.
double gap_seconds(const Assessment& assessment) {
  double gap = 0;
  for (const Group& group : assessment.groups)
    gap += std::max(0.0, group.totals.gain_seconds().value_or(0));
  return std::max(gap, *assessment.total.gain_seconds());
}

Advice slow_operator(const Assessment& assessment, const Group& group, double gap_share) {
  const Profile& profile = assessment.profile;
  const Row& row = profile.rows[group.main_row];
  const std::string finding =
      fmt::format("{} holds {:.0f}% of the gap between the measured time and the floor.",
                  shortened(group.name, kLongestName), 100 * gap_share);
  if (!profile.is_foreign() || row.own_kernel) {
    std::string place = profile.threads > 0 ? fmt::format(" --threads {}", profile.threads) : "";
    for (const std::string& word : profile.place) place += " " + shell_quoted(word);
    return {"slow_operator",
            finding + (row.own_kernel ? " Time Rooftree's kernel for it." : " Time it on its own."),
            fmt::format("rooftree bench {}{}", spec_of(row.op), place)};
  }
  if (std::holds_alternative<Custom>(row.op)) return {"slow_operator", finding};
  return {"slow_operator", finding + " See how its floor is calculated.",
          fmt::format("rooftree plan {} --explain", spec_of(row.op))};
}

// Given where our kernels, as they were timed on the largest rows, would shorten the step
// noticeably.
std::optional<Advice> run_on_own_kernels(const Assessment& assessment) {
  constexpr double kWorthSaying = 0.05;
  const Profile& profile = assessment.profile;
  double saved = 0;
  for (std::size_t i = 0; i < profile.rows.size(); ++i) {
    if (const auto& own = profile.rows[i].own_kernel)
      saved += assessment.seconds_without_timers(i) - own->seconds;
  }
  const double share = saved / *assessment.total.seconds;
  if (profile.run_command.empty() || share < kWorthSaying) return std::nullopt;
  return Advice{"run_on_rooftree",
                fmt::format("On the operators that were compared, Rooftree's kernels would save "
                            "{:.0f}% of this step. Run the same program on them.",
                            100 * share),
                profile.run_command};
}

Advice time_between_operators(const Profile& profile) {
  if (profile.idle_seconds) {
    return {"device_idle",
            "The device is idle for longer than any operator could gain. Launch fewer kernels, "
            "with CUDA graphs or fused kernels. The profiler's own overhead on the host adds to "
            "the idle time."};
  }
  const std::string finding = "More time is lost between operators than in any one of them";
  return {"between_operators",
          finding + (profile.source == ProfileSource::kImportedFile
                         ? ", so look at the program's own code."
                         : ". Run again on a quiet machine, with more repeats.")};
}

std::vector<Advice> advice_on_times(const Assessment& assessment) {
  const Totals& total = assessment.total;
  const auto percent = total.percent_of_optimal();
  if (!percent) return {};
  const bool is_near_floor = *percent >= kNothingToGainPercent;
  // One row above its roof is enough to make a step look better than it is.
  if (assessment.any_row_wrong() || *percent > kAboveRoofPercent ||
      (is_near_floor && has_warning(assessment.warnings, "above_roof")))
    return {
        {"unreliable", "Resolve the warnings first, because these figures cannot be relied on."}};
  if (is_near_floor) {
    return {{"near_floor",
             "The kernels have little left to gain. To go faster, do less work, for example with "
             "smaller weight or KV cache types."}};
  }
  std::vector<Advice> advice;
  const Group& top = assessment.groups.front();
  if (assessment.between_operators_seconds >
      top.totals.gain_seconds().value_or(*top.totals.seconds)) {
    advice.push_back(time_between_operators(assessment.profile));
  } else if (!top.totals.gain_seconds()) {
    advice.push_back({"no_floor", fmt::format("{} takes longer than any other operator could gain, "
                                              "but it has no floor to compare with.",
                                              shortened(top.name, kLongestName))});
  }
  const double gap = gap_seconds(assessment);
  for (const Group& group : assessment.groups) {
    if (!group.totals.gain_seconds()) continue;
    const double share = std::max(0.0, *group.totals.gain_seconds()) / gap;
    if (advice.empty() || share >= kNotableGapShare)
      advice.push_back(slow_operator(assessment, group, share));
  }
  if (assessment.profile.stall_seconds > gap) {
    advice.insert(advice.begin(),
                  {"stalls",
                   "The stalls cost more than all the kernels could gain. Look at what the host "
                   "does in them, such as scheduling or a synchronous copy. Starting the profiler "
                   "also stalls a step, so trace more than a few."});
  }
  if (auto faster = run_on_own_kernels(assessment))
    advice.insert(advice.begin(), *std::move(faster));
  if (auto build =
          assessment.profile.run_command.empty() ? std::nullopt : unoptimized_build(assessment)) {
    build->command = assessment.profile.run_command;
    advice.insert(advice.begin(), *std::move(build));
  }
  return advice;
}

// Given where it would lower the floor noticeably.
std::optional<Advice> narrower_activations(const Assessment& assessment) {
  constexpr double kWorthSaying = 0.05;
  if (!assessment.machine || assessment.machine->is_cpu() ||
      assessment.profile.model->dtype != "f32" || !assessment.total.floor_seconds)
    return std::nullopt;
  double seconds = 0;
  for (std::size_t i = 0; i < assessment.rows.size(); ++i) {
    if (!arithmetic_of(assessment.profile.rows[i].op).is_matmul)
      seconds += *assessment.rows[i].totals.floor_seconds;
  }
  if (seconds <= kWorthSaying * *assessment.total.floor_seconds) return std::nullopt;
  return Advice{
      "narrower_activations",
      fmt::format(
          "Norms and other small operators hold {:.0f}% of this floor. An engine that keeps its "
          "activations in 16 bits (--dtype f16) or fuses these operators has a lower floor.",
          100 * seconds / *assessment.total.floor_seconds)};
}

std::optional<Advice> data_parallel_attention(const Profile& profile) {
  const Count split = profile.layout ? profile.layout->tp : profile.devices;
  const auto has_latent_cache = [](const Row& row) {
    const auto* attention = std::get_if<Attention>(&row.op);
    return (attention != nullptr && attention->latent) || row.name == "latent attention";
  };
  if (split == 1 || profile.offload || std::ranges::none_of(profile.rows, has_latent_cache))
    return std::nullopt;
  const Count devices = profile.layout ? profile.layout->stage_devices() : split;
  return Advice{
      "data_parallel_attention",
      fmt::format("Tensor parallelism cannot split a latent KV cache, so each of {} devices holds "
                  "and reads all of it. For large batches, engines give each device its own "
                  "sequences. Count that with --dp {} --ep {} in place of {}.",
                  split, devices, devices, profile.layout ? "--tp" : "--devices")};
}

std::vector<Advice> advice_on_counts(const Assessment& assessment) {
  std::vector<Advice> advice;
  if (assessment.limits->longest_context == 0) {
    advice.push_back(
        {"does_not_fit",
         fmt::format("The model does not fit at any context length. Try smaller weights "
                     "(--quant or --weights), {}.",
                     assessment.profile.speculation
                         ? "or more devices (--devices)"
                         : "more devices (--tp or --layouts), or part of the model on "
                           "the host (--fit)")});
  }
  if (auto copies = data_parallel_attention(assessment.profile))
    advice.push_back(*std::move(copies));
  if (auto narrower = narrower_activations(assessment)) advice.push_back(*std::move(narrower));
  return advice;
}

}  // namespace

std::vector<Advice> advice_for(const Assessment& assessment) {
  if (assessment.total.seconds && has_warning(assessment.warnings, "busy_machine") &&
      !assessment.any_row_wrong()) {
    return {{"measure_again",
             "Measure again when nothing else is running. On a busy machine, the times do not show "
             "which operator is slow."}};
  }
  if (assessment.is_only_counted())
    return assessment.limits ? advice_on_counts(assessment) : advice_on_logged_run(assessment);
  const Profile& profile = assessment.profile;
  if (!assessment.has_row_times() || (!profile.step && !profile.is_foreign())) return {};
  return advice_on_times(assessment);
}

}  // namespace rooftree
