#include <fmt/ranges.h>

#include <cmath>

#include "base/text.h"
#include "ops/spec.h"
#include "report/parts.h"
#include "report/time_scale.h"

namespace rooftree {
namespace {

// With more of the time uncounted than this, the percent of optimal is only a lower limit.
constexpr double kNotableShare = 0.01;

bool is_one_operator(const Profile& profile) {
  return !profile.step && !profile.is_foreign() && profile.rows.size() == 1;
}

std::string step_headline(const Assessment& assessment) {
  const StepSummary& step = *assessment.profile.step;
  const Totals& total = assessment.total;
  const auto rate = [&](double seconds) {
    return three_digits(static_cast<double>(step.tokens()) / seconds) + " tok/s";
  };
  const bool prefill = step.phase == "prefill";
  std::string text = step_title(assessment.profile) + ":";
  if (total.seconds) {
    text += fmt::format(" {}{} ({}).", format_seconds(*total.seconds),
                        prefill          ? ""
                        : step.batch > 1 ? " per step"
                                         : " per token",
                        rate(*total.seconds));
  }
  if (total.floor_seconds) text += " Floor " + format_seconds(*total.floor_seconds);
  if (total.floor_seconds > 0) text += fmt::format(" ({})", rate(*total.floor_seconds));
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
  if (total.floor_seconds) text += " Floor " + format_seconds(*total.floor_seconds);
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
  return {text.ends_with('.') ? text : text + ".", true};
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
        {name, "", time(seconds), "", assessment.total.floor_seconds ? time(seconds) : ""});
  };
  const double between = *assessment.between_operators_seconds;
  if (const std::optional<double> idle = assessment.profile.idle_seconds) {
    add_gap("device idle", *idle);
    if (*idle - between > 1e-4 * *assessment.total.seconds)
      add_gap("less overlap of streams", between - *idle);
  } else if (std::abs(between) > 1e-9 * *assessment.total.seconds ||
             !assessment.profile.is_foreign()) {
    add_gap(between >= 0 ? "between operators" : "less timers and noise", between);
  }
  return table;
}

Section operator_facts(const Assessment& assessment) {
  const Row& row = assessment.profile.rows.front();
  const RowAssessment& judged = assessment.rows.front();
  Verbatim facts;
  const auto add = [&](std::string_view name, const std::string& text) {
    facts.lines.push_back(fmt::format("{:<10}{}", name, text));
  };
  const Totals& totals = judged.totals;
  add("work",
      fmt::format("{} FLOP, {} bytes{}", totals.has_flops ? with_commas(totals.flops) : "unknown",
                  totals.has_bytes ? with_commas(totals.bytes) : "unknown",
                  totals.intensity()
                      ? fmt::format(", {} FLOP per byte", three_digits(*totals.intensity()))
                      : ""));
  if (judged.floor && !judged.totals.seconds) add("bound", bound_label(*judged.floor));
  std::string kernel = row.kernel.value_or("none");
  for (const auto& [name, value] : row.settings) kernel += fmt::format(", {}={}", name, value);
  add("kernel", kernel);
  for (const LaunchShape& launch : row.launches) {
    add("launch", fmt::format("{}: {} of {} threads, with {} + {} bytes of group memory",
                              launch.kernel, counted(launch.groups, "group"), launch.threads,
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
  if (judged.traffic_bytes) {
    add("traffic", fmt::format("{} bytes planned ({})", with_commas(*judged.traffic_bytes),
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
  if (profile.samples.empty()) return {"Each row was timed apart from the others."};
  if (profile.idle_seconds)
    return {"The time runs from the device's first recorded work to its last."};
  std::string text = profile.samples.size() == 1
                         ? "One repeat"
                         : fmt::format("Median of {} repeats", profile.samples.size());
  if (assessment.spread)
    text += fmt::format(", spread {}", format_percent(100 * *assessment.spread));
  text += ".";
  if (const auto overhead = assessment.timer_overhead_seconds) {
    text += fmt::format(" Row timers change the step by {:+.1f}%.",
                        100 * *overhead / *assessment.total.seconds);
  }
  const auto verified = [](const Row& row) { return row.verification && row.verification->passed; };
  if (profile.step && std::all_of(profile.rows.begin(), profile.rows.end(), verified))
    text += " Every row is verified.";
  return {text};
}

// Said where it takes a real share of the gap out of a kernel's reach.
std::optional<Paragraph> read_limit(const Assessment& assessment) {
  if (!assessment.read_limited_seconds) return std::nullopt;
  const double reachable = 100 * *assessment.total.floor_seconds / *assessment.read_limited_seconds;
  if (!(reachable < kNothingToGainPercent)) return std::nullopt;
  return Paragraph{fmt::format(
      "DRAM reads alone reach only {}, which holds this work to about {:.0f}% of optimal.",
      format_si(*assessment.roofline->memory.back().read_rate, "B/s"), reachable)};
}

}  // namespace

Paragraph subject_of(const Profile& profile) {
  std::string text = profile.engine;
  if (profile.model) {
    text += fmt::format(", {} {}", profile.model->name, profile.model->weights);
    if (!profile.model->kv.empty()) text += fmt::format(", {} KV", profile.model->kv);
  } else if (profile.cache_state != "steady") {
    text += profile.cache_state == "hot" ? ", hot buffers" : ", cold buffers";
  }
  if (!profile.device.empty()) text += " | " + device_label(profile);
  if (!profile.isa.empty()) text += ", " + profile.isa;
  return {profile.host().empty() ? text : text + ", on " + profile.host()};
}

std::string rate_cell(const Totals& totals, const std::optional<Floor>& floor) {
  if (floor && floor->bound == "compute")
    return format_compute_rate(*floor->compute_roof, *totals.flops_per_second());
  if (totals.has_bytes) return format_si(*totals.bytes_per_second(), "B/s");
  return totals.has_flops ? format_si(*totals.flops_per_second(), "FLOP/s") : "";
}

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
  Section notes = warnings_section(assessment.warnings);
  if (const auto limit = read_limit(assessment)) notes.insert(notes.begin(), *limit);
  if (timed) notes.insert(notes.begin(), method(assessment));
  page.push_back(notes);
  for (Section& section : next_steps(assessment)) page.push_back(std::move(section));
  return page;
}

}  // namespace rooftree
