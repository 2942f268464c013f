// The part of a floor's report that is about drafts.

#include "base/format.h"
#include "records/json_output.h"
#include "report/assessment_json.h"
#include "report/cells.h"
#include "report/report.h"
#include "report/screens.h"

namespace rooftree {
namespace {

constexpr Count kDraftsAlwaysShown = 7;

std::optional<double> experts_at(const DraftFloors& floors, Count drafts) {
  return floors.experts_read.empty() ? std::nullopt : std::optional(floors.experts_read[drafts]);
}

JsonOutput figures_to_json(const DraftOutlook& outlook, const DraftFloors& floors) {
  return {{"draft_tokens", outlook.drafts},
          {"verify_floor_seconds", floors.verify_seconds[outlook.drafts]},
          {"experts_read", or_null(experts_at(floors, outlook.drafts))},
          {"tokens_per_step", outlook.tokens},
          {"speedup", outlook.speedup},
          {"break_even_acceptance", or_null(outlook.break_even_acceptance)}};
}

std::string break_even_cell(const DraftOutlook& outlook) {
  if (outlook.drafts == 0) return "";
  return outlook.break_even_acceptance ? format_percent(100 * *outlook.break_even_acceptance)
                                       : "never";
}

Table draft_table(const Speculation& speculation, const SpeculationOutlook& outlook) {
  Table table{{{"drafts", true},
               {"verify floor", true},
               {"experts", true},
               {"tokens per step", true},
               {"speed-up", true},
               {"break-even", true}},
              {}};
  for (const DraftOutlook& each : outlook.by_drafts) {
    if (each.drafts > kDraftsAlwaysShown && each.drafts != speculation.drafts &&
        each.drafts != outlook.best_drafts)
      continue;
    const std::optional<double> experts = experts_at(speculation.floors, each.drafts);
    table.rows.push_back({std::to_string(each.drafts),
                          format_seconds(speculation.floors.verify_seconds[each.drafts]),
                          experts ? three_digits(*experts) : "", three_digits(each.tokens),
                          format_speedup(each.speedup), break_even_cell(each)});
  }
  return fitted(std::move(table));
}

}  // namespace

JsonOutput speculation_to_json(const Assessment& assessment) {
  if (!assessment.outlook) return nullptr;
  const Speculation& speculation = *assessment.profile.speculation;
  const DraftFloors& floors = speculation.floors;
  const SpeculationOutlook& outlook = *assessment.outlook;
  JsonOutput json = figures_to_json(outlook.by_drafts[speculation.drafts], floors);
  json.update({{"acceptance", speculation.acceptance},
               {"plain_floor_seconds", floors.verify_seconds.front()},
               {"drafting_floor_seconds", floors.drafting_seconds(speculation.drafts)},
               {"best_draft_tokens", outlook.best_drafts},
               {"best_speedup", outlook.by_drafts[outlook.best_drafts].speedup}});
  json["by_draft_tokens"] = list_of(
      outlook.by_drafts, [&](const DraftOutlook& each) { return figures_to_json(each, floors); });
  return json;
}

Page speculation_page(const Assessment& assessment) {
  if (!assessment.outlook) return {};
  const Speculation& speculation = *assessment.profile.speculation;
  const SpeculationOutlook& outlook = *assessment.outlook;
  const DraftOutlook& chosen = outlook.by_drafts[speculation.drafts];
  const std::string cost =
      speculation.drafter.empty()
          ? "Drafts are assumed to be free, as with n-gram lookup. Give --draft MODEL to count a "
            "draft model."
          : fmt::format("Drafting takes {} of {}: {}.",
                        speculation.floors.block_seconds.empty()
                            ? counted(speculation.drafts, "step")
                            : "one pass",
                        speculation.drafter,
                        format_seconds(speculation.floors.drafting_seconds(speculation.drafts)));
  const std::string break_even =
      chosen.break_even_acceptance
          ? fmt::format("It breaks even at {} acceptance.", break_even_cell(chosen))
          : "No acceptance breaks even.";
  const std::string best =
      outlook.best_drafts == 0
          ? "Plain decoding is best."
          : fmt::format("Best of up to {}: {}, at {}.", outlook.by_drafts.back().drafts,
                        counted(outlook.best_drafts, "draft"),
                        format_speedup(outlook.by_drafts[outlook.best_drafts].speedup));
  return {{Paragraph{fmt::format("Expected speed-up {} over plain decoding, from {} tokens per "
                                 "step. {} {}",
                                 format_speedup(chosen.speedup), three_digits(chosen.tokens),
                                 break_even, best)},
           Paragraph{cost}},
          {draft_table(speculation, outlook)}};
}

}  // namespace rooftree
