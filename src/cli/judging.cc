#include "cli/judging.h"

#include <unistd.h>

#include <array>

#include "base/platform.h"
#include "base/text.h"
#include "cli/measuring.h"
#include "cli/options.h"
#include "cli/target.h"
#include "cli/terminal.h"
#include "measure/kept_roofs.h"
#include "measure/own_kernel.h"
#include "measure/self_check.h"

namespace rooftree::cli {
namespace {

// Our kernels are timed for so many of a report's steps, and of each step's groups.
constexpr std::size_t kMostProven = 3;

std::string host_name() {
  std::array<char, 256> name{};
  return gethostname(name.data(), name.size() - 1) == 0 ? name.data() : "";
}

void add_own_kernels(CpuDevice& device, Machine& machine, Profile& profile) {
  const Assessment first = assess(profile, machine);
  const InstructionSet set = first_correct(available_instruction_sets(""), device).set;
  for (std::size_t i = 0; i < std::min(kMostProven, first.groups.size()); ++i) {
    show_progress("timing our kernels", static_cast<double>(i) / kMostProven);
    Row& row = profile.rows[first.groups[i].main_row];
    const auto run = time_own_kernel(row, profile.cache_state == "hot", device, set);
    if (!run) continue;
    row.own_kernel = run->kernel;
    if (raise_roofs(machine, run->drift)) KeptRoofs(device.description()).keep(machine);
  }
}

Assessment judge_elsewhere(Imported imported, std::optional<Machine> machine) {
  Profile& profile = imported.profile;
  if (machine && (profile.device.empty() || is_called(*machine, profile.device))) {
    if (imported.ran_on != RanOn::kUnknown &&
        machine->is_cpu() != (imported.ran_on == RanOn::kCpu)) {
      profile.device = machine->is_cpu() ? "a GPU" : "a CPU";
    } else {
      profile.device = machine->name;
    }
  }
  return assess(std::move(profile), std::move(machine));
}

// The file may still show that it ran elsewhere, and the report then warns of that.
Assessment judge_here(Imported imported, bool with_proof) {
  Profile& profile = imported.profile;
  // More threads than processors reach no higher roof.
  const int processors = static_cast<int>(thread_affinity().size());
  CpuDevice device(std::min(profile.threads, processors));
  const DeviceDescription& here = device.description();
  if (imported.ran_on == RanOn::kGpu ||
      !(profile.device.empty() || profile.device.ends_with(here.name))) {
    Machine machine = roofs_of(device, false, profile.warnings);
    return judge_elsewhere(std::move(imported), std::move(machine));
  }
  profile.device = here.name;
  if (profile.threads == 0) profile.threads = here.threads;
  Machine machine = roofs_of(device, false, profile.warnings);
  if (with_proof && profile.threads == here.threads) add_own_kernels(device, machine, profile);
  return assess(std::move(profile), std::move(machine));
}

std::optional<Machine> machine_named_in(const Imported& imported) {
  const std::string& device = imported.profile.device;
  if (device.empty()) return std::nullopt;
  for (CatalogueEntry& entry : read_catalogue()) {
    if (entry.machine.is_cpu() == (imported.ran_on == RanOn::kCpu) &&
        is_called(entry.machine, device))
      return std::move(entry.machine);
  }
  if (!imported.stated_bandwidth) return std::nullopt;
  Machine machine;
  machine.name = device;
  machine.kind = "gpu";
  machine.source = "stated";
  machine.threads = 0;
  machine.memory = {{.name = std::string(kMainMemory),
                     .threads = 0,
                     .rate = *imported.stated_bandwidth,
                     .reference = "the memory clock and bus width in the analyzed file"}};
  machine.warnings = {{"catalogue_note",
                       "The device is not in the catalogue. Its memory roof follows from the "
                       "file's own clock and bus width."}};
  return machine;
}

}  // namespace

Option no_proof_option() {
  return {"--no-proof", Option::kFlag, "",
          "Do not time Rooftree's own kernels at the top rows' shapes"};
}

Series judge_imports(std::vector<Imported> imports, bool ran_here, const Arguments& arguments) {
  std::optional<Machine> given = given_machine(arguments);
  const DeviceChoice choice = given_device(arguments);
  const int threads = choice.threads;
  if (!given && !choice.is_cpu()) given = given_target(arguments, true).machine;
  Series series;
  for (Imported& imported : imports) {
    const bool on_gpu = imported.ran_on == RanOn::kGpu;
    if (imported.profile.threads == 0 && !on_gpu) imported.profile.threads = threads;
    const bool is_here =
        !on_gpu && (ran_here || (!imported.host.empty() && imported.host == host_name()));
    if (!given && (is_here || arguments.has("--machine"))) {
      series.push_back(judge_here(std::move(imported),
                                  !arguments.has("--no-proof") && series.size() < kMostProven));
      continue;
    }
    std::optional<Machine> machine = given ? given : machine_named_in(imported);
    series.push_back(judge_elsewhere(std::move(imported), std::move(machine)));
  }
  tell_apart(series);
  return series;
}

}  // namespace rooftree::cli
