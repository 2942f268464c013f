#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "ggml/ledger/outcome.h"

namespace rooftree {

struct AcceleratedRun {
  int exit_status;  // as a shell gives it
  ggml::Outcome outcome;
};

// Runs a program in the foreground with the back end preloaded. Throws InputError if it cannot be
// started, or has its ggml linked in. An empty `isa` leaves the choice to the back end.
AcceleratedRun run_accelerated(const std::vector<std::string>& command, const std::string& isa);

// Puts the back end in the user's cache folder, for programs that something else starts. The name
// depends on its contents, so a running service never has its library replaced.
std::filesystem::path install_backend();

}  // namespace rooftree
