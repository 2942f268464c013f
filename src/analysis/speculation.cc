#include "analysis/speculation.h"

namespace rooftree {
namespace {

// The acceptance at which a step gives `tokens`.
std::optional<double> acceptance_for(Count drafts, double tokens) {
  if (tokens > static_cast<double>(drafts + 1)) return std::nullopt;
  double low = 0;
  double high = 1;
  for (int halving = 0; halving < 50; ++halving) {
    const double middle = (low + high) / 2;
    (expected_tokens(drafts, middle) >= tokens ? high : low) = middle;
  }
  return low;
}

}  // namespace

double expected_tokens(Count drafts, double acceptance) {
  double tokens = 1;
  for (Count draft = 0; draft < drafts; ++draft) tokens = 1 + acceptance * tokens;
  return tokens;
}

SpeculationOutlook outlook_of(const Speculation& speculation) {
  const DraftFloors& floors = speculation.floors;
  SpeculationOutlook outlook;
  for (Count drafts = 0; drafts < std::ssize(floors.verify_seconds); ++drafts) {
    const double plain_steps = floors.round_seconds(drafts) / floors.verify_seconds.front();
    const double tokens = expected_tokens(drafts, speculation.acceptance);
    outlook.by_drafts.push_back(
        {drafts, tokens, tokens / plain_steps, acceptance_for(drafts, plain_steps)});
    if (outlook.by_drafts.back().speedup > outlook.by_drafts[outlook.best_drafts].speedup)
      outlook.best_drafts = drafts;
  }
  return outlook;
}

double predicted_speedup(const Drafting& drafting, const DraftFloors& floors) {
  const Count rounds =
      std::min(drafting.drafter_steps, drafting.target_steps() - drafting.backed_off_steps);
  double seconds = floors.drafting_seconds(rounds, drafting.drafter_steps);
  for (std::size_t drafts = 0; drafts < drafting.steps_by_drafts.size(); ++drafts)
    seconds +=
        static_cast<double>(drafting.steps_by_drafts[drafts]) * floors.verify_seconds[drafts];
  const Count tokens = drafting.target_steps() + drafting.total(&Drafting::Place::accepted);
  return static_cast<double>(tokens) * floors.verify_seconds.front() / seconds;
}

}  // namespace rooftree
