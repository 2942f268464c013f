// The work of a DFlash or DSpark drafter in one round.
#pragma once

#include "model/decoder.h"

namespace rooftree {

struct DrafterStep {
  // Its calls first write keys and values from the target's features, then run the block, and then
  // apply the Markov head to one draft after another.
  DecoderStep step;
  std::size_t first_block_call = 0;
  std::size_t first_markov_call = 0;
};

// `features` gives the rows of the target's features, and the cache. The block follows those rows.
// Steps for the same `drafts` have the same buffers in the same order, and borrow the embedding and
// the head from `target`'s.
DrafterStep build_drafter_step(const Model& drafter, const Workload& target,
                               const StepShape& features, Count drafts);

// Throws InputError, with the reason, unless the drafter can read this target.
void require_own_target(const Model& drafter, const Model& target);

// The target's token for each of the drafter's logits; empty if they are the same.
std::vector<std::int32_t> read_draft_tokens(const Model& drafter);

}  // namespace rooftree
