#include "tasks/run.h"

#include <algorithm>
#include <fstream>

#include "base/error.h"
#include "base/shell.h"
#include "io/environment.h"
#include "io/files.h"
#include "kernels/cpu/isa.h"
#include "measure/accelerated_run.h"
#include "records/json_output.h"

namespace rooftree {
namespace {

constexpr std::string_view kBackendSchema = "rooftree.backend/1";

std::string stats_text(const ggml::Outcome& outcome) {
  const auto entry = [](const ggml::NodeCount& count) {
    return JsonOutput{{"op", count.op},
                      {"type", count.type},
                      {"native", count.is_native},
                      {"nodes", count.nodes}};
  };
  return to_text({{"schema", kBackendSchema},
                  {"ggml_version", outcome.ggml_version},
                  {"graphs", outcome.graphs},
                  {"native_nodes", outcome.nodes(true)},
                  {"delegated_nodes", outcome.nodes(false)},
                  {"summary", outcome.summary()},
                  {"ops", list_of(outcome.counts, entry)}});
}

// A service writes the same file at every start, but a mistyped name must not cost a model.
bool is_empty_or_stats(const std::filesystem::path& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return false;
  std::string start(64, '\0');
  std::ifstream file(path);
  start.resize(file.read(start.data(), std::ssize(start)).gcount());
  return file.is_open() && (start.empty() || start.find(kBackendSchema) != std::string::npos);
}

// The set that is asked for, or else that of the environment; empty for the best. Throws unless
// this processor has it.
std::string checked_isa(const std::string& asked) {
  if (!asked.empty()) return std::string(available_instruction_sets(asked).front().name);
  const std::string inherited = environment(ggml::kIsaVariable);
  if (inherited.empty()) return {};
  return in_context(ggml::kIsaVariable, [&] {
    return std::string(available_instruction_sets(inherited).front().name);
  });
}

}  // namespace

RunResult run_program(const RunRequest& request) {
  const std::vector<std::string>& command = request.command;
  if (command.empty() || command.front().empty())
    reject("the program is missing: rooftree run -- llama-server -m model.gguf");
  const std::string isa = checked_isa(request.isa);
  const bool overwrites = request.overwrites || is_empty_or_stats(request.stats);
  if (!request.stats.empty()) check_writable(request.stats, overwrites);
  AcceleratedRun run = in_context(command.front(), [&] { return run_accelerated(command, isa); });
  run.outcome.exit_status = run.exit_status;
  RunResult result{run.exit_status, run.outcome.summary()};
  try {
    if (!request.stats.empty()) write_file(request.stats, {stats_text(run.outcome)}, overwrites);
  } catch (const InputError& error) {
    if (run.exit_status == 0) throw;
    result.stats_error = error.what();
  }
  return result;
}

std::string run_environment(const std::string& isa) {
  const std::string name = checked_isa(isa);
  const std::string choice = name.empty() ? "" : fmt::format("{}={}\n", ggml::kIsaVariable, name);
  return fmt::format("LD_PRELOAD={}\n{}", install_backend().string(), choice);
}

std::string run_command_for(const std::vector<std::string>& command) {
  std::string text = "rooftree run --";
  bool is_secret = false;
  for (const std::string& word : command) {
    const std::string option = word.substr(0, word.find('='));
    const bool takes_secret = option == "--api-key" || option == "--hf-token" || option == "-hft";
    text += ' ';
    text += is_secret                        ? "SECRET"
            : takes_secret && option != word ? option + "=SECRET"
                                             : shell_quoted(word);
    is_secret = takes_secret && option == word;
  }
  return text;
}

std::vector<std::string> without_run_prefix(const std::vector<std::string>& command) {
  const auto dashes = std::find(command.begin(), command.end(), "--");
  const bool has_prefix = command.end() - dashes > 1 && command[1] == "run" &&
                          std::filesystem::path(command[0]).filename() == "rooftree";
  return {has_prefix ? dashes + 1 : command.begin(), command.end()};
}

}  // namespace rooftree
