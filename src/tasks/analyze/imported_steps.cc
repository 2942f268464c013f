#include "tasks/analyze/imported_steps.h"

#include <unistd.h>
#include <array>

#include "io/platform.h"
#include "measure/own_kernel.h"
#include "measure/self_check.h"
#include "records/machine_match.h"
#include "tasks/measure/measuring.h"

namespace rooftree {
namespace {

// Our kernels are timed for this many of a report's steps, and this many operators of each.
constexpr std::size_t kMostTimed = 3;

std::string host_name() {
  std::array<char, 256> name{};
  return gethostname(name.data(), name.size() - 1) == 0 ? name.data() : "";
}

void add_own_kernels(CpuDevice& device, const Machine& machine, Profile& profile,
                     const Progress& progress) {
  const Assessment first = assess(profile, machine);
  const InstructionSet set = first_correct(available_instruction_sets(""), device).set;
  for (std::size_t i = 0; i < std::min(kMostTimed, first.groups.size()); ++i) {
    progress("timing our kernels", static_cast<double>(i) / kMostTimed);
    Row& row = profile.rows[first.groups[i].main_row];
    row.own_kernel = time_own_kernel(row, profile.cache_state == "hot", device, set);
  }
}

Assessment assess_against(std::optional<Machine> machine, Imported step) {
  if (machine) step.profile.device = reported_device(*machine, step.profile.device, step.ran_on);
  return assess(std::move(step.profile), std::move(machine));
}

// More threads than processors reach no higher roof.
int useful_threads(const Profile& profile) {
  return std::min(profile.threads, static_cast<int>(thread_affinity().size()));
}

// A recorded program cannot be stopped between its steps, so the probes follow it at once.
void add_conditions(std::vector<Imported>& steps) {
  std::map<int, Conditions> by_threads;
  for (Imported& step : steps) {
    if (step.ran_on == RanOn::kGpu) continue;
    const auto [entry, is_new] = by_threads.try_emplace(useful_threads(step.profile));
    if (is_new) {
      CpuDevice device(entry->first);
      entry->second = probe_conditions(device);
    }
    step.profile.conditions = entry->second;
  }
}

// The file may still show that it ran elsewhere, and the report then warns of that.
Assessment assess_here(Imported step, bool times_own_kernels, const Progress& progress) {
  Profile& profile = step.profile;
  CpuDevice device(useful_threads(profile));
  const int threads = device.description().threads;
  Machine machine = roofs_beside(profile, device, {}, progress);
  profile.device = reported_device(machine, profile.device, step.ran_on);
  if (profile.device == machine.name) {
    if (profile.threads == 0) profile.threads = threads;
    if (times_own_kernels && profile.threads == threads)
      add_own_kernels(device, machine, profile, progress);
  }
  return assess(std::move(profile), std::move(machine));
}

std::optional<Machine> machine_named_in(const Imported& imported) {
  const std::string& device = imported.profile.device;
  if (device.empty()) return std::nullopt;
  if (auto machine = catalogue_machine(device, imported.ran_on)) return machine;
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

Series assess_imported_steps(std::vector<Imported> steps, const ImportContext& context,
                             const Progress& progress) {
  const Place& place = context.place;
  std::optional<Machine> given = place.machine.named;
  if (!given && !place.device.is_cpu())
    given = resolve_target(place, MissingRoofs::kMeasure, progress).machine;
  if (context.ran_here && !given) add_conditions(steps);
  Series series;
  for (Imported& step : steps) {
    const bool on_gpu = step.ran_on == RanOn::kGpu;
    if (step.profile.threads == 0 && !on_gpu) step.profile.threads = place.device.threads;
    const bool is_here =
        !on_gpu && (context.ran_here || (!step.host.empty() && step.host == host_name()));
    if (!given && (is_here || place.machine.is_local)) {
      series.push_back(assess_here(
          std::move(step), context.times_own_kernels && series.size() < kMostTimed, progress));
    } else {
      if (context.ran_here && !on_gpu) step.profile.device = CpuDevice(1).description().name;
      std::optional<Machine> machine = given ? given : machine_named_in(step);
      if (machine) context.links.apply_to(*machine);
      series.push_back(assess_against(std::move(machine), std::move(step)));
    }
  }
  name_variants(series);
  return series;
}

}  // namespace rooftree
