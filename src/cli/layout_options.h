#pragma once

#include "cli/command.h"
#include "ops/parallelism.h"

namespace rooftree::cli {

std::vector<Option> layout_options();
std::optional<Parallelism> given_layout(const Arguments& arguments);

}  // namespace rooftree::cli
