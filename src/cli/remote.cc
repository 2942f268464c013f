#include "cli/remote.h"

#include <future>
#include <nlohmann/json.hpp>
#include <set>

#include "base/text.h"
#include "cli/connection.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/terminal.h"
#include "records/profile_json.h"

namespace rooftree::cli {
namespace {

constexpr Count kDefaultTimeoutSeconds = 3600;

std::vector<Connection> given_connections(const Arguments& arguments) {
  constexpr Count kLongest = 30 * 24 * kDefaultTimeoutSeconds;
  const Connection common{
      "", in_context("--via", [&] { return shell_words(arguments.value("--via")); }),
      arguments.value("--remote-program", "rooftree"),
      static_cast<double>(
          arguments.count("--remote-timeout", kDefaultTimeoutSeconds, 1, kLongest))};
  if (arguments.has("--via") && common.launcher.empty()) reject("--via: the launcher is missing");
  if (!arguments.has("--remote")) return {common};
  std::vector<Connection> connections;
  std::set<std::string> seen;
  for (const std::string& hosts : arguments.values("--remote")) {
    if (split(hosts, ",").empty()) reject("--remote: the host is missing");
    for (const std::string& host : split(hosts, ",")) {
      if (host.starts_with('-') || host.find_first_of(" \t\n;|&$`<>()\\\"") != std::string::npos)
        reject("--remote: '{}' is not of the form [USER@]HOST", host);
      if (!seen.insert(host).second)
        reject("--remote: {} is given twice, and its runs would slow each other", host);
      connections.emplace_back(common).host = host;
    }
  }
  return connections;
}

// The command line for the far side: all but what concerns the connection and the report.
std::vector<std::string> far_arguments(const Command& command, const Arguments& arguments,
                                       bool with_machine) {
  std::set<std::string> local{"--machine"};
  for (const std::vector<Option>& group : {remote_options(), output_options(), detail_options()}) {
    for (const Option& option : group) local.insert(option.key());
  }
  std::vector<std::string> words{command.name, "--format", "json"};
  if (with_machine) words.insert(words.end(), {"--machine", "/dev/stdin"});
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

std::vector<DeviceListing> devices_in(const JsonValue& json) {
  std::vector<DeviceListing> devices;
  for (const JsonValue& item : json.at("devices").items()) {
    DeviceListing& device = devices.emplace_back(DeviceListing{item.at("id").string(),
                                                               item.at("name").string(),
                                                               threads_from_json(item),
                                                               {},
                                                               item.at("kind").string()});
    for (const JsonValue& set : item.at("instruction_sets").items())
      device.instruction_sets.push_back(set.string());
  }
  for (const JsonValue& item : json.at("unavailable").items())
    devices.push_back(
        {.id = item.at("id").string(), .name = "", .reason = item.at("reason").string()});
  return devices;
}

// A report is judged here again, from its samples and its roofs.
void take_result(const WorkerReply& reply, const Connection& connection, const Arguments& arguments,
                 HostResult& result) {
  const JsonValue json = JsonValue::parse(reply.output);
  if (!json.has_key("rows")) {
    result.machine = machine_from_json(json);
    result.machine->warnings.insert(result.machine->warnings.end(), reply.warnings.begin(),
                                    reply.warnings.end());
    return;
  }
  Profile profile = profile_from_json(json);
  profile.warnings.insert(profile.warnings.end(), reply.warnings.begin(), reply.warnings.end());
  if (!connection.host.empty())
    profile.place.insert(profile.place.end(), {"--remote", connection.host});
  for (const char* key : {"--via", "--remote-program"}) {
    if (arguments.has(key)) profile.place.insert(profile.place.end(), {key, arguments.value(key)});
  }
  result.assessment = assess(std::move(profile), machine_from_json(json.at("machine")));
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
  const std::vector<Connection> connections = given_connections(arguments);
  const bool lists = arguments.has("--list");
  const Output output(arguments, connections.size() == 1 && !lists);
  if (lists && connections.size() > 1) reject("--list takes one --remote host");
  if (arguments.has("--stage-profile")) reject("--stage-profile cannot go with --remote or --via");
  given_device(arguments);
  const std::optional<Machine> machine = given_machine(arguments);
  const std::vector<std::string> words = far_arguments(command, arguments, machine.has_value());
  const std::string input = machine ? to_text(to_json(*machine)) : "";

  std::vector<std::future<WorkerReply>> calls;
  calls.reserve(connections.size());
  for (const Connection& connection : connections)
    calls.push_back(
        std::async(std::launch::async, [&] { return call_worker(connection, words, input); }));
  std::vector<HostResult> results;
  ExitCode code = kDone;
  for (std::size_t i = 0; i < calls.size(); ++i) {
    WorkerReply reply = calls[i].get();
    HostResult& result = results.emplace_back();
    result.host =
        connections[i].host.empty() ? connections[i].launcher.front() : connections[i].host;
    try {
      if (lists && reply.status == kDone) {
        output.write(
            render(devices_in(JsonValue::parse(reply.output)), read_catalogue(), output.format()),
            {});
        return kDone;
      }
      if (!reply.output.empty()) take_result(reply, connections[i], arguments, result);
    } catch (const InputError& error) {
      reply = {kUnavailable, "", fmt::format("its result cannot be read here: {}", error.what())};
    }
    code = std::max(code, reply.status);
    if (reply.status == kDone) continue;
    result.error = reply.error;
    print_diagnostic(result.host + ": " + result.error);
  }
  const HostResult& first = results.front();
  if (results.size() > 1) {
    output.write(render(results, output.format()), warnings_of(results));
  } else if (first.assessment) {
    output.write(output.rendered(*first.assessment), first.assessment->warnings);
  } else if (first.machine) {
    output.write(render(*first.machine, output.format()), first.machine->warnings);
  }
  return code;
}

}  // namespace rooftree::cli
