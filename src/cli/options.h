#pragma once

#include "cli/devices.h"
#include "kernels/plan.h"
#include "records/machine.h"

// Options that several commands share, and what they mean.
namespace rooftree::cli {

std::vector<Option> kernel_options();
KernelChoice kernel_choice(const Arguments& arguments);

Option machine_option();
// Nothing for this machine, whether by default or as "local".
std::optional<Machine> given_machine(const Arguments& arguments);

Option repeats_option();
Count repeats(const Arguments& arguments);

std::vector<Option> operator_options();
Op given_operator(const Arguments& arguments);

// The longest context, and the largest batch.
inline constexpr Count kMostTokens = Count{1} << 31;

}  // namespace rooftree::cli
