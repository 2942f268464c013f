#include "importers/torch/timeline.h"

#include <algorithm>

namespace rooftree::torch {
namespace {

// No roof covers a copy to the host, or to another device.
bool crosses_link(const std::string& name) {
  return name.starts_with("Memcpy") && name.find("DtoD") == std::string::npos;
}

template <class List, class Key>
void sort_by(List& list, Key key) {
  if (!std::ranges::is_sorted(list, {}, key)) std::ranges::sort(list, {}, key);
}

}  // namespace

Timeline::Timeline(Events& all_events)
    : events(all_events), tree(all_events), kind_rows_(all_events.kinds.size()) {
  sort_by(all_events.launches, &LaunchEvent::correlation);
  sort_by(all_events.device_work, &DeviceEvent::start);
  const KernelNames table = KernelNames::load();
  for (const std::string& name : events.device_names)
    names_.push_back(std::make_shared<KernelName>(table.read(name)));
}

const LaunchEvent* Timeline::launch_of(const DeviceEvent& work) const {
  const auto launch =
      std::ranges::lower_bound(events.launches, work.correlation, {}, &LaunchEvent::correlation);
  return launch != events.launches.end() && launch->correlation == work.correlation ? &*launch
                                                                                    : nullptr;
}

const SharedAttribution& Timeline::row_of(std::int32_t kind) {
  SharedAttribution& row = kind_rows_[kind];
  if (row) return row;
  const Mapped& mapped = events.kinds[kind].mapped;
  const auto* matmul = std::get_if<Matmul>(&mapped.op);
  return row = std::make_shared<Attribution>(
             Attribution{events.kinds[kind].name, mapped.op, mapped.doubt,
                         matmul != nullptr ? fmt::format("{}x{}", matmul->n, matmul->k) : ""});
}

TracedKernel Timeline::traced(const DeviceEvent& work, const LaunchEvent* launch) {
  TracedKernel kernel{.name = names_[work.name], .row = {}, .nanoseconds = work.end - work.start};
  const std::string& name = kernel.name->text;
  if (launch != nullptr && launch->type == LaunchEvent::kGraph) {
    kernel.replay = launch->correlation;
  } else if (launch != nullptr && !crosses_link(name)) {
    if (const std::int32_t launcher = tree.launcher(*launch); launcher != CallTree::kNone) {
      kernel.call = tree.owner(launcher);
      kernel.row = row_of(events.operators[kernel.call].kind);
      return kernel;
    }
  }
  SharedAttribution& row = name_rows_[name];
  if (!row) row = std::make_shared<Attribution>(Attribution{name});
  kernel.row = row;
  return kernel;
}

std::vector<Capture> Timeline::captures() {
  std::vector<Capture> finished;
  std::map<std::int32_t, Capture> open;  // by thread
  for (const LaunchEvent& launch : events.launches) {
    if (launch.type == LaunchEvent::kBeginCapture) open[launch.thread].clear();
    const auto capture = open.find(launch.thread);
    if (capture == open.end()) continue;
    if (launch.type == LaunchEvent::kEndCapture) {
      finished.push_back(std::move(capture->second));
      open.erase(capture);
    } else if (launch.type == LaunchEvent::kWork) {
      TracedKernel& kernel = capture->second.emplace_back();
      const auto name = events.launched_names.find(launch.correlation);
      if (name != events.launched_names.end()) kernel.name = names_[name->second];
      if (const std::int32_t launcher = tree.launcher(launch); launcher != CallTree::kNone) {
        kernel.call = tree.owner(launcher);
        kernel.row = row_of(events.operators[kernel.call].kind);
      }
    }
  }
  return finished;
}

}  // namespace rooftree::torch
