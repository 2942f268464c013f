#include "cli/measuring.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/remote.h"

namespace rooftree::cli {
namespace {

ExitCode run_roofs(const Arguments& arguments) {
  if (is_remote(arguments)) return run_remotely(roofs_command(), arguments);
  const Output output(arguments, !arguments.has("--list"));
  const DeviceChoice choice = given_device(arguments);
  if (arguments.has("--list")) {
    output.write(render(list_devices(choice.threads), read_catalogue(), output.format()), {});
    return kDone;
  }
  if (arguments.has("--machine") && arguments.has("--refresh"))
    reject("--refresh measures this machine, so it cannot go with --machine");
  std::vector<Warning> warnings;
  const std::optional<Machine> given = given_machine(arguments);
  Machine machine = given ? *given : roofs_of(*choice.open(), arguments.has("--refresh"), warnings);
  machine.warnings.insert(machine.warnings.end(), warnings.begin(), warnings.end());
  output.write(render(machine, output.format()), machine.warnings);
  return kDone;
}

}  // namespace

Command roofs_command() {
  return {"roofs",
          "Measure this machine's peak arithmetic and bandwidth, and keep them",
          "Examples:\n  rooftree roofs\n  rooftree roofs --refresh --threads 4 -o roofs.json",
          {{{"--refresh", Option::kFlag, "", "Measure again, even if roofs are kept"},
            {"--list", Option::kFlag, "", "Name the devices, and the machines of the catalogue"},
            {"--machine", Option::kValue, "NAME|FILE",
             "Show a catalogue machine or saved roofs instead"}},
           device_options(),
           remote_options(),
           output_options()},
          run_roofs};
}

}  // namespace rooftree::cli
