#include "measure/generation.h"

namespace rooftree {
namespace {

void add_round(const Round& round, Drafting& drafting) {
  ++drafting.steps_by_drafts[round.drafts];
  for (Count index = 0; index < round.drafts; ++index) {
    Drafting::Place& place = drafting.places[index];
    ++place.proposed;
    place.tested += index <= round.accepted ? 1 : 0;
    place.accepted += index < round.accepted ? 1 : 0;
  }
  drafting.draft_seconds += round.drafter_seconds();
  (round.drafts > 0 ? drafting.verify_seconds : drafting.undrafted_seconds) += round.target_seconds;
}

}  // namespace

void run_generation(Generator& generator, bool baseline, const Progress& progress,
                    Generation& result) {
  const auto wanted = static_cast<double>(generator.tokens_left());
  const Stopwatch prompt_time;
  generator.prefill(progress);
  result.prompt_seconds = prompt_time.seconds();

  std::optional<Drafting>& drafting = result.drafting;
  if (drafting) {
    drafting->places.resize(generator.drafting().most_drafts);
    drafting->steps_by_drafts.resize(generator.drafting().most_drafts + 1);
  }
  for (bool is_first = true; generator.tokens_left() > 0; is_first = false) {
    progress("generating", static_cast<double>(generator.tokens().size()) / wanted);
    const bool has_room = generator.tokens_left() > 1;
    const Round round = generator.step();
    result.decode_seconds += round.drafter_seconds() + round.target_seconds;
    if (!drafting) continue;
    add_round(round, *drafting);
    drafting->backed_off_steps += !round.asked && !is_first && has_room ? 1 : 0;
    if (baseline)
      drafting->plain_seconds = drafting->plain_seconds.value_or(0) + generator.replay_plainly();
  }
  if (drafting) {
    drafting->drafter_steps = generator.drafting().drafter->steps();
    drafting->kv_cache_bytes = generator.drafting().drafter->cache_bytes();
  }
  result.tokens.assign(generator.tokens().begin(), generator.tokens().end());
}

}  // namespace rooftree
