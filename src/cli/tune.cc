#include "tasks/tune/tune.h"

#include "cli/options.h"
#include "cli/output.h"
#include "report/kernel_reports.h"

namespace rooftree::cli {
namespace {

ExitCode run_tune(const Arguments& arguments) {
  const Output output(arguments, false);
  TuneRequest request{.command = arguments.values("COMMAND"),
                      .machine = given_place(arguments).machine};
  arguments.read("--max-time", request.budget_seconds);
  const TuningResult result = tune_llama_bench(request, arguments.caller().progress);
  output.write_rendered(result.warnings, result);
  return kDone;
}

}  // namespace

Command tune_command() {
  return {"tune",
          "Measure llama.cpp's settings on this machine, and print the fastest command",
          "Examples:\n"
          "  rooftree tune -- llama-bench -m model.gguf\n"
          "  rooftree tune --max-time 600 -- llama-bench -m model.gguf -p 0 -n 32 -d 4096",
          {{{"COMMAND", Option::kRest, "...", "After --, llama-bench and its arguments"},
            {"--max-time", Option::kValue, "SECONDS", "The time to spend (default: 150)"},
            machine_option()},
           figure_options(),
           output_options()},
          run_tune};
}

}  // namespace rooftree::cli
