#include <fmt/ranges.h>

#include <map>

#include "base/format.h"
#include "records/titles.h"
#include "report/cells.h"
#include "report/report.h"
#include "report/row_tables.h"
#include "report/screens.h"
#include "report/sections.h"
#include "report/time_scale.h"

namespace rooftree {
namespace {

std::string floor_headline(const Assessment& assessment) {
  const StepSummary& step = *assessment.profile.step;
  const Totals& total = assessment.total;
  std::string text = step_title(assessment.profile) + ":";
  if (const auto rate = assessment.tokens_per_second())
    text += fmt::format(" {} tok/s measured.", three_digits(*rate));
  const char* each = assessment.profile.speculation              ? " per step"
                     : step.run_tokens || step.phase != "decode" ? ""
                     : step.batch > 1                            ? " per step"
                                                                 : " per token";
  if (!total.floor_seconds) {
    if (!total.has_bytes) return text;
    return text + fmt::format(" {} and {}{}.", format_si(static_cast<double>(total.flops), "FLOP"),
                              format_bytes(total.bytes), each);
  }
  text += fmt::format(" {} {}{}", total.seconds ? "Floor" : "floor",
                      format_seconds(*total.floor_seconds), each);
  if (const auto rate = assessment.floor_tokens_per_second())
    text += fmt::format(" (at most {} tok/s)", three_digits(*rate));
  if (const auto percent = total.percent_of_optimal())
    return text + fmt::format(": {} of optimal.", format_percent(percent));
  return total.seconds ? text + "." : text + fmt::format(", {}-bound.", assessment.main_bound());
}

std::string parameter_count(Count count) {
  const auto value = static_cast<double>(count);
  return value >= 0.9995e9 ? three_digits(value / 1e9) + " B" : three_digits(value / 1e6) + " M";
}

Paragraph subject(const Profile& profile) {
  const ModelSummary& model = *profile.model;
  std::string text = fmt::format("{} {}, {} parameters", model.name, model.storage(),
                                 parameter_count(model.parameters));
  if (model.parameters == 0) return {model.name};
  if (model.architecture.empty()) return {text};
  if (model.active_parameters != model.parameters)
    text += fmt::format(" ({} active)", parameter_count(model.active_parameters));
  return {text + fmt::format(", {} KV, {} activations", model.kv, model.dtype)};
}

Table floor_table(const Assessment& assessment) {
  const std::optional<double> whole = assessment.floor_without_overlap_seconds();
  const TimeScale time(whole.value_or(1));
  Table table{{{"operator"}, {"calls", true}, {"FLOP", true}, {"bytes", true}}, {}};
  if (whole)
    table.columns.insert(table.columns.end(),
                         {{"floor " + time.unit, true}, {"share", true}, {"bound"}});
  const auto add = [&](const std::string& name, const Totals& totals,
                       const std::optional<Floor>& floor) {
    table.rows.push_back({name, std::to_string(totals.calls),
                          format_si(static_cast<double>(totals.flops), "FLOP"),
                          format_bytes(totals.bytes), time(totals.floor_seconds),
                          whole > 0 ? format_percent(100 * *totals.floor_seconds / *whole) : "",
                          floor ? bound_label(*floor) : ""});
  };
  std::vector<Group> groups = assessment.groups;
  if (!whole) {
    std::stable_sort(groups.begin(), groups.end(), [](const Group& a, const Group& b) {
      return a.totals.bytes > b.totals.bytes;
    });
  }
  const std::size_t shown = groups.size() <= kMostGroups ? groups.size() : kMostGroups - 1;
  Totals rest;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    i < shown ? add(groups[i].name, groups[i].totals, assessment.rows[groups[i].main_row].floor)
              : rest.add(groups[i].totals);
  }
  if (rest.calls > 0) add(fmt::format("{} more", groups.size() - shown), rest, std::nullopt);
  return table;
}

Paragraph memory(const Assessment& assessment) {
  static const std::map<std::string, std::string> kWords{{"kv_cache", "KV"},
                                                         {"recurrent_state", "state"},
                                                         {"compute_buffers", "compute buffers"},
                                                         {"attention_mask", "mask"}};
  std::vector<std::string> parts;
  for (const auto& [name, bytes] : assessment.profile.planned_memory) {
    if (bytes > 0)
      parts.push_back(fmt::format("{} {}", kWords.contains(name) ? kWords.at(name) : name,
                                  format_memory(bytes)));
  }
  const Limits& limits = *assessment.limits;
  const std::string text = fmt::format("Memory{}: {} = {}",
                                       assessment.profile.offload       ? " on the GPU"
                                       : assessment.profile.devices > 1 ? " per device"
                                                                        : "",
                                       fmt::join(parts, " + "), format_memory(limits.needed_bytes));
  return {text + (assessment.machine && assessment.machine->memory_bytes
                      ? fmt::format(" of {}.", format_memory(*assessment.machine->memory_bytes))
                      : ".")};
}

Paragraph longest_context(const Assessment& assessment) {
  const std::optional<Count> longest = assessment.limits->longest_context;
  if (longest == 0) return {"No context fits."};
  std::string text = longest
                         ? fmt::format("The longest context that fits is {}", with_commas(*longest))
                         : "Any context fits";
  const Count trained = assessment.profile.model->trained_context;
  if (trained > 0 && (!longest || longest > trained))
    text += fmt::format("; the model was trained for {}", with_commas(trained));
  return {text + "."};
}

Section limits_section(const Assessment& assessment) {
  if (!assessment.limits) return {};
  const Limits& limits = *assessment.limits;
  Section section{memory(assessment)};
  if (limits.fits) section.emplace_back(longest_context(assessment));
  if (limits.largest_batch > 0) {
    section.emplace_back(
        Paragraph{fmt::format("At this context, the largest batch that fits is {}.",
                              with_commas(*limits.largest_batch))});
  }
  if (assessment.profile.step->phase == "decode") {
    section.emplace_back(Paragraph{
        limits.kv_passes_weights_context
            ? fmt::format(
                  "From context {} on, a step reads more bytes of KV cache than of weights.",
                  with_commas(*limits.kv_passes_weights_context))
            : "At any context, a step reads fewer bytes of KV cache than of weights."});
  }
  if (limits.compute_bound_batch) {
    section.emplace_back(
        Paragraph{fmt::format("The weight matmuls become compute-bound at batch size {}.",
                              with_commas(*limits.compute_bound_batch))});
  }
  if (const auto& parts = assessment.profile.model->left_out; !parts.empty()) {
    section.emplace_back(Paragraph{fmt::format("Not counted: {}.", fmt::join(parts, ", "))});
  }
  return section;
}

}  // namespace

Page floor_screen(const Assessment& assessment, const Detail& detail) {
  const Profile& profile = assessment.profile;
  Page page{{verdict_headline(floor_headline(assessment), assessment), subject(profile)}};
  if (assessment.machine) {
    page.back().emplace_back(Paragraph{device_label(profile)});
    page.back().emplace_back(roofs_used(assessment));
  }
  for (Section& section : speculation_page(assessment)) page.push_back(std::move(section));
  for (Section& section : offload_page(assessment)) page.push_back(std::move(section));
  if (assessment.total.has_bytes)
    page.push_back({detail.wide ? wide_table(assessment) : floor_table(assessment)});
  page.push_back(layout_section(assessment));
  page.push_back(limits_section(assessment));
  page.push_back(warnings_section(assessment.warnings));
  page.push_back(advice_section(assessment.advice));
  return page;
}

}  // namespace rooftree
