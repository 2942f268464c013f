#include <fmt/ranges.h>

#include <CLI/CLI.hpp>

#include "base/error.h"
#include "cli/command.h"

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

void reject_unknown_command(const std::vector<Command>& commands, std::string_view word) {
  std::vector<std::string_view> names;
  for (const Command& command : commands) {
    if (command.name == word) return;
    names.push_back(command.name);
  }
  reject("there is no command '{}'; the commands are {}", word, fmt::join(names, ", "));
}

}  // namespace

int parse_and_run(const std::vector<Command>& commands, int argc, const char* const* argv) {
  CLI::App program(
      "What an LLM step takes, what its floor is on this machine, and which operators hold the "
      "difference.",
      "rooftree");
  program.set_version_flag("--version", "rooftree " ROOFTREE_VERSION);
  program.require_subcommand(1);
  program.footer("Start with `rooftree profile`. `rooftree COMMAND --help` has examples.");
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
  if (argv[1][0] != '-') reject_unknown_command(commands, argv[1]);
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
    reject("{} ({})", error.what(), lacks_dashes ? "put -- before the program" : "see --help");
  }

  const std::string name = program.get_subcommands().front()->get_name();
  for (const auto& [key, option] : declared[name]) {
    if (option->count() == 0) continue;
    if (given.contains(key))
      reject("'{}' stands before --, and is no option", option->results().front());
    given[key] = option->results();
  }
  const auto command = std::find_if(commands.begin(), commands.end(),
                                    [&](const Command& one) { return one.name == name; });
  return command->run(Arguments(std::move(given)));
}

}  // namespace rooftree::cli
