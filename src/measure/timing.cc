#include "measure/timing.h"

#include <cmath>
#include <numeric>

#include "base/statistics.h"
#include "measure/sampling.h"

namespace rooftree {
namespace {

constexpr double kSecondsBetweenProbes = 0.15;
// After a probe, steps shorter than this run untimed until the caches are theirs again.
constexpr double kWarmSeconds = 0.02;

// Some passes of a step, recorded once so that a GPU replays them without waiting for the host.
class Passes {
 public:
  enum Marks { kAtTheEnd, kAfterEachCall };

  Passes(Step& step, Count count, Marks marks) : step_(step), count_(count), marks_(marks) {}

  Count count() const { return count_; }

  // The seconds between the marks.
  std::vector<double> run() {
    // A replay that covers only some of the replicas would find them in the cache.
    if (!replay_ || count_ % step_.buffers().replicas() != 0)
      replay_ = step_.device().record([this] { launch(); });
    replay_();
    return step_.device().take_intervals();
  }

  double mean_seconds() { return run().back() / static_cast<double>(count_); }

 private:
  void launch() const {
    Device& device = step_.device();
    device.mark();
    for (Count pass = 0; pass < count_; ++pass) {
      for (std::size_t call = 0; call < step_.calls().size(); ++call) {
        step_.run_call(call);
        if (marks_ == kAfterEachCall) device.mark();
      }
      step_.rotate();
    }
    if (marks_ == kAtTheEnd) device.mark();
  }

  Step& step_;
  Count count_;
  Marks marks_;
  Device::Replay replay_;
};

// Adds a sample to each row, and returns the mean seconds of one pass.
double time_rows(Passes& timed, const std::vector<std::size_t>& row_of_call,
                 std::vector<Row>& rows) {
  const Count passes = timed.count();
  const std::vector<double> intervals = timed.run();
  std::vector<double> seconds(rows.size());
  for (std::size_t i = 0; i < intervals.size(); ++i)
    seconds[row_of_call[i % row_of_call.size()]] += intervals[i];
  // A clock that ticks slowly may see no time at all in a tiny row.
  constexpr double kLeastSeconds = 1e-10;
  for (std::size_t row = 0; row < rows.size(); ++row) {
    rows[row].samples.push_back(
        std::max(seconds[row] / static_cast<double>(passes), kLeastSeconds));
  }
  return std::accumulate(intervals.begin(), intervals.end(), 0.0) / static_cast<double>(passes);
}

// Marks the end of each stage on the device's own clock.
struct DeviceStageClock final : StageClock {
  explicit DeviceStageClock(Device& own) : device(own) {}
  void end(int stage) override {
    device.mark();
    stages.push_back(stage);
  }

  Device& device;
  std::vector<int> stages;  // one for each mark
};

// The median time of each stage of a step's only call.
std::vector<double> time_stages(Step& step, Count repeats) {
  std::vector<std::vector<double>> samples(step.plan(0).stages.size());
  for (Count repeat = 0; repeat < repeats; ++repeat) {
    DeviceStageClock clock(step.device());
    clock.device.record([&] {
      clock.device.mark();
      step.run_call(0, &clock);
    })();
    step.rotate();
    const std::vector<double> intervals = clock.device.take_intervals();
    for (std::vector<double>& stage : samples) stage.push_back(0);
    for (std::size_t i = 0; i < intervals.size(); ++i)
      samples[clock.stages[i]].back() += intervals[i];
  }
  std::vector<double> seconds(samples.size());
  std::transform(samples.begin(), samples.end(), seconds.begin(), median);
  return seconds;
}

}  // namespace

void time_step(Step& step, const std::vector<std::size_t>& row_of_call, Count repeats,
               const std::function<void()>& between, const Progress& progress, Profile& profile) {
  progress("timing", 0);
  if (step.buffers().is_on_gpu()) step.run();  // cuBLAS cannot start up within a recording
  const auto run = [&](Count passes) {
    return Passes(step, passes, Passes::kAtTheEnd).mean_seconds();
  };
  SampleSize size = calibrate_sample(run);
  // The first passes of a short step are its slowest.
  if (size.seconds_per_call < kWarmSeconds) size = calibrate_sample(run);
  if (const Count replicas = step.buffers().replicas(); replicas <= size.calls)
    size.calls = round_up(size.calls, replicas);
  Passes plain(step, size.calls, Passes::kAtTheEnd);
  Passes with_timers(step, size.calls, Passes::kAfterEachCall);
  const bool one_call = row_of_call.size() == 1;
  if (repeats == 0) repeats = Sampling().samples_for(size.seconds() * (one_call ? 1 : 2));

  Stopwatch since_probe;
  for (Count repeat = 0; repeat < repeats; ++repeat) {
    if (repeat == 0 || since_probe.seconds() > kSecondsBetweenProbes) {
      progress("timing", static_cast<double>(repeat) / static_cast<double>(repeats));
      between();
      for (auto warm = static_cast<Count>(kWarmSeconds / size.seconds()); warm > 0; --warm)
        plain.run();
      since_probe = {};
    }
    profile.samples.push_back(plain.mean_seconds());
    if (!one_call)
      profile.samples_with_timers.push_back(time_rows(with_timers, row_of_call, profile.rows));
  }
  constexpr Count kStageRepeats = 9;
  if (one_call && step.plan(0).stages.size() > 1)
    profile.rows.front().stage_seconds = time_stages(step, std::min(repeats, kStageRepeats));
  between();
  if (one_call) profile.rows.front().samples = profile.samples;
}

}  // namespace rooftree
