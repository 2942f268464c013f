#pragma once

#include <functional>
#include <map>

#include "base/warning.h"
#include "importers/serving/traced_kernels.h"
#include "records/machine_match.h"
#include "records/profile.h"

// What every importer gives, and the pieces that they build it from.
namespace rooftree {

// The most in one file. A report of this size can still be read back.
inline constexpr std::size_t kMostSteps = 1024;  // or runs
inline constexpr std::size_t kMostRows = 50'000;

// One device's part of a job that a trace shows.
struct TracedRank {
  std::string name;
  Count world_size = 1;
  std::string kind_of_step = {};  // the same on every rank; empty for a whole trace
  Count steps = 1;
  std::vector<float> collective_seconds = {};  // of each, over all those steps
};

// One step, trace or set of benchmarks, on one device.
struct Imported {
  Profile profile;  // its device is empty, and its threads 0, where the file does not say
  RanOn ran_on = RanOn::kUnknown;
  std::string host = {};  // the machine's name, where the file gives it
  // The device's memory bandwidth by the file's own account of its clock and bus.
  std::optional<double> stated_bandwidth = {};
  std::vector<std::string> failed = {};  // benchmarks that reported an error, in any repeat
  bool ran_on_own_kernels = false;       // under `rooftree run`
  std::optional<TracedRank> rank = {};
  std::optional<TracedStep> step = {};  // of a serving engine
  std::vector<Capture> captures = {};   // of graphs, in the same file
};

// What a user knows about weights that a log gives only the shapes of.
struct WeightHints {
  std::vector<std::pair<std::string, TensorSpec>> tensors;  // by their names in a GGUF file
  std::optional<ElementType> type;
};

Imported new_import(std::string engine, std::string cache_state);

// The operator that `make` gives, or Opaque if that throws InputError or is not valid: a shape that
// no operator of ours describes still has its time.
Op valid_or_opaque(const std::function<Op()>& make);

// A row whose operands are charged to main memory. `samples` are for all the calls.
Row timed_row(std::string name, const Op& op, Count calls, std::vector<double> samples);

// Reuse distances for a benchmark that runs each row again and again on the same buffers.
void assume_hot(std::vector<Row>& rows);
// The same for `steps` passes through a model: weights and caches wait a whole pass, and
// activations one call.
void assume_steady(std::vector<Row>& rows, Count steps = 1);

// Throws InputError, naming `what`, unless `seconds` is a time that a measurement could have.
double checked_seconds(double seconds, std::string_view what);
// The same for a count, which is rounded.
Count checked_count(double value, std::string_view what);

// 1e-3 for "ms", "msec" or "milliseconds"; nothing for a word that is no unit of time.
std::optional<double> seconds_per(std::string_view unit);

// Throws InputError if a file's steps or rows exceed their limits.
void require_within_limits(std::size_t steps, std::size_t rows);

void add_warnings(std::vector<Imported>& imports, const std::vector<Warning>& warnings);

}  // namespace rooftree
