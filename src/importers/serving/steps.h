// Divides a device's work among the steps of a serving engine.
#pragma once

#include "importers/imported.h"
#include "importers/torch/timeline.h"

namespace rooftree {

// One for each kind of step that ran on `device`, from the step of median length; none if the trace
// marks no steps. With `replays_are_steps`, a graph's launch is then a step if it has attention.
std::vector<Imported> import_steps(torch::Timeline& timeline, std::int32_t device,
                                   bool replays_are_steps);

}  // namespace rooftree
