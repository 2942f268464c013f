#include "report/sections.h"
#include "base/format.h"
#include "report/cells.h"

#include <fmt/ranges.h>
#include <cmath>

namespace rooftree {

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

Paragraph verdict_headline(const std::string& figures, const Assessment& assessment) {
  if (const std::string& reason = assessment.no_verdict_reason; !reason.empty()) {
    return {fmt::format("{}, because {}. {}",
                        assessment.total.seconds ? "No verdict" : "Not reachable", reason, figures),
            true};
  }
  const bool is_spoiled =
      assessment.total.seconds && has_warning(assessment.warnings, "busy_machine");
  return {is_spoiled ? "Unreliable, because the machine was busy. " + figures : figures, true};
}

std::string read_roof_name(const Roof& roof) { return roof.name + " reads"; }

std::set<std::string> names_of_roofs_used(const Assessment& assessment) {
  std::set<std::string> used;
  for (std::size_t i = 0; i < assessment.rows.size(); ++i) {
    const RowAssessment& row = assessment.rows[i];
    if (!row.floor) continue;
    if (row.floor->link_roof) used.insert(row.floor->link_roof->name);
    const Roof& memory = row.floor->memory_roof;
    if (row.floor->bound == "memory" || std::isinf(memory.rate) ||
        (row.floor->bound == "compute" && memory.name == kMainMemory))
      used.insert(row.floor->is_read_limited ? read_roof_name(memory) : memory.name);
    const bool matters =
        row.floor->bound == "compute" || arithmetic_of(assessment.profile.rows[i].op).is_matmul;
    if (row.floor->compute_roof && matters) used.insert(row.floor->compute_roof->name);
  }
  if (assessment.roofline && !used.contains(read_roof_name(assessment.roofline->memory.back())))
    used.emplace(kMainMemory);
  return used;
}

Paragraph roofs_used(const Assessment& assessment) {
  const std::set<std::string> used = names_of_roofs_used(assessment);
  std::vector<std::string> roofs;
  for (auto roof = assessment.roofline->memory.rbegin(); roof != assessment.roofline->memory.rend();
       ++roof) {
    if (used.contains(read_roof_name(*roof)))
      roofs.push_back(format_si(roof->rate_of_reads(), "B/s") + " " + read_roof_name(*roof));
    if (used.contains(roof->name) && std::isfinite(roof->rate))
      roofs.push_back(format_si(roof->rate, "B/s") + " " + roof->name);
  }
  for (const Roof& roof : assessment.roofline->compute) {
    if (used.contains(roof.name))
      roofs.push_back(format_compute_rate(roof, roof.rate) + " " + roof.name);
  }
  for (const Link& link : assessment.roofline->links) {
    if (used.contains(link.name)) roofs.push_back(format_si(link.rate, "B/s") + " " + link.name);
  }
  const Machine& machine = *assessment.machine;
  return {fmt::format("{} roofs{}: {}", machine.source,
                      machine.name == assessment.profile.device ? "" : " of " + machine.name,
                      fmt::join(roofs, ", "))};
}

Section warnings_section(const std::vector<Warning>& warnings) {
  Section section;
  for (const Warning& warning : warnings)
    section.emplace_back(
        Paragraph{fmt::format("Warning ({}): {}", warning.code, warning.message), false, true});
  return section;
}

Section advice_section(const std::vector<Advice>& advice) {
  if (advice.empty()) return {};
  Section section{Paragraph{.text = "Next: " + advice.front().message, .begins_advice = true}};
  if (!advice.front().command.empty()) section.emplace_back(Verbatim{{advice.front().command}});
  // Operators' advice repeats the table above it, but a log's does not.
  constexpr std::size_t kMostShown = 4;
  for (std::size_t i = 1; i < std::min(kMostShown, advice.size()) && advice[i].worth > 0; ++i)
    section.emplace_back(Paragraph{"Also: " + advice[i].message});
  return section;
}

std::string render_page(Page page, Format format) {
  std::set<std::string> given;
  for (Section& section : page) {
    std::erase_if(section, [&](const auto& block) {
      const auto* paragraph = std::get_if<Paragraph>(&block);
      return paragraph != nullptr && paragraph->is_warning && !given.insert(paragraph->text).second;
    });
  }
  if (format == Format::kHtml) return render_html(page);
  return format == Format::kMarkdown ? render_markdown(page) : render_text(page);
}

}  // namespace rooftree
