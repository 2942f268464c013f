#include "importers/saved_table.h"

#include <algorithm>

#include "base/format.h"
#include "base/numbers.h"
#include "base/text.h"
#include "importers/imported.h"
#include "importers/numbers.h"
#include "ops/spec.h"
#include "records/profile_json.h"

namespace rooftree {
namespace {

bool is_saved_number(const std::string& column) {
  return column == "calls" || column.ends_with("seconds") || column.ends_with("per_second");
}

std::vector<Count> reuse_distances_in(const std::string& cell, const Op& op) {
  std::map<std::string, Count, std::less<>> stated;
  for (const std::string& entry : split(cell, " ")) {
    const std::size_t equals = std::min(entry.find('='), entry.size() - 1);
    stated[entry.substr(0, equals)] = parse_count(entry.substr(equals + 1));
  }
  std::vector<Count> distances;
  for (const Operand& operand : operands_of(op)) {
    const auto found = stated.find(operand.name);
    distances.push_back(found != stated.end() ? found->second : kUnknownReuse);
  }
  return distances;
}

Row saved_row(const TableCells& cells) {
  Row row{.name = cells.label("name"),
          .op = parse_op(cells.text("spec")),
          .calls = cells.count("calls").value_or(1),
          .detail = cells.label("detail")};
  if (row.calls == 0) reject("calls is 0");
  row.reuse_bytes = in_context("reuse_distance_bytes", [&] {
    return reuse_distances_in(cells.text("reuse_distance_bytes"), row.op);
  });
  if (const auto seconds = cells.number("seconds"))
    row.samples = {checked_seconds(*seconds, "seconds")};
  if (!cells.text("kernel").empty()) row.kernel = cells.label("kernel");
  if (const auto seconds = cells.number("rooftree_seconds"); seconds && !row.samples.empty())
    row.own_kernel = {cells.label("rooftree_kernel"),
                      checked_seconds(*seconds, "rooftree_seconds")};
  if (lower_case(cells.text("verified")) == "false")
    row.verification = {.passed = false, .worst_error = {}, .precision = precision_of(row.op)};
  return row;
}

struct SavedStep {
  std::vector<Row> rows;
  const TextRecord* header = nullptr;
};

// The step's own time and memory say nothing about a part of its rows.
void keep_rows_alone(Count saved_rows, Profile& profile) {
  profile.warnings.push_back(
      {"incomplete_file", fmt::format("The step was saved with {}, and the file has {}. The totals "
                                      "are those of these rows alone.",
                                      counted(saved_rows, "row"), profile.rows.size())});
  profile.label = counted(std::ssize(profile.rows), "operator");
  profile.step.reset();
  profile.speculation.reset();
  profile.offload.reset();
  profile.idle_seconds.reset();
  profile.stall_seconds.reset();
  profile.ranks.clear();
  profile.samples.clear();
  profile.samples_with_timers.clear();
  if (profile.has_row_times()) profile.source = ProfileSource::kImportedFile;
}

SavedRun saved_run(SavedStep step) {
  const JsonValue json = JsonValue::parse(step.header->fields.at(kSavedRunColumn));
  SavedRun run{header_from_json(json), {}};
  if (const auto machine = json.find("machine")) run.machine = machine_from_json(*machine);
  Profile& profile = run.profile;
  profile.rows = std::move(step.rows);
  if (const Count rows = json.at("rows").count(1); rows != std::ssize(profile.rows))
    keep_rows_alone(rows, profile);
  const bool is_timed = profile.has_row_times();
  if (std::any_of(profile.rows.begin(), profile.rows.end(),
                  [&](const Row& row) { return row.samples.empty() == is_timed; }) ||
      (is_timed && profile.step && profile.samples.empty()))
    reject("either the step and all of its rows have seconds, or no row has");
  return run;
}

}  // namespace

std::vector<SavedRun> read_saved_table(const std::vector<std::string>& lines,
                                       std::vector<Warning> warnings) {
  const auto is_header = [](const std::vector<std::string>& cells) {
    return std::ranges::count(cells, kSavedRunColumn) > 0 && std::ranges::count(cells, "spec") > 0;
  };
  const std::vector<TextRecord> records =
      csv_records(lines, is_header, warnings, OtherLines::kUnexpected);
  const NumberStyle style(records, is_saved_number);
  std::vector<SavedStep> steps;
  std::map<std::string, std::size_t> by_title;
  for (const TextRecord& record : records) {
    const TableCells cells(record, style);
    const auto [entry, is_new] = by_title.emplace(cells.text("step"), steps.size());
    const bool has_header = !cells.text(kSavedRunColumn).empty();
    // Files that were joined may have steps with one title.
    if (is_new || (has_header && steps[entry->second].header != nullptr)) {
      entry->second = steps.size();
      steps.emplace_back();
    }
    require_within_limits(steps.size(), records.size());
    SavedStep& step = steps[entry->second];
    if (has_header) step.header = &record;
    step.rows.push_back(
        in_context(fmt::format("line {}", record.line), [&] { return saved_row(cells); }));
  }
  // Without that cell, what is left is a plain table of operators.
  if (std::ranges::count(steps, nullptr, &SavedStep::header) > 0) return {};
  std::vector<SavedRun> runs;
  for (SavedStep& step : steps) {
    const std::string place = fmt::format("line {}: {}", step.header->line, kSavedRunColumn);
    runs.push_back(in_context(place, [&] { return saved_run(std::move(step)); }));
    append_new_codes(runs.back().profile.warnings, warnings);
  }
  const auto is_untimed = [](const SavedRun& run) { return !run.profile.has_row_times(); };
  if (!runs.empty() && (runs.size() > 1 || runs.front().profile.is_foreign()) &&
      std::ranges::any_of(runs, is_untimed))
    reject("has several steps or another program's step, so each of its rows needs seconds");
  return runs;
}

}  // namespace rooftree
