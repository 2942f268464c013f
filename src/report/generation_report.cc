#include <fmt/ranges.h>

#include "analysis/generation_rates.h"
#include "base/format.h"
#include "records/json_output.h"
#include "report/cells.h"
#include "report/report.h"
#include "report/sections.h"

namespace rooftree {
namespace {

JsonOutput drafting_to_json(const Generation& generation) {
  if (!generation.drafting) return nullptr;
  const Drafting& drafting = *generation.drafting;
  const GenerationRates rates = rates_of(generation);
  JsonOutput places = JsonOutput::array();
  for (const Drafting::Place& place : drafting.places) {
    places.push_back({{"proposed", place.proposed},
                      {"tested", place.tested},
                      {"accepted", place.accepted},
                      {"acceptance", or_null(rates.acceptance_by_place[places.size()])}});
  }
  return {{"drafter", drafting.drafter},
          {"draft_tokens", drafting.places.size()},
          {"draft_confidence", drafting.confidence},
          {"speedup", or_null(rates.speedup)},
          {"predicted_speedup", or_null(drafting.predicted_speedup)},
          {"plain_tokens_per_second", or_null(rates.plain_tokens_per_second)},
          {"acceptance", or_null(rates.acceptance)},
          {"drafts_proposed", drafting.total(&Drafting::Place::proposed)},
          {"by_position", places},
          {"tokens_per_target_step", or_null(rates.tokens_per_target_step)},
          {"target_steps", drafting.target_steps()},
          {"target_steps_by_drafts", drafting.steps_by_drafts},
          {"backed_off_steps", drafting.backed_off_steps},
          {"drafter_steps", drafting.drafter_steps},
          {"allocated_kv_bytes", drafting.kv_cache_bytes},
          {"draft_seconds", drafting.draft_seconds},
          {"verify_seconds", drafting.verify_seconds},
          {"undrafted_seconds", drafting.undrafted_seconds}};
}

Table place_table(const Drafting& drafting, const GenerationRates& rates) {
  Table table{
      {{"draft", true}, {"proposed", true}, {"tested", true}, {"accepted", true}, {"share", true}},
      {}};
  for (const Drafting::Place& place : drafting.places) {
    if (place.proposed == 0) break;
    const std::optional<double> share = rates.acceptance_by_place[table.rows.size()];
    table.rows.push_back({std::to_string(table.rows.size() + 1), std::to_string(place.proposed),
                          std::to_string(place.tested), std::to_string(place.accepted),
                          share ? format_percent(100 * *share) : ""});
  }
  return table;
}

Page drafting_page(const Generation& generation) {
  if (!generation.drafting || generation.drafting->target_steps() == 0) return {};
  const Drafting& drafting = *generation.drafting;
  const GenerationRates rates = rates_of(generation);
  std::string speed = fmt::format("Drafts from {}: ", drafting.drafter);
  speed += rates.speedup ? fmt::format("{} the speed of plain decoding ({} tok/s)",
                                       format_speedup(*rates.speedup),
                                       three_digits(*rates.plain_tokens_per_second))
                         : "no baseline was run";
  if (drafting.predicted_speedup) {
    speed += fmt::format("; the floors predict {} for this acceptance",
                         format_speedup(*drafting.predicted_speedup));
  }
  const Count undrafted = drafting.steps_by_drafts.front();
  const Count proposed = drafting.total(&Drafting::Place::proposed);
  Page page{{Paragraph{speed + ".", true},
             Paragraph{fmt::format("{} tokens per target step; {} of {} accepted.",
                                   three_digits(*rates.tokens_per_target_step),
                                   rates.accepted_drafts, counted(proposed, "draft"))},
             Paragraph{fmt::format(
                 "Drafting took {}, {} {}, and {} without drafts {} ({} backed off).",
                 format_seconds(drafting.draft_seconds),
                 counted(drafting.target_steps() - undrafted, "verify step"),
                 format_seconds(drafting.verify_seconds), counted(undrafted, "step"),
                 format_seconds(drafting.undrafted_seconds), drafting.backed_off_steps)}}};
  if (proposed > 0) page.push_back({place_table(drafting, rates)});
  return page;
}

}  // namespace

std::string render(const Generation& generation, Format format) {
  const Count steps = std::ssize(generation.tokens) - 1;
  const GenerationRates rates = rates_of(generation);
  if (format == Format::kJson) {
    return to_text({{"schema", "rooftree.generation/1"},
                    {"model", generation.model},
                    {"isa", generation.isa},
                    {"threads", threads_to_json(generation.threads)},
                    {"prompt_tokens", generation.prompt_tokens},
                    {"prompt_tokens_per_second", rates.prompt_tokens_per_second},
                    {"tokens_per_second", or_null(rates.tokens_per_second)},
                    {"drafts_accepted", rates.accepted_drafts},
                    {"speculation", drafting_to_json(generation)},
                    {"allocated_kv_bytes", generation.kv_cache_bytes},
                    {"tokens", generation.tokens},
                    {"warnings", to_json(generation.warnings)}});
  }
  if (format == Format::kCsv) {
    Table table{{{"position", true}, {"token", true}}, {}};
    for (const std::int32_t token : generation.tokens) {
      table.rows.push_back({std::to_string(generation.prompt_tokens + std::ssize(table.rows)),
                            std::to_string(token)});
    }
    return render_csv(table);
  }
  std::string summary = fmt::format("{}: prompt of {} at {} tok/s", generation.model,
                                    counted(generation.prompt_tokens, "token"),
                                    three_digits(rates.prompt_tokens_per_second));
  if (rates.tokens_per_second)
    summary += fmt::format(", then {} at {} tok/s",
                           counted(steps, generation.drafting ? "token" : "decode step"),
                           three_digits(*rates.tokens_per_second));
  summary += fmt::format(" ({}{}).",
                         generation.threads > 0 ? counted(generation.threads, "thread") + ", " : "",
                         generation.isa);
  Section ids;
  if (!generation.tokens.empty())
    ids.emplace_back(Paragraph{fmt::format("{}", fmt::join(generation.tokens, ","))});
  Page page{ids, {Paragraph{summary}}};
  for (Section& section : drafting_page(generation)) page.push_back(std::move(section));
  page.push_back(warnings_section(generation.warnings));
  return render_page(page, format);
}

}  // namespace rooftree
