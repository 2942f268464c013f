#pragma once

#include <string_view>

#include "cli/caller.h"

// Standard error: diagnostics, and a progress line if it is a terminal.
namespace rooftree::cli {

const Caller& terminal();

void clear_progress();

void print_diagnostic(std::string_view message);

}  // namespace rooftree::cli
