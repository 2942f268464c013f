#include <fmt/ranges.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "base/text.h"
#include "report/figures.h"
#include "report/parts.h"

namespace rooftree {

Section warnings_section(const std::vector<Warning>& warnings) {
  Section section;
  for (const Warning& warning : warnings)
    section.emplace_back(
        Paragraph{fmt::format("Warning ({}): {}", warning.code, warning.message), false, true});
  return section;
}

std::string render_page(const Page& page, Format format) {
  if (format == Format::kHtml) return render_html(page);
  return format == Format::kMarkdown ? render_markdown(page) : render_text(page);
}

std::string format_compute_rate(const Roof& roof, double rate) {
  return format_si(rate, roof.name.starts_with("int") ? "OP/s" : "FLOP/s");
}

std::string bound_label(const Floor& floor) {
  const bool in_cache = floor.bound == "memory" && floor.memory_roof.name != kMainMemory;
  return in_cache ? fmt::format("memory ({})", floor.memory_roof.name) : floor.bound;
}

std::string format_percent(std::optional<double> percent) {
  return percent ? fmt::format("{:.{}f}%", *percent, std::abs(*percent) < 0.95 ? 1 : 0) : "";
}

std::string list_bytes(const NamedCounts& counts) {
  std::vector<std::string> items;
  for (const auto& [name, bytes] : counts)
    items.push_back(fmt::format("{} {}", name, format_bytes(bytes)));
  return fmt::format("{}", fmt::join(items, ", "));
}

std::set<std::string> names_of_roofs_used(const Assessment& assessment) {
  std::set<std::string> used{std::string(kMainMemory)};
  for (std::size_t i = 0; i < assessment.rows.size(); ++i) {
    const RowAssessment& row = assessment.rows[i];
    if (!row.floor) continue;
    if (row.floor->bound == "memory") used.insert(row.floor->memory_roof.name);
    const bool matters =
        row.floor->bound == "compute" || arithmetic_of(assessment.profile.rows[i].op).is_product;
    if (row.floor->compute_roof && matters) used.insert(row.floor->compute_roof->name);
  }
  return used;
}

Paragraph roofs_used(const Assessment& assessment) {
  const std::set<std::string> used = names_of_roofs_used(assessment);
  std::vector<std::string> roofs;
  for (auto roof = assessment.roofline->memory.rbegin(); roof != assessment.roofline->memory.rend();
       ++roof) {
    if (used.contains(roof->name) && std::isfinite(roof->rate))
      roofs.push_back(format_si(roof->rate, "B/s") + " " + roof->name);
  }
  for (const Roof& roof : assessment.roofline->compute) {
    if (used.contains(roof.name))
      roofs.push_back(format_compute_rate(roof, roof.rate) + " " + roof.name);
  }
  const Machine& machine = *assessment.machine;
  return {fmt::format("{} roofs{}: {}", machine.source,
                      machine.name == assessment.profile.device ? "" : " of " + machine.name,
                      fmt::join(roofs, ", "))};
}

std::string device_label(const Profile& profile) {
  std::string text = profile.devices > 1 ? fmt::format("{} x {}", profile.devices, profile.device)
                                         : profile.device;
  return profile.threads > 0 ? text + ", " + counted(profile.threads, "thread") : text;
}

std::string phase_title(const Profile& profile) {
  if (!profile.speculation) return profile.step->phase;
  return fmt::format("verify {} at {} acceptance", counted(profile.speculation->drafts, "draft"),
                     format_percent(100 * profile.speculation->acceptance));
}

std::string step_title(const Profile& profile) {
  std::string text = profile.label;
  if (profile.step && (!profile.step->run_tokens || text.empty())) {
    const StepSummary& step = *profile.step;
    text = step.phase == "prefill"
               ? fmt::format("prefill, {}", counted(step.context, "token"))
               : fmt::format("{}, context {}", phase_title(profile), step.context);
    if (step.batch > 1) text += fmt::format(", batch {}", step.batch);
  }
  return profile.variant.empty() ? text : fmt::format("{} ({})", text, profile.variant);
}

Page page_of(const Assessment& assessment, const Detail& detail) {
  const bool only_counted =
      assessment.profile.model && assessment.profile.step && !assessment.has_row_times();
  const bool is_sweep = assessment.profile.command == "bench" && assessment.rows.size() > 1;
  Page page = is_sweep       ? bench_sweep_screen(assessment, detail)
              : only_counted ? floor_screen(assessment, detail)
                             : first_screen(assessment, detail);
  if (detail.explain) {
    for (Section& section : explanation(assessment)) page.push_back(std::move(section));
  }
  return page;
}

Page illustrated_page_of(const Assessment& assessment, const Detail& detail) {
  Page page = page_of(assessment, {.explain = detail.explain});
  insert_figures(figures_of(assessment, Placing::kOnPage), page);
  page.push_back({Paragraph{"Every row. Choose a column's heading to sort by it."},
                  sortable_table(assessment)});
  return page;
}

std::string render(const Assessment& assessment, Format format, const Detail& detail) {
  if (format == Format::kJson) return to_text(to_json(assessment));
  if (format == Format::kCsv) return render_csv(csv_table(assessment));
  if (format == Format::kSvg) return main_figure(figures_of(assessment, Placing::kAlone));
  if (format == Format::kHtml) return render_html(illustrated_page_of(assessment, detail));
  return render_page(page_of(assessment, detail), format);
}

}  // namespace rooftree
