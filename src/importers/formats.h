#pragma once

#include "importers/imported.h"
#include "importers/input.h"

// Other programs' timings. Each reader gives nothing for text that is not in its format, and throws
// InputError for text that is, and lacks something.
namespace rooftree {

struct ImportText {
  std::string_view text;
  std::vector<std::string> lines;             // see clean_lines()
  std::function<WeightHints()> weight_hints;  // may open a model, so it is called only if needed
};

std::vector<Imported> read_vulkan_log(const ImportText& input);
std::vector<Imported> read_backend_ops(const ImportText& input);
std::vector<Imported> read_nsight_compute(const ImportText& input);
std::vector<Imported> read_nvbench(const ImportText& input);
std::vector<Imported> read_google_benchmark(const ImportText& input);
std::vector<Imported> read_operator_table(const ImportText& input);

struct TraceOptions {
  // Where a trace marks no steps, each replay of a graph that has attention is one.
  bool replays_are_steps = false;
};

// A trace is read as a stream, so it is known by its beginning.
bool is_torch_trace(std::string_view head);
std::vector<Imported> read_torch_trace(Input& input, const TraceOptions& options);
// Nsight Systems' SQLite export.
std::vector<Imported> read_nsight_systems(Input& input, const TraceOptions& options);

}  // namespace rooftree
