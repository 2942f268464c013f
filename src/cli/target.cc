#include "cli/target.h"

#include "analysis/roofline.h"
#include "cli/measuring.h"
#include "cli/options.h"
#include "device/cpu/limits.h"
#include "measure/kept_roofs.h"

namespace rooftree::cli {
namespace {

// The device that saved roofs describe. They hold no core count, so their threads stand for it.
DeviceDescription device_of(const Machine& machine, int threads) {
  DeviceDescription device{machine.kind,
                           machine.name,
                           threads > 0 ? threads : std::max(1, machine.threads),
                           std::max(1, machine.threads),
                           {}};
  device.gpu = machine.gpu;
  for (const Roof& level : roofline_of(machine, device.threads).memory) {
    if (!level.capacity_bytes) continue;
    const Roof* own = find_roof(machine.memory, level.name, 1);
    device.caches.push_back(
        {level.name,
         (own != nullptr ? own : &level)->capacity_bytes.value_or(*level.capacity_bytes),
         *level.capacity_bytes});
  }
  return device;
}

}  // namespace

Target given_target(const Arguments& arguments, bool measure) {
  const DeviceChoice choice = given_device(arguments);
  const int threads = choice.threads;
  if (std::optional<Machine> machine = given_machine(arguments)) {
    const DeviceDescription device = device_of(*machine, threads);
    return {machine, device, machine->threads > 0 ? device.threads : 0};
  }
  const DeviceDescription device =
      choice.is_cpu() ? place_threads(detect_topology(), cpu_quota(), threads).description
                      : choice.open()->description();
  std::optional<Machine> machine = KeptRoofs(device).load();
  if (!machine && (measure || arguments.has("--machine"))) {
    std::vector<Warning> warnings;
    machine = roofs_of(*choice.open(), false, warnings);
    machine->warnings.insert(machine->warnings.end(), warnings.begin(), warnings.end());
  }
  if (machine && choice.is_cpu()) machine->memory_bytes = installed_memory();
  return {machine, device, device.threads};
}

}  // namespace rooftree::cli
