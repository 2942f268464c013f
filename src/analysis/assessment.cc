#include "analysis/assessment.h"

#include <map>

#include "analysis/advice.h"
#include "analysis/host_floor.h"
#include "analysis/verdict.h"
#include "analysis/warnings.h"
#include "base/statistics.h"

namespace rooftree {
namespace {

std::optional<double> plus(std::optional<double> a, std::optional<double> b) {
  return b ? std::optional(a.value_or(0) + *b) : a;
}

std::optional<double> best_of(const std::vector<double>& samples) {
  return samples.empty() ? std::nullopt
                         : std::optional(*std::min_element(samples.begin(), samples.end()));
}

bool beats_floor(std::optional<double> floor_seconds, std::optional<double> seconds) {
  return floor_seconds && seconds && 100 * *floor_seconds > kAboveRoofPercent * *seconds;
}

// cuBLAS and CUTLASS name their TF32 kernels by the type or by the instruction's shape.
bool names_tf32(const std::string& kernel) {
  return kernel.find("tf32") != std::string::npos ||
         kernel.find("tensorop_s1688gemm_") != std::string::npos;
}

RowAssessment assess_row(const Row& row, const Profile& profile,
                         const std::optional<Roofline>& roofline, bool uses_tf32) {
  const Cost cost = cost_of(row.op);
  RowAssessment result;
  result.totals = {
      row.calls, product(row.calls, cost.flops), product(row.calls, cost.bytes), {}, {}};
  result.totals.has_flops = cost.has_flops;
  result.totals.has_bytes = cost.has_bytes;
  if (!row.samples.empty()) result.totals.seconds = median(row.samples);
  result.best_seconds = best_of(row.samples);
  for (const auto& [stage, bytes] : row.stage_traffic) {
    result.traffic_bytes = sum(result.traffic_bytes.value_or(0), product(row.calls, bytes));
  }
  if (!cost.has_flops && !cost.has_bytes) {
    result.totals.uncounted_seconds = result.totals.seconds.value_or(0);
  } else if (roofline) {
    Floor floor = floor_of(row.op, row.reuse_bytes, *roofline,
                           uses_tf32 || names_tf32(row.kernel.value_or("")));
    if (beats_floor(static_cast<double>(row.calls) * floor.compute_seconds, result.totals.seconds))
      floor = floor_of(row.op, row.reuse_bytes, *roofline, true);
    if (profile.offload && row.is_on_host()) floor = floor_on_host(row, floor, profile);
    if (cost.has_bytes || floor.compute_roof) {
      result.totals.floor_seconds = static_cast<double>(row.calls) * floor.seconds;
      result.floor = std::move(floor);
    } else {
      result.totals.uncounted_seconds = result.totals.seconds.value_or(0);
    }
  }
  return result;
}

void assess_rows(Assessment& assessment, bool uses_tf32) {
  assessment.rows.clear();
  assessment.total = {};
  Totals communication;
  Totals computation;
  for (const Row& row : assessment.profile.rows) {
    assessment.rows.push_back(assess_row(row, assessment.profile, assessment.roofline, uses_tf32));
    assessment.total.add(assessment.rows.back().totals);
    (as_collective(row.op) != nullptr ? communication : computation)
        .add(assessment.rows.back().totals);
  }
  assessment.communication_floor_seconds = communication.floor_seconds;
  assessment.computation_floor_seconds = computation.floor_seconds;
  assessment.total.floor_seconds = std::max(communication.floor_seconds, computation.floor_seconds);
}

double urgency(const Totals& totals) {
  return totals.gain_seconds().value_or(totals.seconds.value_or(totals.floor_seconds.value_or(0)));
}

std::vector<Group> groups_of(const Assessment& assessment) {
  std::vector<Group> groups;
  std::map<std::pair<std::string, bool>, std::size_t> known;
  for (std::size_t row = 0; row < assessment.rows.size(); ++row) {
    const std::string name = assessment.profile.rows[row].title();
    const Totals& totals = assessment.rows[row].totals;
    const auto [entry, is_new] =
        known.emplace(std::pair(name, totals.uncounted_seconds > 0), groups.size());
    if (is_new) groups.push_back({name, {}, row});
    Group& group = groups[entry->second];
    group.totals.add(totals);
    if (urgency(totals) > urgency(assessment.rows[group.main_row].totals)) group.main_row = row;
  }
  std::stable_sort(groups.begin(), groups.end(), [](const Group& a, const Group& b) {
    return urgency(a.totals) > urgency(b.totals);
  });
  return groups;
}

}  // namespace

std::optional<double> Totals::percent_of_optimal() const {
  return has_verdict && seconds && floor_seconds ? std::optional(100 * *floor_seconds / *seconds)
                                                 : std::nullopt;
}

std::optional<double> Totals::gain_seconds() const {
  return has_verdict && seconds && floor_seconds
             ? std::optional(*seconds - uncounted_seconds - *floor_seconds)
             : std::nullopt;
}

std::optional<double> Totals::flops_per_second() const {
  return seconds && has_flops ? std::optional(static_cast<double>(flops) / *seconds) : std::nullopt;
}

std::optional<double> Totals::bytes_per_second() const {
  return seconds && has_bytes ? std::optional(static_cast<double>(bytes) / *seconds) : std::nullopt;
}

std::optional<double> Totals::intensity() const {
  if (!has_flops || bytes == 0) return std::nullopt;
  return static_cast<double>(flops) / static_cast<double>(bytes);
}

std::optional<Count> Totals::known_flops() const {
  return has_flops ? std::optional(flops) : std::nullopt;
}

std::optional<Count> Totals::known_bytes() const {
  return has_bytes ? std::optional(bytes) : std::nullopt;
}

void Totals::add(const Totals& other) {
  calls = sum(calls, other.calls);
  flops = sum(flops, other.flops);
  bytes = sum(bytes, other.bytes);
  seconds = plus(seconds, other.seconds);
  floor_seconds = plus(floor_seconds, other.floor_seconds);
  uncounted_seconds += other.uncounted_seconds;
  has_flops = has_flops || other.has_flops;
  has_bytes = has_bytes || other.has_bytes;
  has_verdict = has_verdict && other.has_verdict;
}

double Assessment::tokens() const {
  const std::optional<Speculation>& speculation = profile.speculation;
  return static_cast<double>(profile.step->tokens()) *
         (speculation ? expected_tokens(speculation->drafts, speculation->acceptance) : 1);
}

std::optional<double> Assessment::token_rate(std::optional<double> seconds) const {
  return profile.step && seconds > 0 ? std::optional(tokens() / *seconds) : std::nullopt;
}

std::optional<double> Assessment::floor_without_overlap_seconds() const {
  return plus(computation_floor_seconds, communication_floor_seconds);
}

bool Assessment::any_row_wrong() const {
  return std::any_of(profile.rows.begin(), profile.rows.end(),
                     [](const Row& row) { return row.verification && !row.verification->passed; });
}

double Assessment::seconds_without_timers(std::size_t row) const {
  const Totals& own = rows[row].totals;
  const double share = static_cast<double>(own.calls) / static_cast<double>(total.calls);
  const double overhead = std::max(0.0, timer_overhead_seconds.value_or(0)) * share;
  return std::max(*own.seconds - overhead, std::min(*own.seconds, own.floor_seconds.value_or(0)));
}

Totals Assessment::totals_on(bool host) const {
  Totals totals;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (profile.rows[i].is_on_host() == host) totals.add(rows[i].totals);
  }
  return totals;
}

std::optional<double> Assessment::implied_host_rate() const {
  if (!profile.offload || profile.step->phase != "decode" || !total.seconds ||
      !profile.no_verdict_reason.empty())
    return std::nullopt;
  const double left = *total.seconds - totals_on(false).floor_seconds.value_or(0);
  const Count bytes = totals_on(true).bytes;
  return left > 0 && bytes > 0 ? std::optional(static_cast<double>(bytes) / left) : std::nullopt;
}

std::string Assessment::main_bound() const {
  if (communication_floor_seconds > computation_floor_seconds) return "link";
  std::map<std::string, double> seconds;
  for (const RowAssessment& row : rows) {
    if (row.floor && row.floor->bound != "link")
      seconds[row.floor->bound] += *row.totals.floor_seconds;
  }
  const auto most =
      std::max_element(seconds.begin(), seconds.end(),
                       [](const auto& a, const auto& b) { return a.second < b.second; });
  return most == seconds.end() ? "" : most->first;
}

Assessment assess(Profile profile, std::optional<Machine> machine) {
  Assessment assessment;
  assessment.profile = std::move(profile);
  assessment.machine = std::move(machine);
  const Profile& run = assessment.profile;
  if (assessment.machine) assessment.roofline = roofline_of(*assessment.machine, run.threads);
  assess_rows(assessment, false);
  // Where only the step was timed, only the step's time can show TF32.
  if (!run.has_row_times() && !run.samples.empty() &&
      beats_floor(assessment.total.floor_seconds, median(run.samples)))
    assess_rows(assessment, true);
  if (run.source == ProfileSource::kCounted && run.step)
    assessment.limits = limits_of(run, assessment.machine);
  assessment.no_verdict_reason = reason_for_no_verdict(assessment);
  if (!assessment.no_verdict_reason.empty()) {
    assessment.total.has_verdict = false;
    for (RowAssessment& row : assessment.rows) row.totals.has_verdict = false;
  }
  assessment.groups = groups_of(assessment);
  if (!run.samples.empty()) {
    const double wall = median(run.samples);
    if (assessment.total.seconds)
      assessment.between_operators_seconds = wall - *assessment.total.seconds;
    assessment.total.seconds = wall;
    assessment.best_seconds = best_of(run.samples);
    if (run.samples.size() > 1) assessment.spread = spread(run.samples);
  }
  if (run.is_foreign() && !run.samples.empty() && !run.samples_with_timers.empty()) {
    assessment.timer_overhead_seconds = median(run.samples_with_timers) - median(run.samples);
  } else if (!run.samples.empty() && run.samples_with_timers.size() == run.samples.size()) {
    // Neighbouring passes meet the same load, so their differences are steadier than medians.
    std::vector<double> differences;
    for (std::size_t i = 0; i < run.samples.size(); ++i)
      differences.push_back(run.samples_with_timers[i] - run.samples[i]);
    assessment.timer_overhead_seconds = median(differences);
  }
  if (run.speculation && assessment.total.floor_seconds) {
    // Under other roofs, the rows' floor is no longer the one that was kept.
    const double kept = run.speculation->floors.round_seconds(run.speculation->drafts);
    if (std::abs(*assessment.total.floor_seconds / kept - 1) < 1e-9)
      assessment.outlook = outlook_of(*run.speculation);
  }
  assessment.warnings = warnings_of(assessment);
  assessment.advice = advice_for(assessment);
  return assessment;
}

}  // namespace rooftree
