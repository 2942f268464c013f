#include <fmt/ranges.h>

#include <cmath>

#include "base/format.h"
#include "ops/spec.h"
#include "records/titles.h"
#include "report/cells.h"
#include "report/report.h"
#include "report/row_tables.h"
#include "report/screens.h"
#include "report/sections.h"
#include "report/time_scale.h"

namespace rooftree {
namespace {

// With more of the time uncounted than this, the percent of optimal is only a lower limit.
constexpr double kNotableShare = 0.01;

bool is_one_operator(const Profile& profile) {
  return !profile.step && !profile.is_foreign() && profile.rows.size() == 1;
}

// The floor of a few of a served step's kernels would read as that of the step.
bool hides_floor(const Assessment& assessment) {
  return assessment.profile.stall_seconds && !assessment.total.has_verdict &&
         !assessment.profile.model;
}

std::string step_headline(const Assessment& assessment) {
  const Totals& total = assessment.total;
  std::string text = step_title(assessment.profile) + ":";
  if (total.seconds) {
    text += fmt::format(" {} ({} tok/s).", format_seconds(*total.seconds),
                        three_digits(*assessment.tokens_per_second()));
  }
  if (hides_floor(assessment)) return text;
  if (total.floor_seconds) text += " Floor " + format_seconds(*total.floor_seconds);
  if (const auto rate = assessment.floor_tokens_per_second())
    text += fmt::format(" (at most {} tok/s)", three_digits(*rate));
  return text;
}

std::string work_headline(const Assessment& assessment) {
  const Totals& total = assessment.total;
  const Profile& profile = assessment.profile;
  std::string text =
      (is_one_operator(profile) ? spec_of(profile.rows.front().op) : step_title(profile)) + ":";
  text += total.seconds
              ? fmt::format(" {}{}.", format_seconds(*total.seconds),
                            profile.samples.empty() && profile.rows.size() > 1 ? " in sum" : "")
              : fmt::format(" {} and {}.", format_si(static_cast<double>(total.flops), "FLOP"),
                            format_bytes(total.bytes));
  if (total.floor_seconds && !hides_floor(assessment))
    text += " Floor " + format_seconds(*total.floor_seconds);
  return text;
}

Paragraph headline(const Assessment& assessment) {
  std::string text =
      assessment.profile.step ? step_headline(assessment) : work_headline(assessment);
  const Totals& total = assessment.total;
  if (const auto percent = total.percent_of_optimal()) {
    const bool is_partial = total.uncounted_seconds > kNotableShare * *total.seconds;
    text +=
        fmt::format(": {}{} of optimal", is_partial ? "at least " : "", format_percent(percent));
  }
  return verdict_headline(text.ends_with('.') ? text : text + ".", assessment);
}

Table group_table(const Assessment& assessment) {
  const TimeScale time(*assessment.total.seconds);
  Table table{{{"operator"},
               {"calls", true},
               {"time " + time.unit, true},
               {"floor " + time.unit, true},
               {"to gain", true},
               {"optimal", true},
               {"bound"},
               {"rate", true}},
              {}};
  const auto add = [&](const std::string& name, const Totals& totals) -> std::vector<std::string>& {
    return table.rows.emplace_back(std::vector{name, std::to_string(totals.calls),
                                               time(totals.seconds), time(totals.floor_seconds),
                                               time(totals.gain_seconds())});
  };
  const std::vector<Group>& groups = assessment.groups;
  const std::size_t shown = groups.size() <= kMostGroups ? groups.size() : kMostGroups - 1;
  for (std::size_t i = 0; i < shown; ++i) {
    const Totals& totals = groups[i].totals;
    const std::optional<Floor>& floor = assessment.rows[groups[i].main_row].floor;
    std::vector<std::string>& cells = add(groups[i].name, totals);
    cells.push_back(format_percent(totals.percent_of_optimal()));
    cells.push_back(floor ? bound_label(*floor) : totals.uncounted_seconds > 0 ? "uncounted" : "");
    cells.push_back(rate_cell(totals, floor));
  }
  Totals rest;
  for (std::size_t i = shown; i < groups.size(); ++i) rest.add(groups[i].totals);
  if (rest.calls > 0) add(fmt::format("{} more", groups.size() - shown), rest);
  if (is_one_operator(assessment.profile) || !assessment.between_operators_seconds) return table;
  const auto add_gap = [&](const char* name, double seconds) {
    table.rows.push_back(
        {name, "", time(seconds), "", assessment.total.gain_seconds() ? time(seconds) : ""});
  };
  const double between = *assessment.between_operators_seconds;
  if (const std::optional<double> idle = assessment.profile.idle_seconds) {
    add_gap("device idle", *idle);
    if (*idle - between > 1e-4 * *assessment.total.seconds)
      add_gap("minus stream overlap", between - *idle);
  } else if (std::abs(between) > 1e-9 * *assessment.total.seconds ||
             !assessment.profile.is_foreign()) {
    add_gap(between >= 0 ? "between operators" : "minus timer overhead", between);
  }
  return table;
}

Section operator_facts(const Assessment& assessment) {
  const Row& row = assessment.profile.rows.front();
  const RowAssessment& assessed = assessment.rows.front();
  Verbatim facts;
  const auto add = [&](std::string_view name, const std::string& text) {
    facts.lines.push_back(fmt::format("{:<10}{}", name, text));
  };
  const Totals& totals = assessed.totals;
  add("work",
      fmt::format("{} FLOP, {} bytes{}", totals.has_flops ? with_commas(totals.flops) : "unknown",
                  totals.has_bytes ? with_commas(totals.bytes) : "unknown",
                  totals.intensity()
                      ? fmt::format(", {} FLOP per byte", three_digits(*totals.intensity()))
                      : ""));
  if (assessed.floor && !assessed.totals.seconds) add("bound", bound_label(*assessed.floor));
  std::string kernel = row.kernel.value_or("none");
  for (const auto& [name, value] : row.settings) kernel += fmt::format(", {}={}", name, value);
  add("kernel", kernel);
  for (const LaunchShape& launch : row.launches) {
    add("launch", fmt::format("{}: {} of {} threads, with {} + {} bytes of shared memory",
                              launch.kernel, counted(launch.groups, "block"), launch.threads,
                              with_commas(launch.static_shared_bytes),
                              with_commas(launch.dynamic_shared_bytes)));
  }
  if (row.scratch) {
    std::string scratch = with_commas(row.scratch->planned_bytes()) + " bytes planned";
    if (!row.scratch->regions.empty())
      scratch += fmt::format(" ({})", list_bytes(row.scratch->regions));
    if (row.scratch->measured_bytes)
      scratch += fmt::format(", {} used", with_commas(*row.scratch->measured_bytes));
    if (const auto peak = row.scratch->allocator_peak_bytes)
      scratch += fmt::format(", allocator's peak {}", with_commas(*peak));
    add("scratch", scratch);
  }
  if (assessed.traffic_bytes) {
    add("traffic", fmt::format("{} bytes planned ({})", with_commas(*assessed.traffic_bytes),
                               list_bytes(row.stage_traffic)));
  }
  std::vector<std::string> stages;
  for (std::size_t i = 0; i < row.stage_seconds.size(); ++i)
    stages.push_back(row.stage_traffic[i].first + " " + format_seconds(row.stage_seconds[i]));
  if (!stages.empty()) add("stages", fmt::to_string(fmt::join(stages, ", ")));
  if (const auto& check = row.verification) {
    add("verified",
        fmt::format("{}: {} values against float64; precision: {}", check->passed ? "yes" : "NO",
                    with_commas(check->values_checked), check->precision));
  }
  return {facts};
}

Paragraph method(const Assessment& assessment) {
  const Profile& profile = assessment.profile;
  if (profile.samples.empty()) return {"Each row was timed separately."};
  if (const auto stalls = profile.stall_seconds) {
    const std::string apart =
        *stalls > 0
            ? fmt::format(" It leaves out {} of stalls{}, in which the device waited for the host.",
                          format_seconds(*stalls), profile.samples.size() > 1 ? " per step" : "")
            : "";
    return {(profile.samples.size() > 1
                 ? fmt::format("The time is the median of {} steps.", profile.samples.size())
                 : "The time is that of one step.") +
            apart};
  }
  if (profile.idle_seconds)
    return {"The time runs from the device's first recorded work to its last."};
  std::string text = profile.samples.size() == 1
                         ? "One repeat"
                         : fmt::format("Median of {} repeats", profile.samples.size());
  if (assessment.spread)
    text += fmt::format(", interquartile range {}", format_percent(100 * *assessment.spread));
  text += ".";
  if (const auto overhead = assessment.timer_overhead_seconds) {
    text += fmt::format(" Timing each operator changed the step time by {:+.1f}%.",
                        100 * *overhead / *assessment.total.seconds);
  }
  const auto verified = [](const Row& row) { return row.verification && row.verification->passed; };
  if (profile.step && std::all_of(profile.rows.begin(), profile.rows.end(), verified))
    text += " Every operator's output was checked against a float64 reference.";
  return {text};
}

Section own_kernels(const Assessment& assessment) {
  const TimeScale time(*assessment.total.seconds);
  Table table{{{"operator"},
               {"calls", true},
               {"theirs " + time.unit, true},
               {"ours " + time.unit, true},
               {"floor " + time.unit, true},
               {"speed-up", true},
               {"our kernel"}},
              {}};
  for (const Group& group : assessment.groups) {
    const Row& row = assessment.profile.rows[group.main_row];
    if (!row.own_kernel) continue;
    const double theirs = assessment.seconds_without_timers(group.main_row);
    table.rows.push_back(
        {row.title(), std::to_string(row.calls), time(theirs), time(row.own_kernel->seconds),
         time(assessment.rows[group.main_row].totals.floor_seconds),
         fmt::format("{:.2f}x", theirs / row.own_kernel->seconds), row.own_kernel->name});
  }
  if (table.rows.empty()) return {};
  const char* overhead = assessment.timer_overhead_seconds > 0
                             ? " The timers' overhead is subtracted from theirs."
                             : "";
  return {Paragraph{fmt::format(
              "Rooftree's own kernels were timed on the same shapes on this machine.{}", overhead)},
          fitted(table)};
}

}  // namespace

Page first_screen(const Assessment& assessment, const Detail& detail) {
  const bool timed = assessment.total.seconds.has_value();
  Page page{{headline(assessment), subject_of(assessment.profile)}};
  if (assessment.machine) page.back().emplace_back(roofs_used(assessment));
  if (detail.wide) {
    page.push_back({wide_table(assessment)});
  } else if (timed) {
    page.push_back({fitted(group_table(assessment))});
  }
  if (is_one_operator(assessment.profile)) page.push_back(operator_facts(assessment));
  page.push_back(layout_section(assessment));
  Section notes = warnings_section(assessment.warnings);
  if (timed) notes.insert(notes.begin(), method(assessment));
  page.push_back(notes);
  if (assessment.has_row_times()) page.push_back(own_kernels(assessment));
  page.push_back(advice_section(assessment.advice));
  return page;
}

}  // namespace rooftree
