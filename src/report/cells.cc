#include "report/cells.h"
#include "base/format.h"

#include <fmt/ranges.h>

namespace rooftree {

std::string format_speedup(double ratio) { return fmt::format("{:.2f}x", ratio); }

std::string format_compute_rate(const Roof& roof, double rate) {
  return format_si(rate, roof.name.starts_with("int") ? "OP/s" : "FLOP/s");
}

std::string percent_cell(const Totals& totals) {
  return totals.has_verdict ? format_percent(totals.percent_of_optimal()) : "no verdict";
}

std::string rate_cell(const Totals& totals, const std::optional<Floor>& floor) {
  if (floor && floor->bound == "compute")
    return format_compute_rate(*floor->compute_roof, *totals.flops_per_second());
  if (floor && floor->bound == "link")
    return format_si(floor->link_roof->rate * *totals.floor_seconds / *totals.seconds, "B/s");
  if (totals.has_bytes) return format_si(*totals.bytes_per_second(), "B/s");
  return totals.has_flops ? format_si(*totals.flops_per_second(), "FLOP/s") : "";
}

std::string bound_label(const Floor& floor) {
  if (floor.bound == "link") return floor.link_roof->name;
  const bool in_cache = floor.bound == "memory" && floor.memory_roof.name != kMainMemory;
  return in_cache ? fmt::format("memory ({})", floor.memory_roof.name) : floor.bound;
}

std::string device_label(const Profile& profile) {
  std::string text = profile.devices > 1 ? fmt::format("{} x {}", profile.devices, profile.device)
                                         : profile.device;
  if (profile.layout && profile.devices > 1) text += fmt::format(" ({})", profile.layout->flags());
  return profile.threads > 0 ? text + ", " + counted(profile.threads, "thread") : text;
}

std::string list_bytes(const NamedCounts& counts) {
  std::vector<std::string> items;
  for (const auto& [name, bytes] : counts)
    items.push_back(fmt::format("{} {}", name, format_bytes(bytes)));
  return fmt::format("{}", fmt::join(items, ", "));
}

}  // namespace rooftree
