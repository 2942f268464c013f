#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace rooftree {

struct RunRequest {
  std::vector<std::string> command;  // a program that uses a shared ggml, and its arguments
  std::filesystem::path stats = {};  // where to write rooftree.backend/1, if anywhere
  bool overwrites = false;           // even a file that is neither empty nor of that format
  std::string isa = {};              // the instruction set; by default the best one
};

struct RunResult {
  int exit_status = 0;  // the program's
  std::string summary;
  std::string stats_error = {};  // why that file could not be written after all
};

// Runs the program on our CPU kernels, with its standard streams shared.
RunResult run_program(const RunRequest& request);

// Lines of NAME=VALUE, which have the same effect on a program that something else starts.
std::string run_environment(const std::string& isa = {});

// The command that would run `command` so, for a shell. Keys and tokens are left out.
std::string run_command_for(const std::vector<std::string>& command);
// `command` without a leading `rooftree run ... --`.
std::vector<std::string> without_run_prefix(const std::vector<std::string>& command);

}  // namespace rooftree
