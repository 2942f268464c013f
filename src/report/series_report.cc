#include <algorithm>
#include <map>

#include "base/format.h"
#include "records/json_output.h"
#include "records/profile_json.h"
#include "records/titles.h"
#include "report/assessment_json.h"
#include "report/cells.h"
#include "report/figures.h"
#include "report/report.h"
#include "report/screens.h"
#include "report/sections.h"

namespace rooftree {
namespace {

std::string token_rate_cell(std::optional<double> tokens_per_second) {
  return tokens_per_second ? three_digits(*tokens_per_second) : "";
}

template <class Part>
bool all_share(const Series& series, const Part& part) {
  return std::all_of(series.begin(), series.end(),
                     [&](const Assessment& run) { return part(run) == part(series.front()); });
}

std::string model_of(const Assessment& run) {
  return run.profile.model->name + " " + run.profile.model->storage();
}
std::string machine_of(const Assessment& run) { return run.machine ? run.machine->name : ""; }

JsonOutput series_to_json(const Series& series) {
  const JsonOutput runs = list_of(series, [](const Assessment& run) { return to_json(run); });
  JsonOutput rows = JsonOutput::array();
  Totals total;
  for (std::size_t i = 0; i < series.size(); ++i) {
    const Assessment& run = series[i];
    total.add(run.total);
    JsonOutput row{{"name", run.profile.label},
                   {"op", "run"},
                   {"shape", runs[i]["step"]},
                   {"kernel", nullptr},
                   {"calls", 1}};
    row.update(runs[i]["total"]);
    row.update({{"bound", text_or_null(run.main_bound())},
                {"verified", nullptr},
                {"traffic_bytes", nullptr},
                {"scratch",
                 {{"planned_bytes", nullptr},
                  {"measured_bytes", nullptr},
                  {"regions", JsonOutput::object()}}}});
    rows.push_back(std::move(row));
  }
  JsonOutput sums = to_json(total, std::nullopt);
  sums["uncounted_seconds"] = nullptr;
  // A cache's size is that of one step, so only the runs give it.
  JsonOutput model = all_share(series, model_of) ? runs[0]["model"] : JsonOutput();
  if (!model.is_null() && runs.size() > 1)
    model["kv_cache_bytes"] = model["recurrent_state_bytes"] = nullptr;
  return {{"schema", kReportSchema},
          {"command", series.front().profile.command},
          {"model", model},
          {"total", sums},
          {"warnings", to_json(warnings_of(series))},
          {"advice", to_json(advice_of(series))},
          {"rows", rows},
          {"machine", all_share(series, machine_of) ? runs[0]["machine"] : JsonOutput()},
          {"runs", runs}};
}

Table series_csv(const Series& series) {
  Table table{{{"name"},
               {"model"},
               {"weights"},
               {"machine"},
               {"phase"},
               {"context", true},
               {"batch", true},
               {"tokens", true},
               {"flops", true},
               {"bytes", true},
               {"seconds", true},
               {"floor_seconds", true},
               {"tokens_per_second", true},
               {"floor_tokens_per_second", true},
               {"percent_of_optimal", true},
               {"bound"},
               {"needed_bytes", true},
               {"fits"}},
              {}};
  const bool has_choices = !series.front().total.seconds && compares_choices(series);
  if (has_choices)
    table.columns.insert(table.columns.end(),
                         {{"quant"}, {"kv"}, {"weight_bytes", true}, {"longest_context", true}});
  const bool has_layouts = series.front().profile.layout.has_value();
  if (has_layouts)
    table.columns.insert(table.columns.end(), {{"tp", true},
                                               {"dp", true},
                                               {"ep", true},
                                               {"pp", true},
                                               {"communication_floor_seconds", true},
                                               {"largest_batch", true}});
  for (const Assessment& run : series) {
    const StepSummary& step = *run.profile.step;
    const Totals& total = run.total;
    table.rows.push_back(
        {run.profile.label, run.profile.model->name, run.profile.model->weights, machine_of(run),
         step.phase, std::to_string(step.context), std::to_string(step.batch),
         run.profile.speculation ? exact(std::optional(run.tokens()))
                                 : std::to_string(step.tokens()),
         exact(total.known_flops()), exact(total.known_bytes()), exact(total.seconds),
         exact(total.floor_seconds), exact(run.tokens_per_second()),
         exact(run.floor_tokens_per_second()), exact(total.percent_of_optimal()), run.main_bound(),
         run.limits ? std::to_string(run.limits->needed_bytes) : "",
         run.limits ? exact(run.limits->fits) : ""});
    if (has_choices) {
      const ModelSummary& model = *run.profile.model;
      table.rows.back().insert(table.rows.back().end(),
                               {model.quant, model.kv, std::to_string(model.weight_bytes),
                                run.limits ? exact(run.limits->longest_context) : ""});
    }
    if (has_layouts) {
      const Parallelism layout = run.profile.layout.value_or(Parallelism());
      for (const Count degree : {layout.tp, layout.dp, layout.ep, layout.pp})
        table.rows.back().push_back(std::to_string(degree));
      table.rows.back().push_back(exact(run.communication_floor_seconds));
      table.rows.back().push_back(run.limits ? exact(run.limits->largest_batch) : "");
    }
    if (!series.front().outlook) continue;
    const auto& outlook = run.outlook;
    table.rows.back().push_back(
        outlook ? fmt::to_string(outlook->by_drafts[run.profile.speculation->drafts].speedup) : "");
    table.rows.back().push_back(outlook ? std::to_string(outlook->best_drafts) : "");
  }
  if (series.front().outlook)
    table.columns.insert(table.columns.end(), {{"speedup", true}, {"best_draft_tokens", true}});
  return table;
}

Page sweep_page(const Series& series) {
  const Assessment& first = series.front();
  Section head = floor_screen(first, {}).front();
  const Count too_large = std::count_if(series.begin(), series.end(), [](const Assessment& run) {
    return run.limits && run.limits->fits == false;
  });
  head.front() = Paragraph{
      fmt::format(
          "{}: the floor of {} steps{}.", phase_title(first.profile), series.size(),
          too_large > 0 ? fmt::format(", of which {} would not fit in memory", too_large) : ""),
      true};
  Table table{{{"context", true},
               {"batch", true},
               {"FLOP", true},
               {"bytes", true},
               {"floor", true},
               {"max tok/s", true},
               {"bound"},
               {"KV cache", true},
               {"memory", true},
               {"fits"}},
              {}};
  if (first.outlook)
    table.columns.insert(table.columns.end(), {{"speed-up", true}, {"best N", true}});
  if (first.profile.offload) table.columns.push_back({"flags"});
  for (const Assessment& run : series) {
    const Limits limits = run.limits.value_or(Limits());
    const std::optional<double> floor = run.total.floor_seconds;
    table.rows.push_back(
        {std::to_string(run.profile.step->context), std::to_string(run.profile.step->batch),
         format_si(static_cast<double>(run.total.flops), "FLOP"), format_bytes(run.total.bytes),
         floor ? format_seconds(*floor) : "", token_rate_cell(run.floor_tokens_per_second()),
         run.main_bound(), format_memory(run.profile.model->kv_cache_bytes),
         format_memory(limits.needed_bytes),
         !limits.fits   ? ""
         : *limits.fits ? "yes"
                        : "no"});
    if (run.profile.offload) table.rows.back().push_back(run.profile.offload->flags);
    if (!first.outlook) continue;
    std::vector<std::string>& cells = table.rows.back();
    cells.resize(table.columns.size());
    if (!run.outlook) continue;
    cells.end()[-2] =
        format_speedup(run.outlook->by_drafts[run.profile.speculation->drafts].speedup);
    cells.back() = std::to_string(run.outlook->best_drafts);
  }
  return {head, {table}};
}

// A table for each stretch of runs on one model and machine.
Page log_page(const Series& series) {
  std::vector<double> percents;
  std::map<std::string, Count> unjudged;  // runs, by the reason
  for (const Assessment& run : series) {
    if (!run.no_verdict_reason.empty()) ++unjudged[run.no_verdict_reason];
    if (const auto percent = run.total.percent_of_optimal()) percents.push_back(*percent);
  }
  std::vector<std::string> engines;
  for (const Assessment& run : series) {
    if (std::ranges::count(engines, run.profile.engine) == 0) engines.push_back(run.profile.engine);
  }
  std::string headline =
      fmt::format("{}: {}", first_few(engines), counted(std::ssize(series), "run"));
  if (!percents.empty()) {
    const auto [low, high] = std::minmax_element(percents.begin(), percents.end());
    headline += fmt::format(
        ", at {}{} of optimal", format_percent(*low),
        format_percent(*low) != format_percent(*high) ? " to " + format_percent(*high) : "");
  }
  headline += ".";
  for (const auto& [reason, runs] : unjudged) {
    headline += runs == std::ssize(series)
                    ? fmt::format(" No verdict, because {}.", reason)
                    : fmt::format(" No verdict on {}, because {}.", counted(runs, "run"), reason);
  }
  Page page{{Paragraph{headline, true}}};
  for (std::size_t i = 0; i < series.size(); ++i) {
    const Assessment& run = series[i];
    if (i == 0 || model_of(run) != model_of(series[i - 1]) ||
        machine_of(run) != machine_of(series[i - 1])) {
      const Section head = floor_screen(run, {}).front();
      if (i > 0) page.emplace_back();
      page.back().insert(page.back().end(), head.begin() + 1, head.end());
      page.push_back({Table{{{"test"},
                             {"tok/s", true},
                             {"at most", true},
                             {"optimal", true},
                             {"bound"},
                             {"rate", true}},
                            {}}});
    }
    std::get<Table>(page.back().back())
        .rows.push_back({run.profile.label, token_rate_cell(run.tokens_per_second()),
                         token_rate_cell(run.floor_tokens_per_second()), percent_cell(run.total),
                         run.main_bound(),
                         !run.total.seconds || !run.total.has_bytes ? ""
                         : run.main_bound() == "compute"
                             ? format_si(*run.total.flops_per_second(), "FLOP/s")
                             : format_si(*run.total.bytes_per_second(), "B/s")});
  }
  return page;
}

}  // namespace

std::string render(const Series& series, Format format, const Detail& detail) {
  if (series.front().has_row_times()) return render_steps(series, format, detail);
  if (format == Format::kJson) return to_text(series_to_json(series));
  if (format == Format::kCsv) return render_csv(series_csv(series));
  Page page = series.front().total.seconds ? log_page(series)
              : compares_layouts(series)   ? layouts_page(series)
              : compares_choices(series)   ? choices_page(series)
                                           : sweep_page(series);
  std::vector<Warning> warnings = warnings_of(series);
  std::vector<Advice> advice = advice_of(series);
  // Their tables say which fit.
  if (!series.front().total.seconds && (compares_choices(series) || compares_layouts(series))) {
    std::erase_if(advice, [](const Advice& one) { return one.code == "data_parallel_attention"; });
    const auto is_about_fitting = [](const auto& one) { return one.code == "does_not_fit"; };
    std::erase_if(warnings, is_about_fitting);
    if (std::ranges::any_of(
            series, [](const Assessment& one) { return one.limits && one.limits->fits == true; }))
      std::erase_if(advice, is_about_fitting);
  }
  page.push_back(warnings_section(warnings));
  page.push_back(advice_section(advice));
  if (format == Format::kSvg) return main_figure(figures_of(series, page.front(), Placing::kAlone));
  if (format == Format::kHtml)
    insert_figures(figures_of(series, page.front(), Placing::kOnPage), page);
  for (std::size_t i = 0; (detail.wide || detail.explain) && i < series.size(); ++i) {
    for (Section& section : page_of(series[i], detail)) page.push_back(std::move(section));
  }
  return render_page(page, format);
}

}  // namespace rooftree
