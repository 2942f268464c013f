#include "base/text.h"
#include "cli/judging.h"
#include "cli/model_options.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/terminal.h"
#include "importers/ggml/recording.h"
#include "measure/recorded_run.h"

namespace rooftree::cli {
namespace {

namespace fs = std::filesystem;

// A graph does not name its model, so the command has to, and to name only one.
std::string model_name(const std::vector<std::string>& command) {
  std::vector<std::string> names;
  for (const std::string& word : command) {
    for (const std::string& part : split(word, ",=")) {
      if (lower_case(part).ends_with(".gguf")) names.push_back(fs::path(part).stem());
    }
  }
  return names.size() == 1 ? names.front() : "";
}

std::vector<Imported> steps_of(const RecordedRun& recorded, const std::vector<std::string>& command,
                               const std::string& phase) {
  std::vector<Imported> steps =
      ggml::read_recording(recorded.folder(), fs::path(command.front()).filename());
  if (steps.empty()) {
    if (recorded.exit_status() != 0)
      reject("ended with status {} before it computed anything", recorded.exit_status());
    reject("computed no graph through a shared ggml library, so nothing was recorded");
  }
  std::erase_if(steps, [&](const Imported& one) {
    return !phase.empty() && !(one.profile.step && one.profile.step->phase == phase);
  });
  if (steps.empty()) reject("ran no {} step", phase);
  const std::string name = model_name(command);
  for (Imported& step : steps) {
    Profile& profile = step.profile;
    if (profile.model)
      profile.model->name =
          name.empty()
              ? format_si(static_cast<double>(profile.model->parameters), "") + " parameters"
              : name;
    if (recorded.exit_status() != 0) {
      profile.warnings.push_back(
          {"program_failed",
           fmt::format("The program ended with status {}. Its complete steps are counted.",
                       recorded.exit_status())});
    }
  }
  return steps;
}

ExitCode run_record(const Arguments& arguments) {
  const Output output(arguments);
  const std::vector<std::string> command = arguments.values("COMMAND");
  if (command.empty() || command.front().empty())
    reject("the program is missing: rooftree record -- llama-bench -m model.gguf");
  const std::string phase = arguments.has("--phase") ? given_phase(arguments) : "";
  given_machine(arguments);  // A wrong name is refused before the program runs.
  const RecordedRun recorded = in_context(
      command.front(), [&] { return RecordedRun(command, output.needs_stdout_alone()); });
  try {
    output.write(judge_imports(
        in_context(command.front(), [&] { return steps_of(recorded, command, phase); }), true,
        arguments));
  } catch (const InputError& error) {
    if (recorded.exit_status() == 0) throw;
    print_diagnostic(error.what());
  }
  return static_cast<ExitCode>(recorded.exit_status());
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
