#pragma once

#include "cli/command.h"

namespace rooftree::cli {

std::vector<Option> remote_options();

// Whether the work is to be done elsewhere. Throws InputError for a stray option of those.
bool is_remote(const Arguments& arguments);

// Runs `command` on every host at once, and makes the report here.
ExitCode run_remotely(const Command& command, const Arguments& arguments);

}  // namespace rooftree::cli
