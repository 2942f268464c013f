#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/format.h"
#include "base/text.h"
#include "ops/spec.h"
#include "records/json_output.h"
#include "records/profile_json.h"
#include "records/titles.h"
#include "report/cells.h"
#include "report/report.h"
#include "report/row_tables.h"

namespace rooftree {
namespace {

constexpr std::size_t kLongestName = 80;

std::string rate_or_blank(std::optional<double> rate, std::string_view unit) {
  return rate ? format_si(*rate, unit) : "";
}

std::string time_or_blank(std::optional<double> seconds) {
  return seconds ? format_seconds(*seconds) : "";
}

std::string reuse_cell(const Row& row) {
  std::vector<std::string> entries;
  const std::vector<Operand> operands = operands_of(row.op);
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (row.reuse_bytes[i] != kUnknownReuse)
      entries.push_back(fmt::format("{}={}", operands[i].name, row.reuse_bytes[i]));
  }
  return fmt::to_string(fmt::join(entries, " "));
}

std::string saved_step_cell(const Assessment& assessment) {
  JsonOutput json = header_to_json(assessment.profile);
  for (const Warning& warning : assessment.warnings) {
    // The rows do not hold the checks' results.
    if (warning.is("not_verified") && !has_warning(assessment.profile.warnings, "not_verified"))
      json["run"]["warnings"].push_back(to_json(std::vector{warning}).front());
  }
  json["total"] = {{"idle_seconds", or_null(assessment.profile.idle_seconds)},
                   {"stall_seconds", or_null(assessment.profile.stall_seconds)}};
  json["rows"] = assessment.rows.size();
  json["machine"] = assessment.machine ? to_json(*assessment.machine) : JsonOutput();
  return json.dump(-1, ' ', true, JsonOutput::error_handler_t::replace);
}

}  // namespace

Table wide_table(const Assessment& assessment) {
  Table table{{{"operator"},
               {"kernel"},
               {"calls", true},
               {"FLOP", true},
               {"bytes", true},
               {"FLOP/B", true},
               {"time", true},
               {"floor", true},
               {"FLOP/s", true},
               {"bandwidth", true},
               {"bound"},
               {"optimal", true},
               {"spec"}},
              {}};
  const auto add = [&](const std::string& name, const std::string& kernel, const Totals& totals,
                       const std::string& bound, const std::string& spec) {
    table.rows.push_back(
        {name, kernel, std::to_string(totals.calls), rate_or_blank(totals.known_flops(), "FLOP"),
         totals.has_bytes ? format_bytes(totals.bytes) : "",
         totals.intensity() ? three_digits(*totals.intensity()) : "", time_or_blank(totals.seconds),
         time_or_blank(totals.floor_seconds), rate_or_blank(totals.flops_per_second(), "FLOP/s"),
         rate_or_blank(totals.bytes_per_second(), "B/s"), bound,
         format_percent(totals.percent_of_optimal()), spec});
  };
  for (std::size_t i = 0; i < assessment.rows.size(); ++i) {
    const Row& row = assessment.profile.rows[i];
    const RowAssessment& assessed = assessment.rows[i];
    add(shortened(row.title(), kLongestName), shortened(row.kernel.value_or(""), kLongestName),
        assessed.totals, assessed.floor ? bound_label(*assessed.floor) : "", spec_of(row.op));
  }
  if (assessment.profile.step) add("whole step", "", assessment.total, "", "");
  return table;
}

Table sortable_table(const Assessment& assessment) {
  Table table = wide_table(assessment);
  std::multimap<double, std::vector<std::string>, std::greater<>> by_time;
  const auto move_kernel = [](auto& cells) {
    std::rotate(cells.begin() + 1, cells.begin() + 2, cells.end() - 1);
  };
  move_kernel(table.columns);
  for (std::size_t i = 0; i < assessment.rows.size(); ++i) {
    const Totals& totals = assessment.rows[i].totals;
    move_kernel(table.rows[i]);
    by_time.emplace(totals.seconds.value_or(totals.floor_seconds.value_or(0)), table.rows[i]);
  }
  table.rows.clear();
  for (auto& [seconds, cells] : by_time) table.rows.push_back(std::move(cells));
  return table;
}

Table csv_table(const Assessment& assessment) {
  Table table;
  for (std::size_t i = 0; i < assessment.rows.size(); ++i) {
    const Row& row = assessment.profile.rows[i];
    const RowAssessment& assessed = assessment.rows[i];
    const Totals& totals = assessed.totals;
    const std::optional<Floor>& floor = assessed.floor;
    const std::optional<Roof> compute = floor ? floor->compute_roof : std::nullopt;
    std::vector<std::string>& cells = table.rows.emplace_back();
    const auto add = [&](const char* title, bool is_number, std::string cell) {
      if (i == 0) table.columns.push_back({title, is_number});
      cells.push_back(std::move(cell));
    };
    const auto text = [&](const char* title, std::string_view cell) {
      add(title, false, std::string(cell));
    };
    const auto count = [&](const char* title, std::optional<Count> value) {
      add(title, true, exact(value));
    };
    const auto number = [&](const char* title, std::optional<double> value) {
      add(title, true, exact(value));
    };
    text("name", row.name);
    text("op", name_of(row.op));
    text("spec", spec_of(row.op));
    text("kernel", row.kernel.value_or(""));
    count("calls", totals.calls);
    count("flops", totals.known_flops());
    count("bytes", totals.known_bytes());
    number("arithmetic_intensity", totals.intensity());
    number("seconds", totals.seconds);
    number("best_seconds", assessed.best_seconds);
    number("floor_seconds", totals.floor_seconds);
    number("flops_per_second", totals.flops_per_second());
    number("bytes_per_second", totals.bytes_per_second());
    text("bound", floor ? floor->bound : "");
    number("percent_of_optimal", totals.percent_of_optimal());
    text("compute_roof", compute ? compute->name : "");
    number("compute_roof_flops_per_second", compute ? std::optional(compute->rate) : std::nullopt);
    text("memory_level", floor ? floor->memory_roof.name : "");
    number("memory_roof_bytes_per_second", floor && std::isfinite(floor->memory_roof.rate)
                                               ? std::optional(floor->memory_rate())
                                               : std::nullopt);
    text("verified", !row.verification ? "" : row.verification->passed ? "true" : "false");
    count("traffic_bytes", assessed.traffic_bytes);
    count("scratch_bytes",
          row.scratch ? std::optional(row.scratch->planned_bytes()) : std::nullopt);
    text("rooftree_kernel", row.own_kernel ? row.own_kernel->name : "");
    number("rooftree_seconds",
           row.own_kernel ? std::optional(row.own_kernel->seconds) : std::nullopt);
    text("step", step_title(assessment.profile));
    text("detail", row.detail);
    text("reuse_distance_bytes", reuse_cell(row));
    text(kSavedRunColumn, i == 0 ? saved_step_cell(assessment) : "");
  }
  return table;
}

}  // namespace rooftree
