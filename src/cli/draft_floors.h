#pragma once

#include "cli/counting.h"
#include "cli/target.h"

// Speculation as `floor` and `generate` both price it. `decode` is the plain step's shape, and
// `drafter` is null where drafts cost nothing.
namespace rooftree::cli {

inline constexpr Count kDefaultDrafts = 5;

// The model that --draft names, once its vocabulary is checked. Nothing for "lookup".
std::optional<Model> given_draft_model(const Arguments& arguments, const Model& target);

// A verify step's rows, and those of the drafter's steps before it.
Profile count_round(const Model& model, const Model* drafter, const StepShape& decode,
                    Count drafts);

DraftFloors draft_floors(const Model& model, const Model* drafter, const StepShape& decode,
                         Count most_drafts, const Target& target);

}  // namespace rooftree::cli
