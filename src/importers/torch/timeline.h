#pragma once

#include "importers/serving/traced_kernels.h"
#include "importers/torch/call_tree.h"

namespace rooftree::torch {

// A trace's events in order, with the launch and the operator behind each piece of device work.
class Timeline {
 public:
  explicit Timeline(Events& all_events);

  const Events& events;
  CallTree tree;

  // Null if it was not recorded.
  const LaunchEvent* launch_of(const DeviceEvent& work) const;
  const KernelName& name_of(const DeviceEvent& work) const { return *names_[work.name]; }
  // Its row is that of the operator that launched it, or else one for the kernel's name.
  TracedKernel traced(const DeviceEvent& work, const LaunchEvent* launch);
  const SharedAttribution& row_of(std::int32_t kind);
  std::vector<Capture> captures();

 private:
  std::vector<std::shared_ptr<const KernelName>> names_;
  std::vector<SharedAttribution> kind_rows_;
  std::map<std::string, SharedAttribution> name_rows_;
};

// The time that a set of intervals covers. They are added in the order of their starts.
class Coverage {
 public:
  void add(Count start, Count end) {
    if (end_ < 0) start_ = start;
    covered_ += std::max<Count>(0, end - std::max(start, end_));
    end_ = std::max(end_, end);
  }
  Count covered() const { return covered_; }
  Range span() const { return {start_, end_}; }
  Count gaps() const { return end_ < 0 ? 0 : span().size() - covered_; }

 private:
  Count start_ = 0;
  Count end_ = -1;
  Count covered_ = 0;
};

inline double seconds(Count nanoseconds) { return static_cast<double>(nanoseconds) * 1e-9; }

}  // namespace rooftree::torch
