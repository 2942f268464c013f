#pragma once

#include "cli/command.h"

namespace rooftree::python {

// Places the times that Python took of a callable. Without any, it only checks the rest.
cli::Command time_command();

// The seconds for each call, in each sample. `run` makes that many calls, and returns their mean.
[[gnu::visibility("default")]] std::vector<double> take_samples(
    const std::function<double(Count)>& run, double seconds);

}  // namespace rooftree::python
