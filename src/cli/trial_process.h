#pragma once

#include "cli/command.h"
#include "records/trial.h"

// A kernel that is not trusted runs in a process of its own. It is named by the arguments that
// `bench` would take: OP, the device's and the kernel's options, --plugin, --hot and --repeats.
// These throw CheckError if that process crashes, hangs or leaves early, and otherwise as `bench`.
namespace rooftree::cli {

inline constexpr Count kDefaultHangSeconds = 60;

// `hang_seconds` is the most that one case may take.
Trial check_apart(const Arguments& kernel, double hang_seconds);
Profile time_apart(const Arguments& kernel, double hang_seconds);

// That process.
ExitCode serve_trial();

}  // namespace rooftree::cli
