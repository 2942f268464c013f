#pragma once

#include <algorithm>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/device_description.h"
#include "base/error.h"
#include "base/warning.h"
#include "io/json.h"

namespace rooftree {

// A peak: the best rate over all probes and repeats.
struct Roof {
  std::string name;  // a type such as f32 or int8, or a level such as L2 or DRAM
  int threads = 1;   // 0 is the whole device
  double rate = 0;   // FLOP/s or bytes/s
  // Interquartile range of the best probe's repeats, as a share of their median.
  std::optional<double> spread = {};
  std::string probe = {};  // which one set the roof
  // Memory only: the cache that these threads have at this level, and the best rate of pure reads.
  std::optional<Count> capacity_bytes = {};
  std::optional<double> read_rate = {};
  std::string reference = {};  // where a figure that was not measured was read

  double rate_of_reads() const { return std::min(rate, read_rate.value_or(rate)); }
};

inline constexpr std::string_view kMainMemory = "DRAM";

// From one device to others.
struct Link {
  std::string name;
  double rate = 0;                    // bytes/s for each device, in one direction
  std::optional<Count> devices = {};  // the most that it joins
  bool reduces = false;               // its switch adds tensors up
  bool is_point_to_point = false;     // the rate is that to all the other devices together
  std::string reference = {};
};

struct LaunchCost {
  int threads = 1;
  double seconds = 0;
};

struct Machine {
  std::string name;
  std::string kind = "cpu";
  std::string source = "measured";
  std::string measured_at;  // UTC, ISO 8601
  int threads = 1;          // the most that were measured
  std::vector<Roof> compute;
  std::vector<Roof> memory;  // nearest level first
  std::vector<Link> links;   // within a node, and then between nodes
  std::vector<LaunchCost> launch;
  std::optional<Count> memory_bytes;
  std::optional<Count> cache_bytes;  // of a last-level cache whose rate is not known
  std::vector<std::pair<std::string, std::string>> references;  // for those two, by their keys
  std::vector<std::string> aliases;                             // what drivers call it
  std::vector<Warning> warnings;
  std::optional<GpuLimits> gpu;  // what kernels are planned for

  bool is_cpu() const { return kind == "cpu"; }
};

// What a user says of a machine, in place of its own figures.
struct StatedFigures {
  std::optional<double> bandwidth = {};  // of main memory, in bytes/s
  std::optional<double> memory_bytes = {};
  // The dense 16-bit peak of a GPU, or the f32 one of a CPU. The other known peaks scale with it.
  std::optional<double> flops = {};

  bool any() const { return bandwidth || memory_bytes || flops; }
};

// Without a `machine`, the result is a GPU of which nothing else is known, and needs a bandwidth.
Machine with_figures(std::optional<Machine> machine, const StatedFigures& figures);

// Null if there is none.
const Roof* find_roof(const std::vector<Roof>& roofs, std::string_view name, int threads);

inline constexpr std::string_view kRoofsSchema = "rooftree.roofs/1";

// Null for 0, the whole device.
JsonOutput threads_to_json(int threads);
int threads_from_json(const JsonValue& holder);

JsonOutput to_json(const Machine& machine);
JsonOutput to_json(const std::vector<Warning>& warnings);
Machine machine_from_json(const JsonValue& json);
std::vector<Warning> warnings_from_json(const JsonValue& holder);

// Saved roofs, or the roofs inside a saved report.
Machine read_machine(const std::filesystem::path& path);

// Throws InputError unless the document's "schema" is `schema`.
void require_schema(const JsonValue& json, std::string_view schema);

}  // namespace rooftree
