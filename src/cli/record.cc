
#include "tasks/analyze/record.h"
#include "cli/options.h"
#include "cli/output.h"

namespace rooftree::cli {
namespace {

ExitCode run_record(const Arguments& arguments) {
  const Output output(arguments);
  RecordRequest request{.command = arguments.values("COMMAND"),
                        .machine = given_place(arguments).machine,
                        .times_own_kernels = !arguments.has("--no-proof"),
                        .moves_output_to_stderr = output.needs_stdout_alone()};
  if (arguments.has("--phase")) request.phase = given_phase(arguments);
  const Recording recording = record_program(request, arguments.caller().progress);
  // A program's own failure keeps its exit status, whatever else goes wrong.
  try {
    if (recording.steps.empty()) throw InputError(recording.failure);
    output.write(recording.steps);
  } catch (const InputError& error) {
    if (recording.exit_status == 0) throw;
    arguments.caller().tell(error.what());
  }
  return static_cast<ExitCode>(recording.exit_status);
}

}  // namespace

Command record_command() {
  return {
      "record",
      "Run an unmodified program that is built on ggml, and place its operators on the roofline",
      "Examples:\n"
      "  rooftree record -- llama-bench -m model.gguf -p 0 -n 64 -d 4096\n"
      "  rooftree record -o run.html -- llama-cli -m model.gguf -p Hello -n 128 --single-turn",
      {{{"COMMAND", Option::kRest, "...", "After --, the program and its arguments"},
        {"--phase", Option::kValue, "NAME", "Report only decode or only prefill steps"},
        machine_option(),
        no_proof_option()},
       detail_options(),
       output_options()},
      run_record};
}

}  // namespace rooftree::cli
