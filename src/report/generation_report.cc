#include <fmt/ranges.h>

#include "base/text.h"
#include "records/json_output.h"
#include "report/parts.h"

namespace rooftree {
namespace {

template <class Part, class Whole>
std::optional<double> ratio(Part part, Whole whole) {
  if (whole <= 0) return std::nullopt;
  return static_cast<double>(part) / static_cast<double>(whole);
}

Count accepted_drafts(const Generation& generation) {
  return generation.drafting ? generation.drafting->total(&Drafting::Place::accepted) : 0;
}

// What follows from a run's counts and times.
struct DraftFigures {
  explicit DraftFigures(const Generation& generation) {
    const Drafting& drafting = *generation.drafting;
    const Count accepted = accepted_drafts(generation);
    const Count tokens = drafting.target_steps() + accepted;
    acceptance = ratio(accepted, drafting.total(&Drafting::Place::tested));
    tokens_per_step = ratio(tokens, drafting.target_steps());
    if (!drafting.plain_seconds) return;
    plain_rate = ratio(tokens, *drafting.plain_seconds);
    speedup = ratio(*drafting.plain_seconds, generation.decode_seconds);
  }

  std::optional<double> acceptance, tokens_per_step, plain_rate, speedup;
};

JsonOutput drafting_to_json(const Generation& generation) {
  if (!generation.drafting) return nullptr;
  const Drafting& drafting = *generation.drafting;
  const DraftFigures figures(generation);
  const auto place_to_json = [](const Drafting::Place& place) -> JsonOutput {
    return {{"proposed", place.proposed},
            {"tested", place.tested},
            {"accepted", place.accepted},
            {"acceptance", or_null(ratio(place.accepted, place.tested))}};
  };
  return {{"drafter", drafting.drafter},
          {"draft_tokens", drafting.places.size()},
          {"draft_confidence", drafting.confidence},
          {"speedup", or_null(figures.speedup)},
          {"predicted_speedup", or_null(drafting.predicted_speedup)},
          {"plain_tokens_per_second", or_null(figures.plain_rate)},
          {"acceptance", or_null(figures.acceptance)},
          {"drafts_proposed", drafting.total(&Drafting::Place::proposed)},
          {"by_position", list_of(drafting.places, place_to_json)},
          {"tokens_per_target_step", or_null(figures.tokens_per_step)},
          {"target_steps", drafting.target_steps()},
          {"target_steps_by_drafts", drafting.steps_by_drafts},
          {"backed_off_steps", drafting.backed_off_steps},
          {"drafter_steps", drafting.drafter_steps},
          {"draft_seconds", drafting.draft_seconds},
          {"verify_seconds", drafting.verify_seconds},
          {"undrafted_seconds", drafting.undrafted_seconds}};
}

Table place_table(const Drafting& drafting) {
  Table table{
      {{"draft", true}, {"proposed", true}, {"tested", true}, {"accepted", true}, {"share", true}},
      {}};
  for (const Drafting::Place& place : drafting.places) {
    if (place.proposed == 0) break;
    table.rows.push_back({std::to_string(table.rows.size() + 1), std::to_string(place.proposed),
                          std::to_string(place.tested), std::to_string(place.accepted),
                          format_percent(ratio(100 * place.accepted, place.tested))});
  }
  return table;
}

Page drafting_page(const Generation& generation) {
  if (!generation.drafting || generation.drafting->target_steps() == 0) return {};
  const Drafting& drafting = *generation.drafting;
  const DraftFigures figures(generation);
  std::string speed = fmt::format("Drafts from {}: ", drafting.drafter);
  speed += figures.speedup
               ? fmt::format("{} the speed of plain decoding ({} tok/s)",
                             format_speedup(*figures.speedup), three_digits(*figures.plain_rate))
               : "no baseline was run";
  if (drafting.predicted_speedup) {
    speed += fmt::format("; the floors predict {} for this acceptance",
                         format_speedup(*drafting.predicted_speedup));
  }
  const Count undrafted = drafting.steps_by_drafts.front();
  const Count proposed = drafting.total(&Drafting::Place::proposed);
  Page page{{Paragraph{speed + ".", true},
             Paragraph{fmt::format("{} tokens per target step; {} of {} accepted.",
                                   three_digits(*figures.tokens_per_step),
                                   accepted_drafts(generation), counted(proposed, "draft"))},
             Paragraph{fmt::format(
                 "Drafting took {}, {} {}, and {} without drafts {} ({} backed off).",
                 format_seconds(drafting.draft_seconds),
                 counted(drafting.target_steps() - undrafted, "verify step"),
                 format_seconds(drafting.verify_seconds), counted(undrafted, "step"),
                 format_seconds(drafting.undrafted_seconds), drafting.backed_off_steps)}}};
  if (proposed > 0) page.push_back({place_table(drafting)});
  return page;
}

}  // namespace

std::string render(const Generation& generation, Format format) {
  const Count steps = std::ssize(generation.tokens) - 1;
  const double prompt_rate =
      static_cast<double>(generation.prompt_tokens) / generation.prompt_seconds;
  const double rate = steps > 0 ? static_cast<double>(steps) / generation.decode_seconds : 0;
  if (format == Format::kJson) {
    return to_text({{"schema", "rooftree.generation/1"},
                    {"model", generation.model},
                    {"isa", generation.isa},
                    {"threads", threads_to_json(generation.threads)},
                    {"prompt_tokens", generation.prompt_tokens},
                    {"prompt_tokens_per_second", prompt_rate},
                    {"tokens_per_second", steps > 0 ? JsonOutput(rate) : JsonOutput()},
                    {"drafts_accepted", accepted_drafts(generation)},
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
  std::string summary =
      fmt::format("{}: prompt of {} at {} tok/s", generation.model,
                  counted(generation.prompt_tokens, "token"), three_digits(prompt_rate));
  if (steps > 0)
    summary += fmt::format(", then {} at {} tok/s",
                           counted(steps, generation.drafting ? "token" : "decode step"),
                           three_digits(rate));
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
