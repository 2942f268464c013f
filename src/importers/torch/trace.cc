#include "importers/torch/trace.h"

#include <algorithm>
#include <set>

#include "base/format.h"
#include "importers/serving/steps.h"

namespace rooftree::torch {
namespace {

void warn_about_unlaunched(const RowTally& unlaunched, double launched_seconds, Profile& profile) {
  Profile left_out;
  unlaunched.write_to(left_out);
  if (left_out.rows.empty()) return;
  std::ranges::stable_sort(left_out.rows, std::greater(), &Row::samples);
  std::vector<std::string> names;
  Count calls = 0;
  double all = 0;
  for (const Row& row : left_out.rows) {
    names.push_back(row.name);
    calls += row.calls;
    all += row.samples.front();
  }
  profile.warnings.push_back(
      {"no_recorded_launch",
       fmt::format("{} of device work ({:.0f}%, {}) has no recorded launch, most likely from "
                   "before recording began, and is left out: {}.",
                   format_seconds(all), 100 * all / (all + launched_seconds),
                   counted(calls, "event"), first_few(names))});
}

// Gives no rows if nothing was launched.
Imported device_import(Timeline& timeline, std::int32_t device, bool counts_unlaunched) {
  Imported imported = new_import("PyTorch", "steady");
  Profile& profile = imported.profile;
  TracedRank& rank = imported.rank.emplace();
  RowTally rows;
  RowTally unlaunched;
  Coverage launched;
  double bare_seconds = 0;
  for (const DeviceEvent& work : timeline.events.device_work) {
    if (work.device != device) continue;
    const LaunchEvent* launch = timeline.launch_of(work);
    const TracedKernel kernel = timeline.traced(work, launch);
    if (launch == nullptr && !counts_unlaunched) {
      unlaunched.add(kernel);
      continue;
    }
    launched.add(work.start, work.end);
    rows.add(kernel);
    if (kernel.call == TracedKernel::kOwnCall && !kernel.name->text.starts_with("Mem"))
      bare_seconds += seconds(kernel.nanoseconds);
    if (is_collective(kernel.name->kind))
      rank.collective_seconds.push_back(static_cast<float>(seconds(kernel.nanoseconds)));
  }
  rows.write_to(profile);

  const Range span = launched.span();
  Coverage busy;
  for (const DeviceEvent& work : timeline.events.device_work) {
    if (work.device == device && work.start < span.end)
      busy.add(std::max(work.start, span.begin), std::min(work.end, span.end));
  }
  profile.idle_seconds = seconds(span.size() - busy.covered());
  profile.samples = {std::max(1e-9, seconds(launched.covered()) + *profile.idle_seconds)};
  warn_about_unlaunched(unlaunched, seconds(launched.covered()), profile);
  constexpr double kNotableShare = 0.05;
  if (bare_seconds > kNotableShare * seconds(launched.covered())) {
    profile.warnings.push_back(
        {"missing_counts",
         "Some kernels were launched outside any recorded operator, so they have no shapes. For a "
         "language model that replays CUDA graphs, give --model. Otherwise use PyTorch's profiler "
         "with CPU activity as well, and without CUDA graphs."});
  }
  return imported;
}

// An operator's time is its own and its counted descendants' are theirs. What is left to views and
// wrappers lies between the operators.
Imported host_import(Timeline& timeline) {
  const Events& events = timeline.events;
  const CallTree& tree = timeline.tree;
  Imported imported = new_import("PyTorch", "steady");
  imported.ran_on = RanOn::kCpu;
  RowTally rows;
  const auto add = [&](std::int32_t index, Count calls, Count nanoseconds) {
    const std::int32_t kind = events.operators[tree.owner(index)].kind;
    if (!events.kinds[kind].is_bookkeeping) rows.add(timeline.row_of(kind), calls, nanoseconds);
  };
  Range span{events.operators.front().start, 0};
  for (std::int32_t index = 0; index < std::ssize(events.operators); ++index) {
    const OperatorEvent& event = events.operators[index];
    span = {std::min(span.begin, event.start), std::max(span.end, event.end)};
    add(index, tree.owner(index) == index ? 1 : 0, event.end - event.start);
    if (tree.parent(index) != CallTree::kNone) add(tree.parent(index), 0, event.start - event.end);
  }
  Profile& profile = imported.profile;
  rows.write_to(profile);
  assume_steady(profile.rows, std::max<Count>(1, events.profiler_steps));
  profile.samples = {std::max(1e-9, seconds(span.size()))};
  return imported;
}

// Some operators need what only the header, or a step's annotation, says.
void complete_operators(Events& events, const TraceHeader& header) {
  for (Kind& kind : events.kinds) {
    auto* all_reduce = std::get_if<AllReduce>(&kind.mapped.op);
    if (all_reduce != nullptr) all_reduce->devices = header.world_size;
    if ((all_reduce != nullptr && header.world_size < 2) ||
        (kind.mapped.doubt == Doubt::kStepLengths && events.steps.empty()))
      kind.mapped = {Opaque()};
  }
}

void name_card(const TraceHeader& header, std::int32_t device, Profile& profile) {
  const auto is_other = [&](const auto& card) {
    return card.second.name != header.cards.begin()->second.name;
  };
  // ROCm numbers the devices of its events after the processors.
  const auto own = header.cards.contains(device) ? header.cards.find(device) : header.cards.begin();
  if (own == header.cards.end() ||
      (!header.cards.contains(device) && std::ranges::any_of(header.cards, is_other)))
    return;
  profile.device = own->second.name;
  if (catalogue_machine(profile.device, RanOn::kGpu)) return;
  const std::optional<Machine> machine = machine_like(own->second);
  if (!machine) return;
  profile.warnings.push_back(
      {"machine_assumed",
       fmt::format(
           "The trace {}. Its memory and its compute units are those of {}, whose roofs are "
           "used unless you give --machine.",
           profile.device.empty() ? "does not name its GPU"
                                  : fmt::format("calls its GPU '{}'", profile.device),
           machine->name)});
  profile.device = machine->name;
}

std::vector<Imported> device_imports(Timeline& timeline, const std::set<std::int32_t>& devices,
                                     const TraceHeader& header, const TraceOptions& options) {
  std::vector<Imported> imports;
  for (const std::int32_t device : devices) {
    std::vector<Imported> own = import_steps(timeline, device, options.replays_are_steps);
    if (own.empty()) own.push_back(device_import(timeline, device, header.counts_unlaunched));
    Profile card;
    name_card(header, device, card);
    for (Imported& imported : own) {
      if (!imported.step && imported.profile.rows.empty()) continue;
      imported.ran_on = RanOn::kGpu;
      imported.profile.device = card.device;
      append(imported.profile.warnings, card.warnings);
      imported.rank->name = header.rank && devices.size() == 1
                                ? fmt::format("rank {}", *header.rank)
                                : fmt::format("device {}", device);
      imported.rank->world_size = std::max(header.world_size, std::ssize(devices));
      if (devices.size() > 1) imported.profile.label = fmt::format(", device {}", device);
      imports.push_back(std::move(imported));
    }
  }
  return imports;
}

}  // namespace

std::vector<Imported> import_events(Events& events, const TraceHeader& header,
                                    const TraceOptions& options) {
  const bool is_cut_off = events.frame.is_cut_off;
  complete_operators(events, header);
  Timeline timeline(events);
  std::set<std::int32_t> devices;
  for (const DeviceEvent& work : events.device_work) devices.insert(work.device);
  constexpr std::size_t kMostDevices = 64;
  if (devices.size() > kMostDevices)
    reject("names {} devices; the limit is {}", devices.size(), kMostDevices);

  std::vector<Imported> imports = device_imports(timeline, devices, header, options);
  std::vector<Warning> warnings = header.warnings;
  if (imports.empty() && !events.operators.empty()) {
    Imported host = host_import(timeline);
    if (!events.launches.empty() || !devices.empty() || (is_cut_off && !header.cards.empty())) {
      // The host's times are those of launching, so a floor would mean nothing beside them.
      for (Row& row : host.profile.rows)
        row = timed_row(row.name, Opaque(), row.calls, row.samples);
      warnings.push_back(
          {"missing_counts",
           "The trace has a GPU, but none of its work with a launch. These are the host's times, "
           "and are not counted."});
    }
    if (!host.profile.rows.empty()) imports.push_back(std::move(host));
  }
  if (imports.empty()) {
    reject(
        "is a trace, but holds {}{}",
        devices.empty() ? "no PyTorch operator and no kernel" : "no kernel with a recorded launch",
        is_cut_off ? " before it is cut off" : "");
  }
  const bool has_steps = imports.front().step.has_value();
  if (!events.has_shapes && !events.operators.empty() && !has_steps) {
    warnings.push_back({"no_shapes",
                        "The trace holds no shapes, so nothing can be counted. Record it again "
                        "with torch.profiler.profile(record_shapes=True)."});
  }
  for (Imported& imported : imports) {
    Profile& profile = imported.profile;
    imported.host = header.host;
    profile.engine = header.engine;
    if (imported.step) {
      // A task may price the step again, and its doubts are then another matter.
      const std::vector<Warning> so_far = profile.warnings;
      describe_step(*imported.step, profile);
      profile.warnings = so_far;
      continue;
    }
    profile.label.insert(0, events.profiler_steps > 0
                                ? "trace of " + counted(events.profiler_steps, "step")
                                : "trace");
    if (is_cut_off && !events.steps.empty())
      profile.no_verdict_reason = "the trace is cut off before its first step ends";
  }
  imports.front().captures = timeline.captures();
  add_warnings(imports, warnings);
  return imports;
}

}  // namespace rooftree::torch
