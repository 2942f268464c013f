#pragma once

#include "records/generation.h"
#include "records/profile.h"

// What speculation can gain, when every step runs at its floor.
namespace rooftree {

// Per verify step, where each draft is right with probability `acceptance` if those before it are.
double expected_tokens(Count drafts, double acceptance);

struct DraftOutlook {
  Count drafts = 0;
  double tokens = 1;  // per step
  double speedup = 1;
  std::optional<double> break_even_acceptance;  // nothing if even 1 does not pay
};

struct SpeculationOutlook {
  std::vector<DraftOutlook> by_drafts;  // from 0
  Count best_drafts = 0;                // the fewest that give the highest speed-up
};

SpeculationOutlook outlook_of(const Speculation& speculation);

// For the drafts that a run really made and accepted.
double predicted_speedup(const Drafting& drafting, const DraftFloors& floors);

}  // namespace rooftree
