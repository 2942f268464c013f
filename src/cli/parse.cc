#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <span>

#include "base/error.h"
#include "base/suggestion.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "tasks/version.h"

namespace rooftree::cli {
namespace {

CLI::Option* declare(CLI::App& parser, const Option& option) {
  if (option.kind == Option::kFlag)
    return parser.add_flag(option.names, option.help)->disable_flag_override();
  CLI::Option* declared = parser.add_option(option.names, option.help);
  declared->type_name(option.placeholder)->required(option.required);
  if (option.kind == Option::kValue)
    return declared->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  // A repeated option takes one value each time, so that it cannot swallow a positional argument.
  const bool positional = !option.names.starts_with('-');
  if (positional) declared->expected(0, -1);
  return declared->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->allow_extra_args(positional);
}

const Command& command_named(const std::vector<Command>& commands, std::string_view word) {
  std::vector<std::string> names;
  for (const Command& command : commands) {
    if (command.name == word) return command;
    names.push_back(command.name);
  }
  reject("there is no command '{}'{}; the commands are {}", word, did_you_mean(word, names),
         fmt::join(names, ", "));
}

// For the first word that looks like an option of `command`, and is none.
std::string hint_at_option(const Command& command, std::span<const char* const> words) {
  std::vector<std::string> keys;
  for (const std::vector<Option>& group : command.options) {
    for (const Option& option : group) keys.push_back(option.key());
  }
  for (const std::string_view word : words) {
    const std::string_view key = word.substr(0, word.find('='));
    if (key.starts_with("--") && std::count(keys.begin(), keys.end(), key) == 0)
      return did_you_mean(key, keys);
  }
  return "";
}

}  // namespace

std::vector<Command> all_commands() {
  return {run_command(),     tune_command(),     profile_command(),   floor_command(),
          record_command(),  analyze_command(),  roofs_command(),     bench_command(),
          plan_command(),    generate_command(), traffic_command(),   resources_command(),
          compare_command(), gate_command(),     completion_command()};
}

int parse_and_run(const std::vector<Command>& commands, int argc, const char* const* argv) {
  CLI::App program(
      "What an LLM step takes, what its floor is on this machine, and which operators hold the "
      "difference.",
      "rooftree");
  program.set_version_flag("--version", "rooftree " + version_in_full());
  program.require_subcommand(1);
  program.footer(
      "Start with `rooftree run` or `rooftree profile`. "
      "`rooftree COMMAND --help` has examples.");
  std::map<std::string, std::map<std::string, const CLI::Option*>> declared;
  std::map<std::string, std::string> rest_keys;
  for (const Command& command : commands) {
    CLI::App& parser = *program.add_subcommand(command.name, command.summary);
    parser.footer(command.footer);
    for (const std::vector<Option>& group : command.options) {
      for (const Option& option : group) {
        declared[command.name][option.key()] = declare(parser, option);
        if (option.kind == Option::kRest) rest_keys[command.name] = option.key();
      }
    }
  }

  if (argc < 2) {
    std::cerr << program.help();
    return kBadInput;
  }
  const Command* named = argv[1][0] != '-' ? &command_named(commands, argv[1]) : nullptr;
  std::map<std::string, std::vector<std::string>> given;
  const auto* dashes = std::find(argv, argv + argc, std::string_view("--"));
  if (rest_keys.contains(argv[1]) && dashes != argv + argc) {
    given[rest_keys[argv[1]]] = {dashes + 1, argv + argc};
    argc = static_cast<int>(dashes - argv);
  }
  try {
    program.parse(argc, argv);
  } catch (const CLI::Success& help_or_version) {
    return program.exit(help_or_version);
  } catch (const CLI::ParseError& error) {
    const bool lacks_dashes = rest_keys.contains(argv[1]) && given.empty();
    const std::string hint =
        named != nullptr ? hint_at_option(*named, {argv + 2, argv + argc}) : "";
    if (!hint.empty()) reject("{}{}", error.what(), hint);
    reject("{} ({})", error.what(), lacks_dashes ? "put -- before the program" : "see --help");
  }

  const std::string name = program.get_subcommands().front()->get_name();
  for (const auto& [key, option] : declared[name]) {
    if (option->count() == 0) continue;
    if (given.contains(key))
      reject("'{}' comes before --, and is not an option", option->results().front());
    given[key] = option->results();
  }
  return command_named(commands, name).run(Arguments(std::move(given), terminal()));
}

}  // namespace rooftree::cli
