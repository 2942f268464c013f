#include "tasks/run.h"

#include "base/error.h"
#include "cli/command.h"
#include "cli/output.h"

namespace rooftree::cli {
namespace {

ExitCode run_run(const Arguments& arguments) {
  RunRequest request{.command = arguments.values("COMMAND"),
                     .overwrites = arguments.has("--force"),
                     .isa = arguments.value("--isa")};
  request.stats = arguments.value("--stats");
  if (arguments.has("--print-env")) {
    if (!request.command.empty() || arguments.has("--stats"))
      reject("--print-env runs nothing, so it takes neither a program nor --stats");
    write_to_stdout(run_environment(request.isa));
    return ExitCode{};
  }
  const RunResult result = run_program(request);
  if (!result.stats_error.empty()) arguments.caller().tell(result.stats_error);
  arguments.caller().tell(result.summary);
  return static_cast<ExitCode>(result.exit_status);
}

}  // namespace

Command run_command() {
  return {
      "run",
      "Run unmodified llama.cpp, or another program built on ggml, on Rooftree's CPU kernels",
      "Examples:\n"
      "  rooftree run -- llama-server -m model.gguf\n"
      "  rooftree run --stats stats.json -- llama-bench -m model.gguf -fa 1\n"
      "  rooftree run --print-env > rooftree.env",
      {{{"COMMAND", Option::kRest, "...", "After --, the program and its arguments"},
        {"--stats", Option::kValue, "FILE", "Write which operators ran on whose kernels, as JSON"},
        {"--force", Option::kFlag, "", "Replace that file even if it holds something else"},
        {"--isa", Option::kValue, "NAME", "Instruction set; `rooftree roofs --list` names them"},
        {"--print-env", Option::kFlag, "",
         "Print the environment variables that do the same, for a service or a container"}}},
      run_run};
}

}  // namespace rooftree::cli
