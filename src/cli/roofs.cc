
#include "tasks/measure/roofs.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/remote.h"
#include "records/catalogue.h"

namespace rooftree::cli {
namespace {

ExitCode run_roofs(const Arguments& arguments) {
  if (is_remote(arguments)) return run_remotely(roofs_command(), arguments);
  const Output output(arguments, !arguments.has("--list"));
  const Place place = given_place(arguments);
  if (arguments.has("--list")) {
    output.write_rendered({}, list_devices(place.device.threads), read_catalogue());
    return kDone;
  }
  const Machine machine =
      find_roofs({place, arguments.has("--refresh")}, arguments.caller().progress);
  output.write_rendered(machine.warnings, machine);
  return kDone;
}

}  // namespace

Command roofs_command() {
  return {"roofs",
          "Measure this machine's peak FLOP/s and memory bandwidth, and cache them",
          "Examples:\n  rooftree roofs\n  rooftree roofs --refresh --threads 4 -o roofs.json",
          {{{"--refresh", Option::kFlag, "", "Measure again, even if roofs are cached"},
            {"--list", Option::kFlag, "", "List the devices and the machines in the catalogue"},
            {"--machine", Option::kValue, "NAME|FILE",
             "Show a catalogue machine or saved roofs instead"}},
           device_options(),
           remote_options(),
           output_options()},
          run_roofs};
}

}  // namespace rooftree::cli
