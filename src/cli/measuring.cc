#include "cli/measuring.h"

#include "cli/options.h"
#include "cli/terminal.h"
#include "measure/kept_roofs.h"

namespace rooftree::cli {

Machine roofs_of(Device& device, bool refresh, std::vector<Warning>& warnings) {
  return kept_or_measured_roofs(device, refresh, warnings, show_progress);
}

CheckedKernels given_kernels(Device& device, const Arguments& arguments) {
  const std::vector<InstructionSet> sets = available_instruction_sets(arguments.value("--isa"));
  auto* cpu = dynamic_cast<CpuDevice*>(&device);
  CheckedKernels kernels =
      cpu != nullptr ? first_correct(sets, *cpu) : CheckedKernels{sets.front(), {}};
  kernels.warnings.insert(kernels.warnings.begin(), device.warnings().begin(),
                          device.warnings().end());
  return kernels;
}

Assessment measure_and_assess(PlannedStep step, Device& device, const RunOptions& options,
                              const Profile& label, const Arguments& arguments) {
  require_memory(step, device);
  const std::optional<Machine> given = given_machine(arguments);
  const CheckedKernels kernels = given_kernels(device, arguments);
  std::vector<Warning> warnings = label.warnings;
  warnings.insert(warnings.end(), kernels.warnings.begin(), kernels.warnings.end());
  Machine machine = given ? *given : roofs_of(device, false, warnings);

  Measurement measured = run_profile(std::move(step), device, kernels.set, options, show_progress);
  if (!given) {
    // If they cannot be kept, this report still has the raised roofs.
    if (raise_roofs(machine, measured.drift)) KeptRoofs(device.description()).keep(machine);
    if (const auto warning = slowness(machine, measured.drift)) warnings.push_back(*warning);
  }
  measured.profile.command = label.command;
  if (device.description().gpu) measured.profile.place = {"--device", given_device(arguments).id()};
  measured.profile.model = label.model;
  measured.profile.step = label.step;
  measured.profile.warnings.insert(measured.profile.warnings.begin(), warnings.begin(),
                                   warnings.end());
  return assess(std::move(measured.profile), std::move(machine));
}

}  // namespace rooftree::cli
