#pragma once

#include "analysis/assessment.h"
#include "cli/command.h"
#include "measure/profiler.h"
#include "measure/self_check.h"

namespace rooftree::cli {

// kept_or_measured_roofs(), with progress on the terminal.
Machine roofs_of(Device& device, bool refresh, std::vector<Warning>& warnings);

// The CPU's kernels that --isa allows, self-checked; for a GPU, those that the host has to use. The
// warnings include the device's.
CheckedKernels given_kernels(Device& device, const Arguments& arguments);

// What `profile` and `bench` share: checks that the step fits, gets the roofs, then verifies, times
// and judges it. `label` has the command, model, step and first warnings of the profile.
Assessment measure_and_assess(PlannedStep step, Device& device, const RunOptions& options,
                              const Profile& label, const Arguments& arguments);

}  // namespace rooftree::cli
