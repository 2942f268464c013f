#include "measure/roof_cache.h"

#include <unistd.h>

#include <nlohmann/json.hpp>

#include "base/random.h"
#include "device/cpu/limits.h"
#include "io/environment.h"
#include "io/file_lock.h"
#include "io/files.h"
#include "measure/condition_probe.h"
#include "measure/cpu_prober.h"
#include "measure/gpu_prober.h"

namespace rooftree {
namespace {

namespace fs = std::filesystem;

// Raised whenever a probe or its warnings change, so that older figures are measured again.
constexpr int kProbeVersion = 4;
constexpr int kGpuProbeVersion = 5;

// A home folder may be shared by different machines, and by containers with different limits.
std::uint32_t fingerprint(const DeviceDescription& device) {
  std::string text =
      fmt::format("{} {} {} {} {}", device.name, device.machine_cores,
                  available_instruction_sets().front().name,
                  Count{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE) / kGiB,
                  std::min<double>(cpu_quota().value_or(device.threads), device.threads));
  for (const CacheLevel& level : device.caches)
    text += fmt::format(" {}/{}", level.instance_bytes, level.total_bytes);
  if (device.gpu)
    text += fmt::format(" {} {} {}", device.gpu->api, device.gpu->units, device.gpu->has_blas);
  std::uint32_t hash = 0;
  for (const char c : text) hash = random_bits(hash, static_cast<unsigned char>(c));
  return hash;
}

}  // namespace

RoofCache::RoofCache(const DeviceDescription& device)
    : threads_(device.threads), path_(user_folder("XDG_CACHE_HOME", ".cache")) {
  if (path_.empty()) return;
  path_ /= fmt::format("rooftree/roofs-{}-{:08x}-{}t-v{}.json", device.kind, fingerprint(device),
                       device.threads, device.gpu ? kGpuProbeVersion : kProbeVersion);
}

fs::path RoofCache::folder() const {
  std::error_code ignored;
  fs::create_directories(path_.parent_path(), ignored);
  return path_.parent_path();
}

std::optional<Machine> RoofCache::load() const {
  try {
    Machine machine = read_machine(path_);
    if (machine.threads == threads_ && find_roof(machine.compute, "f32", threads_) != nullptr)
      return machine;
    return std::nullopt;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

std::optional<Warning> RoofCache::save(const Machine& machine) const {
  try {
    if (path_.empty()) reject("neither XDG_CACHE_HOME nor HOME is set");
    folder();
    write_file(path_, {to_text(to_json(machine))}, true);
    return std::nullopt;
  } catch (const InputError& error) {
    return Warning{"roofs_not_kept",
                   fmt::format("The roofs will be measured again next time: {}.", error.what())};
  }
}

Machine cached_or_measured_roofs(Device& device, bool refresh, std::vector<Warning>& warnings,
                                 const Progress& progress) {
  const RoofCache cache(device.description());
  auto* cpu = dynamic_cast<CpuDevice*>(&device);
  const auto is_busy_now = [&] {
    return cpu != nullptr && ConditionProbe(*cpu).finish().is_busy();
  };
  const auto usable = [&] {
    std::optional<Machine> machine = refresh ? std::nullopt : cache.load();
    const bool was_busy = machine && has_warning(machine->warnings, "busy_machine");
    return was_busy && !is_busy_now() ? std::nullopt : machine;
  };
  if (std::optional<Machine> machine = usable()) return *std::move(machine);
  // Two that measured at once would each find half the machine.
  const FileLock lock(cache.folder(), [&] { progress("waiting for another run's roofs", 0); });
  if (std::optional<Machine> machine = usable()) return *std::move(machine);
  const bool began_busy = is_busy_now();
  auto* gpu = dynamic_cast<GpuDevice*>(&device);
  std::unique_ptr<Prober> prober;
  if (gpu != nullptr) {
    prober = std::make_unique<GpuProber>(*gpu);
  } else {
    prober = std::make_unique<CpuProber>(*cpu);
  }
  Machine machine = measure_roofs(*prober, kRoofSeconds, progress);
  machine.memory_bytes = gpu != nullptr ? gpu->memory_bytes() : installed_memory();
  if (began_busy && is_busy_now())
    machine.warnings.push_back(
        {"busy_machine",
         "Other work shared the cores while the roofs were measured, so they may be low. The next "
         "run on an idle machine measures them again."});
  if (const auto warning = cache.save(machine)) warnings.push_back(*warning);
  return machine;
}

}  // namespace rooftree
