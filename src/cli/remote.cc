#include "cli/remote.h"

#include <set>

#include "base/text.h"
#include "cli/options.h"
#include "cli/output.h"
#include "records/catalogue.h"
#include "tasks/measure/remote.h"

namespace rooftree::cli {
namespace {

RemotePlace given_remote_place(const Arguments& arguments) {
  RemotePlace place;
  for (const std::string& list : arguments.values("--remote")) {
    const std::vector<std::string> hosts = split(list, ",");
    if (hosts.empty()) reject("--remote: the host is missing");
    place.hosts.insert(place.hosts.end(), hosts.begin(), hosts.end());
  }
  arguments.read("--via", place.launcher);
  arguments.read("--remote-program", place.program);
  arguments.read("--remote-timeout", place.timeout_seconds);
  return place;
}

// The command line for the other machine: every option but those of the connection and the report.
std::vector<std::string> remote_command_line(const Command& command, const Arguments& arguments) {
  std::set<std::string> local{"--machine"};
  for (const std::vector<Option>& group : {remote_options(), output_options(), detail_options()}) {
    for (const Option& option : group) local.insert(option.key());
  }
  std::vector<std::string> words{command.name};

  std::vector<std::string> positional;
  for (const std::vector<Option>& group : command.options) {
    for (const Option& option : group) {
      if (local.contains(option.key())) continue;
      for (const std::string& value : arguments.values(option.key())) {
        if (!option.key().starts_with('-')) {
          positional.push_back(value.starts_with('-') ? "./" + value : value);
          continue;
        }
        words.push_back(option.key());
        if (option.kind != Option::kFlag) words.push_back(value);
      }
    }
  }
  words.insert(words.end(), positional.begin(), positional.end());
  return words;
}

}  // namespace

std::vector<Option> remote_options() {
  return {
      {"--remote", Option::kValues, "[USER@]HOST",
       "Measure there, through ssh; several hosts make a comparison"},
      {"--via", Option::kValue, "LAUNCHER", "Measure through a launcher, such as 'srun -G 1'"},
      {"--remote-program", Option::kValue, "PATH",
       "The rooftree to run there (default: the one on its PATH)"},
      {"--remote-timeout", Option::kValue, "SECONDS", "Give up after this long (default: 3600)"}};
}

bool is_remote(const Arguments& arguments) {
  if (arguments.has("--remote") || arguments.has("--via")) return true;
  for (const Option& option : remote_options()) {
    if (arguments.has(option.key())) reject("{} needs --remote or --via", option.key());
  }
  return false;
}

ExitCode run_remotely(const Command& command, const Arguments& arguments) {
  const RemotePlace place = given_remote_place(arguments);
  const bool has_several = place.hosts.size() > 1;
  const bool lists = arguments.has("--list");
  const Output output(arguments, !has_several && !lists);
  if (lists && has_several) reject("--list takes one --remote host");
  if (arguments.has("--stage-profile")) reject("--stage-profile cannot go with --remote or --via");

  const RemoteResult result = measure_remotely(
      {place, remote_command_line(command, arguments), given_place(arguments).machine.named});
  for (const HostResult& host : result.hosts) {
    if (!host.error.empty()) arguments.caller().tell(host.host + ": " + host.error);
  }
  const HostResult& first = result.hosts.front();
  if (has_several) {
    output.write(result.hosts);
  } else if (first.assessment) {
    output.write_rendered(first.assessment->warnings, *first.assessment);
  } else if (first.machine) {
    output.write_rendered(first.machine->warnings, *first.machine);
  } else if (lists && result.status == kDone) {
    output.write_rendered({}, result.devices, read_catalogue());
  }
  return result.status;
}

}  // namespace rooftree::cli
