// From a model's shapes to a profile without times.
#pragma once

#include "model/decoder.h"
#include "records/profile.h"

namespace rooftree {

StepShape shape_of(const StepSummary& step, ElementType kv);
ModelSummary summary_of(const Model& model, const DecoderStep& step, const StepShape& shape);
// What a reader should know about `model` over `context` positions.
std::vector<Warning> model_warnings(const Model& model, const DecoderStep& step, Count context);

// The rows and the memory of `steps` consecutive steps that end with `last`. Nothing runs, and the
// rows are those that `profile` would run.
Profile count_steps(const Model& model, const StepShape& last, Count steps = 1);
// The same for a step that is already built.
Profile count_steps(const Model& model, const DecoderStep& step, const StepShape& last,
                    Count steps);

}  // namespace rooftree
