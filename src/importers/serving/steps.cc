#include "importers/serving/steps.h"

#include <algorithm>
#include <tuple>

#include "base/format.h"
#include "base/statistics.h"

namespace rooftree {
namespace {

using torch::DeviceEvent;
using torch::LaunchEvent;
using torch::StepMark;
using torch::Timeline;

constexpr std::size_t kMostKindsOfStep = 32;
// Between the kernels of a graph, a device pauses for a few microseconds.
constexpr Count kLongestPauseInGraph = 100'000;

struct StepEvents {
  struct Entry {
    std::size_t index;  // into the device work
    Count idle_before;  // the device's idle time since the trace began
  };
  StepWork work;
  std::vector<Entry> entries = {};
  Count replayed = 0;  // of its kernels' time
  Count launched = 0;
  bool has_attention = false;
  // The step's time is `busy` and `pauses`.
  Count busy = 0;
  Count pauses = 0;
  Count stalls = 0;

  Count length() const { return busy + pauses; }
};

// An engine may annotate one step twice, in two forms.
std::vector<StepMark> outermost(const std::deque<StepMark>& all) {
  std::vector<StepMark> sorted(all.begin(), all.end());
  std::ranges::stable_sort(sorted, {}, [](const StepMark& mark) {
    return std::tuple(mark.process, mark.start, -mark.end);
  });
  const auto detail = [](const StepWork& work) {
    return std::pair(work.is_known(), work.decodes.keys || work.prompts.keys);
  };
  std::vector<StepMark> marks;
  for (StepMark& mark : sorted) {
    if (marks.empty() || marks.back().process != mark.process || mark.end > marks.back().end) {
      marks.push_back(std::move(mark));
    } else if (detail(mark.work) > detail(marks.back().work)) {
      marks.back().work = std::move(mark.work);
    }
  }
  return marks;
}

const StepMark* mark_around(const LaunchEvent& launch, const std::vector<StepMark>& marks) {
  const auto next = std::ranges::upper_bound(
      marks, std::pair(launch.process, launch.start), {},
      [](const StepMark& mark) { return std::pair(mark.process, mark.start); });
  if (next == marks.begin()) return nullptr;
  const StepMark& mark = next[-1];
  return mark.process == launch.process && launch.start <= mark.end ? &mark : nullptr;
}

// Time in which the device ran another step's work belongs to neither the pauses nor the stalls.
void measure(const Timeline& timeline, StepEvents& step) {
  torch::Coverage busy;
  for (const StepEvents::Entry& entry : step.entries) {
    const DeviceEvent& work = timeline.events.device_work[entry.index];
    busy.add(work.start, work.end);
  }
  step.busy = std::max<Count>(1, busy.covered());
  // An eager step waits for the host before most kernels, and that is part of its cost.
  const Count longest_pause = step.replayed > step.launched
                                  ? kLongestPauseInGraph
                                  : std::max(step.busy, kLongestPauseInGraph);
  for (std::size_t i = 1; i < step.entries.size(); ++i) {
    const Count idle = step.entries[i].idle_before - step.entries[i - 1].idle_before;
    (idle > longest_pause ? step.stalls : step.pauses) += idle;
  }
}

struct DeviceSteps {
  std::vector<StepEvents> steps;  // in the order of their first kernels
  double outside_share = 0;       // of the launched work's time
};

DeviceSteps steps_on(const Timeline& timeline, std::int32_t device) {
  const std::vector<StepMark> marks = outermost(timeline.events.steps);
  DeviceSteps found;
  std::map<const void*, std::size_t> places;  // by mark, or by the launch of a graph
  torch::Coverage busy;
  double inside = 0;
  double outside = 0;
  for (std::size_t index = 0; index < timeline.events.device_work.size(); ++index) {
    const DeviceEvent& work = timeline.events.device_work[index];
    if (work.device != device) continue;
    busy.add(work.start, work.end);
    const LaunchEvent* launch = timeline.launch_of(work);
    if (launch == nullptr) continue;
    const bool is_replayed = launch->type == LaunchEvent::kGraph;
    const StepMark* mark = mark_around(*launch, marks);
    const bool is_inside = mark != nullptr || (marks.empty() && is_replayed);
    (is_inside ? inside : outside) += static_cast<double>(work.end - work.start);
    if (!is_inside) continue;
    const void* owner = mark != nullptr ? static_cast<const void*>(mark) : launch;
    const auto [place, is_new] = places.try_emplace(owner, found.steps.size());
    if (is_new)
      found.steps.push_back({mark != nullptr ? mark->work : StepWork{.other = kUnnamedStep}});
    StepEvents& step = found.steps[place->second];
    step.entries.push_back({index, busy.gaps()});
    Count& time = is_replayed ? step.replayed : step.launched;
    time = sum(time, work.end - work.start);
    step.has_attention =
        step.has_attention || timeline.name_of(work).kind == KernelClass::kAttention;
  }
  if (marks.empty())
    std::erase_if(found.steps, [](const StepEvents& step) { return !step.has_attention; });
  for (StepEvents& step : found.steps) measure(timeline, step);
  found.outside_share = outside / std::max(1.0, inside + outside);
  return found;
}

Imported import_kind(Timeline& timeline, const std::string& key,
                     std::vector<const StepEvents*> steps) {
  Imported imported = new_import("PyTorch", "steady");
  Profile& profile = imported.profile;
  TracedRank& rank = imported.rank.emplace(TracedRank{"", 1, key, std::ssize(steps)});
  profile.stall_seconds = 0;
  for (const StepEvents* step : steps) {
    profile.samples.push_back(torch::seconds(step->length()));
    *profile.stall_seconds += torch::seconds(step->stalls) / static_cast<double>(steps.size());
    for (const StepEvents::Entry& entry : step->entries) {
      const DeviceEvent& work = timeline.events.device_work[entry.index];
      if (is_collective(timeline.name_of(work).kind))
        rank.collective_seconds.push_back(
            static_cast<float>(torch::seconds(work.end - work.start)));
    }
  }
  std::ranges::stable_sort(steps, {}, &StepEvents::length);
  const StepEvents& middle = *steps[steps.size() / 2];
  profile.idle_seconds = std::max(0.0, median(profile.samples) - torch::seconds(middle.busy));
  TracedStep& traced = imported.step.emplace(TracedStep{middle.work, {}});
  for (const StepEvents::Entry& entry : middle.entries) {
    const DeviceEvent& work = timeline.events.device_work[entry.index];
    traced.kernels.push_back(timeline.traced(work, timeline.launch_of(work)));
  }
  return imported;
}

}  // namespace

std::vector<Imported> import_steps(Timeline& timeline, std::int32_t device,
                                   bool replays_are_steps) {
  constexpr double kNotableShare = 0.02;
  const bool has_marks = !timeline.events.steps.empty();
  if (!has_marks && !replays_are_steps) return {};
  DeviceSteps found = steps_on(timeline, device);
  // The device's events come in order of time, so a cut falls within its last step.
  if (timeline.events.frame.is_cut_off && !found.steps.empty()) found.steps.pop_back();

  std::map<std::string, std::vector<const StepEvents*>> by_key;
  for (const StepEvents& step : found.steps)
    by_key[has_marks ? step.work.key() : std::to_string(step.entries.size())].push_back(&step);
  std::vector<std::pair<double, std::string>> kinds;  // with their time in all
  for (const auto& [key, steps] : by_key) {
    double& time = kinds.emplace_back(0, key).first;
    for (const StepEvents* step : steps) time += static_cast<double>(step->length());
  }
  std::ranges::sort(kinds, std::greater());

  std::vector<Warning> warnings;
  if (kinds.size() > kMostKindsOfStep) {
    warnings.push_back(
        {"skipped",
         fmt::format("The trace has {} kinds of step. The {} with the most time are reported.",
                     kinds.size(), kMostKindsOfStep)});
    kinds.resize(kMostKindsOfStep);
  }
  if (found.outside_share > kNotableShare) {
    warnings.push_back(
        {"outside_steps",
         fmt::format("{} of the device's work, such as sampling or drafting, was launched outside "
                     "the steps, and is left out.",
                     format_percent(100 * found.outside_share))});
  }
  std::vector<Imported> imports;
  imports.reserve(kinds.size());
  for (const auto& [time, key] : kinds) imports.push_back(import_kind(timeline, key, by_key[key]));
  add_warnings(imports, warnings);
  return imports;
}

}  // namespace rooftree
