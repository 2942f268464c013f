#include <fmt/ranges.h>

#include <array>
#include <map>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "report/parts.h"

namespace rooftree {
namespace {

constexpr std::size_t kMostScreens = 3;

Section overview(const Series& steps) {
  Table table{
      {{"step"}, {"device"}, {"repeats", true}, {"time", true}, {"floor", true}, {"optimal", true}},
      {}};
  for (const Assessment& step : steps) {
    const Totals& total = step.total;
    table.rows.push_back({step_title(step.profile),
                          shortened(device_label(step.profile), kNameWidth / 2),
                          std::to_string(std::max<std::size_t>(1, step.profile.samples.size())),
                          format_seconds(*total.seconds),
                          total.floor_seconds ? format_seconds(*total.floor_seconds) : "",
                          format_percent(total.percent_of_optimal())});
  }
  return {Paragraph{fmt::format("These are the first {} of {} kinds of step; --wide shows each.",
                                kMostScreens, steps.size())},
          table};
}

}  // namespace

void tell_apart(Series& steps) {
  std::map<std::string, std::vector<Profile*>> by_title;
  for (Assessment& step : steps) by_title[step_title(step.profile)].push_back(&step.profile);
  const auto traits_of = [](const Profile& profile) {
    const ModelSummary model = profile.model.value_or(ModelSummary());
    const bool is_unfused = profile.engine.find("unfused") != std::string::npos;
    return std::array<std::string, 6>{model.name,       model.weights,
                                      model.kv + " KV", is_unfused ? "unfused" : "fused",
                                      profile.device,   counted(profile.threads, "thread")};
  };
  for (const auto& [title, profiles] : by_title) {
    std::map<std::string, int> seen;
    for (Profile* profile : profiles) {
      std::vector<std::string> own;
      const auto traits = traits_of(*profile);
      for (std::size_t i = 0; i < traits.size(); ++i) {
        if (std::any_of(profiles.begin(), profiles.end(),
                        [&](const Profile* other) { return traits_of(*other)[i] != traits[i]; }))
          own.push_back(traits[i]);
      }
      if (const int times = ++seen[fmt::to_string(fmt::join(own, ", "))]; times > 1)
        own.push_back(fmt::format("run {}", times));
      profile->variant = fmt::to_string(fmt::join(own, ", "));
    }
  }
}

std::string render_steps(const Series& steps, Format format, const Detail& detail) {
  if (format == Format::kJson) {
    JsonOutput json = to_json(steps.front());
    json["others"] = JsonOutput::array();
    for (std::size_t i = 1; i < steps.size(); ++i) json["others"].push_back(to_json(steps[i]));
    return to_text(json);
  }
  if (format == Format::kCsv) {
    Table table = csv_table(steps.front());
    for (std::size_t i = 1; i < steps.size(); ++i) {
      for (auto& row : csv_table(steps[i]).rows) table.rows.push_back(std::move(row));
    }
    return render_csv(table);
  }
  if (format == Format::kSvg) return render(steps.front(), format, detail);
  const auto page_of_step = format == Format::kHtml ? illustrated_page_of : page_of;
  const std::size_t shown = detail.wide ? steps.size() : std::min(steps.size(), kMostScreens);
  Page page;
  for (std::size_t i = 0; i < shown; ++i) {
    for (Section& section : page_of_step(steps[i], detail)) page.push_back(std::move(section));
  }
  if (shown < steps.size()) page.push_back(overview(steps));
  return render_page(page, format);
}

}  // namespace rooftree
