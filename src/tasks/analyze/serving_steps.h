// Prices the steps of a serving engine's trace from a model's shapes.
#pragma once

#include "importers/imported.h"
#include "ops/parallelism.h"
#include "tasks/model_choice.h"

namespace rooftree {

// What a user knows of the traced job.
struct ServedModel {
  std::optional<ModelChoice> model = {};
  std::optional<Parallelism> layout = {};  // by default, tensor parallelism over all the ranks
  // These two stand in for what the annotations leave out.
  std::optional<Count> context = {};
  std::optional<Count> batch = {};
};

// Sets the rows of each import that is such a step. Without a model, it returns the presets that
// fit. Throws InputError if the model matches none of the steps.
std::vector<std::string> price_steps(std::vector<Imported>& imports, const ServedModel& served,
                                     const Progress& progress);

}  // namespace rooftree
