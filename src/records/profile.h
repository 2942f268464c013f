#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/warning.h"
#include "ops/parallelism.h"
#include "ops/workload.h"
#include "records/conditions.h"
#include "records/offload.h"

// What was run, or planned, and what was seen. Only DraftFloors depends on a roof.
namespace rooftree {

using NamedCounts = std::vector<std::pair<std::string, Count>>;

struct Verification {
  bool passed = false;
  Count values_checked = 0;
  // The largest error as a share of its bound. Not known if an output was not a number.
  std::optional<double> worst_error;
  std::string precision;

  void add(const Verification& other) {
    passed = passed && other.passed;
    values_checked += other.values_checked;
    worst_error =
        worst_error && other.worst_error ? std::max(worst_error, other.worst_error) : std::nullopt;
  }
};

// One call's.
struct Scratch {
  NamedCounts regions;
  std::optional<Count> measured_bytes;  // that the kernel wrote
  // The most that the device's allocator held beyond the operands, guard bands included.
  std::optional<Count> allocator_peak_bytes = {};

  Count planned_bytes() const;
};

// Of one of a GPU plan's kernels.
struct LaunchShape {
  std::string kernel;
  Count groups = 0;
  Count threads = 0;  // in each
  Count static_shared_bytes = 0;
  Count dynamic_shared_bytes = 0;
};

// Rooftree's own kernel on another engine's row, timed cold on the same machine.
struct OwnKernel {
  std::string name;
  double seconds = 0;  // for all the calls
};

// In place of a reuse distance that nothing shows. The operand is charged to main memory.
inline constexpr Count kUnknownReuse = Count{1} << 62;

// The calls of one step that have the same label and shape.
struct Row {
  std::string name;
  Op op;
  Count calls = 0;
  // Per operand, the least over the calls: see reuse_distances().
  std::vector<Count> reuse_bytes = {};
  std::optional<std::string> kernel = {};
  std::string refusal = {};  // why there is no kernel
  NamedCounts settings = {};
  NamedCounts stage_traffic = {};  // one call's
  std::optional<Scratch> scratch = {};
  std::optional<Verification> verification = {};
  std::vector<double> samples = {};  // seconds for all the calls, per repeat
  // Tells it from other rows of its name, where they are not to be shown as one group.
  std::string detail = {};
  std::optional<OwnKernel> own_kernel = {};
  std::vector<double> stage_seconds = {};  // as stage_traffic, where they were timed
  std::vector<LaunchShape> launches = {};

  bool is_on_host() const { return detail == kOnHost; }
  std::string title() const { return detail.empty() ? name : name + " " + detail; }
};

struct ModelSummary {
  std::string name;
  std::string architecture;  // empty where only the parameters and their bytes are known
  std::string weights;       // the type that holds most of them
  std::string kv;
  Count parameters = 0;
  Count active_parameters = 0;
  Count weight_bytes = 0;
  Count kv_cache_bytes = 0;
  Count recurrent_state_bytes = 0;
  std::string dtype = "f32";               // of activations
  Count trained_context = 0;               // 0 if not stated
  std::vector<std::string> left_out = {};  // parts of the checkpoint that are not counted
  std::string quant = {};  // llama-quantize's name for the mix of types, where that is known
  // Under `quant`, patterns of tensors' names with their types.
  std::vector<std::pair<std::string, std::string>> tensor_types = {};

  const std::string& storage() const { return quant.empty() ? weights : quant; }
};

struct StepSummary {
  std::string phase;  // decode, prefill, verify, or mixed for a run of several kinds
  Count context = 0;  // at the end; 0 for a traced step whose trace does not say
  Count batch = 1;
  std::optional<Count> run_tokens = {};  // where the rows are those of several steps

  Count tokens() const {
    return run_tokens.value_or(product(batch, phase == "prefill" ? context : 1));
  }
};

struct DraftFloors {
  std::vector<double> verify_seconds;  // of the target's step with 0, 1, ... drafts
  std::vector<double> experts_read;    // by one layer in each of those; empty for a dense model
  // A step of the drafter; and a round's first, which finds the caches full of the target's data.
  double drafter_seconds = 0;
  double first_drafter_seconds = 0;
  // In place of those two, for a drafter that makes 0, 1, ... drafts in one pass.
  std::vector<double> block_seconds = {};

  double drafting_seconds(Count rounds, Count steps) const {
    if (!block_seconds.empty()) return static_cast<double>(steps) * block_seconds.back();
    return static_cast<double>(rounds) * first_drafter_seconds +
           static_cast<double>(steps - rounds) * drafter_seconds;
  }
  double drafting_seconds(Count drafts) const {
    return block_seconds.empty() ? drafting_seconds(drafts > 0 ? 1 : 0, drafts)
                                 : block_seconds[drafts];
  }
  double round_seconds(Count drafts) const {
    return verify_seconds[drafts] + drafting_seconds(drafts);
  }
};

// For a verify step. The floors are of steps whose rows are not kept, so they hold only for the
// roofs that they were found with.
struct Speculation {
  Count drafts = 0;
  double acceptance = 0;
  std::string drafter;  // empty if drafts are free
  DraftFloors floors;
};

// One device's part in a traced step, as the mean over the steps of its kind.
struct RankTime {
  std::string name;
  double seconds = 0;
  double collective_seconds = 0;
  // The part of that by which its collectives took longer than those of the last rank to arrive.
  double wait_seconds = 0;
};

// Where a profile's operators and times come from.
enum class ProfileSource {
  kOwnKernels,    // planned for, or run on, Rooftree's kernels
  kCounted,       // counted from a model's shapes
  kRecording,     // recorded inside another program
  kImportedFile,  // read from another program's log or trace
};

struct Profile {
  ProfileSource source = ProfileSource::kOwnKernels;
  std::string command;  // for the report's reader: profile, bench, plan, floor, record or analyze
  std::string label;    // what was run, where `step` does not say it
  std::string variant;  // what tells it from other steps with the same title
  std::string engine;
  // Runs a recorded program on our kernels. Empty if it already ran on them, or is not known.
  std::string run_command;
  std::string device;
  std::string isa;  // or the API that reaches the device
  // The options that name the place of a run which was not on this machine's CPU.
  std::vector<std::string> place;
  int threads = 1;    // 0 is the whole device
  Count devices = 1;  // the rows and the planned memory are one device's
  // "steady": the step repeats on its own data. "cold": buffers rotate past the last cache.
  // "hot": they are reused.
  std::string cache_state;
  std::optional<ModelSummary> model;
  std::optional<StepSummary> step;
  std::optional<Speculation> speculation;
  NamedCounts planned_memory;
  std::vector<CacheGrowth> caches;
  std::optional<Offload> offload;
  std::optional<Parallelism> layout;
  // More than 1 where a pipeline's stages overlap. The rows are then the busiest stage's for all
  // the micro-batches, or one micro-batch's through all the stages, whichever takes longer.
  Count micro_batches = 1;
  std::vector<RankTime> ranks;  // where several were traced; the slowest comes first
  // What a benchmark's log says of how it ran, by the names of llama-bench's JSON.
  std::map<std::string, std::string> settings;
  // Wall seconds of the step, without per-operator timers. Rows that were timed apart have none.
  std::vector<double> samples;
  std::vector<double> samples_with_timers;
  std::optional<double> idle_seconds;  // of a traced device, within the wall time
  // The mean of a serving engine's long pauses in each step. The samples leave them out.
  std::optional<double> stall_seconds;
  Conditions conditions;
  // Set where the floor is known not to describe this run. It completes "no verdict, because".
  std::string no_verdict_reason;
  std::vector<Row> rows;
  std::vector<Warning> warnings;

  // The --remote host; empty for this machine.
  std::string host() const;
  // The times, if there are any, are another program's.
  bool is_foreign() const {
    return source == ProfileSource::kRecording || source == ProfileSource::kImportedFile;
  }
  // The sequences whose caches one device holds.
  Count own_batch() const { return ceil_div(step->batch, layout ? layout->dp : 1); }
  // Without these, a time is known for the whole step at most.
  bool has_row_times() const { return !rows.front().samples.empty(); }
};

// Groups a workload's calls into rows. `row_of_call` gets each call's index in the result.
std::vector<Row> rows_of(const Workload& workload, std::vector<std::size_t>& row_of_call);

// The rows of `steps` decode steps, from those of the last. Counts are exact: the earlier steps'
// attention sees fewer keys.
std::vector<Row> rows_of_run(const std::vector<Row>& last_step, Count steps);

}  // namespace rooftree
