#include "records/machine_match.h"

#include <algorithm>

#include "base/text.h"
#include "records/catalogue.h"

namespace rooftree {
namespace {

std::vector<std::string> significant_words(std::string_view name) {
  const std::string plain = lower_case(name.substr(0, name.find(" (")));
  std::vector<std::string> words = split(plain, " -_");
  std::erase_if(words, [](const std::string& word) {
    return word == "nvidia" || word == "geforce" || word == "amd" || word == "apple" ||
           word == "graphics";
  });
  return words;
}

bool is_of_kind(const Machine& machine, RanOn ran_on) {
  return ran_on == RanOn::kUnknown || machine.is_cpu() == (ran_on == RanOn::kCpu);
}

}  // namespace

bool describes(const Machine& machine, std::string_view device) {
  const auto same = [&](const std::string& name) {
    return significant_words(name) == significant_words(device);
  };
  return same(machine.name) || std::any_of(machine.aliases.begin(), machine.aliases.end(), same) ||
         device.ends_with(", " + machine.name);
}

std::optional<Machine> catalogue_machine(std::string_view device, RanOn ran_on) {
  if (device.empty()) return std::nullopt;
  for (CatalogueEntry& entry : read_catalogue()) {
    if (is_of_kind(entry.machine, ran_on) && describes(entry.machine, device))
      return std::move(entry.machine);
  }
  return std::nullopt;
}

std::optional<Machine> machine_like(const CardProperties& card) {
  // Drivers report less than the nominal memory, by what error correction and firmware take.
  constexpr double kLeastShare = 0.92;
  constexpr double kMostShare = 1.01;
  std::optional<Machine> found;
  for (CatalogueEntry& entry : read_catalogue()) {
    const Machine& machine = entry.machine;
    if (!machine.gpu || !machine.memory_bytes || machine.gpu->units != card.units ||
        machine.gpu->is_cuda() != card.is_nvidia ||
        (card.is_nvidia && machine.gpu->architecture != card.architecture))
      continue;
    const double share =
        static_cast<double>(card.memory_bytes) / static_cast<double>(*machine.memory_bytes);
    if (share < kLeastShare || share > kMostShare) continue;
    if (found) return std::nullopt;
    found = std::move(entry.machine);
  }
  return found;
}

std::string reported_device(const Machine& machine, const std::string& device, RanOn ran_on) {
  if (!device.empty() && !describes(machine, device)) return device;
  if (is_of_kind(machine, ran_on)) return machine.name;
  return ran_on == RanOn::kCpu ? "a CPU" : "a GPU";
}

}  // namespace rooftree
