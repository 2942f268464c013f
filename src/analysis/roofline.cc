#include "analysis/roofline.h"

#include <algorithm>
#include <limits>

#include "analysis/compute_units.h"

namespace rooftree {
namespace {

// The nearest level that, with those before it, holds `bytes`.
std::size_t level_holding(Count bytes, const std::vector<Roof>& levels) {
  Count capacity = 0;
  for (std::size_t level = 0; level + 1 < levels.size(); ++level) {
    capacity = sum(capacity, *levels[level].capacity_bytes);
    if (bytes <= capacity) return level;
  }
  return levels.size() - 1;
}

// The links work at the same time, so the slowest sets the floor.
void add_links(const Op& op, const std::vector<Link>& links, Floor& floor) {
  const Collective* collective = as_collective(op);
  if (collective == nullptr || links.empty()) return;
  const Link& near = links.front();
  const Count in_node = near.devices.value_or(std::numeric_limits<Count>::max());
  const LinkTraffic traffic = link_traffic_of(op, {in_node, near.reduces});
  const Count peers =
      std::holds_alternative<Send>(op) ? 1 : std::min(collective->devices, in_node) - 1;
  const double share_of_wires =
      near.is_point_to_point ? static_cast<double>(peers) / static_cast<double>(in_node - 1) : 1;
  floor.link_roof = {near.name, 0, near.rate * share_of_wires};
  floor.link_bytes = traffic.in_node;
  if (traffic.between_nodes / links.back().rate <= floor.link_seconds()) return;
  floor.link_roof = {links.back().name, 0, links.back().rate};
  floor.link_bytes = traffic.between_nodes;
}

}  // namespace

Roofline roofline_of(const Machine& machine, int threads) {
  Roofline roofline;
  roofline.is_cpu = machine.is_cpu();
  roofline.links = machine.links;
  roofline.threads =
      find_roof(machine.memory, kMainMemory, threads) != nullptr ? threads : machine.threads;
  for (const Roof& roof : machine.compute) {
    if (roof.threads == roofline.threads) roofline.compute.push_back(roof);
  }
  for (const Roof& roof : machine.memory) {
    if (roof.threads == roofline.threads && roof.name != kMainMemory && roof.capacity_bytes)
      roofline.memory.push_back(roof);
  }
  std::stable_sort(roofline.memory.begin(), roofline.memory.end(),
                   [](const Roof& a, const Roof& b) { return a.name < b.name; });
  if (machine.cache_bytes && roofline.memory.empty()) {
    // Any rate that was assumed could put the floor above a real time.
    roofline.memory.push_back({.name = "cache",
                               .threads = roofline.threads,
                               .rate = std::numeric_limits<double>::infinity(),
                               .capacity_bytes = machine.cache_bytes});
  }
  roofline.memory.push_back(*find_roof(machine.memory, kMainMemory, roofline.threads));
  for (const LaunchCost& cost : machine.launch) {
    if (cost.threads == roofline.threads) roofline.launch_seconds = cost.seconds;
  }
  return roofline;
}

Floor floor_of(const Op& op, const std::vector<Count>& reuse_bytes, const Roofline& roofline,
               bool uses_tf32) {
  Floor floor;
  floor.memory_roof = roofline.memory.back();
  Arithmetic arithmetic = arithmetic_of(op);
  arithmetic.narrow = arithmetic.narrow || (uses_tf32 && arithmetic.stored == ElementType::kF32);
  floor.compute_roof = compute_roof_for(arithmetic, roofline.compute, roofline.is_cpu);
  if (floor.compute_roof)
    floor.compute_seconds = static_cast<double>(cost_of(op).flops) / floor.compute_roof->rate;

  const std::vector<Operand> operands = operands_of(op);
  std::vector<Count> level_bytes(roofline.memory.size());
  std::vector<Count> level_reads(roofline.memory.size());
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const std::size_t level = level_holding(reuse_bytes[i], roofline.memory);
    level_bytes[level] += operands[i].bytes;
    if (operands[i].access == Access::kRead) level_reads[level] += operands[i].bytes;
    floor.operand_levels.push_back(roofline.memory[level].name);
  }
  floor.main_memory_bytes = level_bytes.back();
  // Levels work at the same time, so the slowest sets the floor.
  Count bytes = 0;
  Count reads = 0;
  for (std::size_t level = level_bytes.size(); level-- > 0;) {
    bytes += level_bytes[level];
    reads += level_reads[level];
    const Roof& roof = roofline.memory[level];
    const double mixed_seconds = static_cast<double>(bytes) / roof.rate;
    const double read_seconds = static_cast<double>(reads) / roof.rate_of_reads();
    const double seconds = std::max(mixed_seconds, read_seconds);
    if (level_bytes[level] == 0 || (floor.memory_bytes > 0 && seconds <= floor.memory_seconds))
      continue;
    floor.memory_roof = roof;
    floor.is_read_limited = read_seconds > mixed_seconds;
    floor.memory_bytes = floor.is_read_limited ? reads : bytes;
    floor.memory_seconds = seconds;
  }

  add_links(op, roofline.links, floor);
  floor.seconds = std::max({floor.compute_seconds, floor.memory_seconds, floor.link_seconds()});
  floor.bound = roofline.launch_seconds > floor.seconds        ? "latency"
                : floor.link_seconds() > floor.memory_seconds  ? "link"
                : floor.compute_seconds > floor.memory_seconds ? "compute"
                                                               : "memory";
  return floor;
}

}  // namespace rooftree
