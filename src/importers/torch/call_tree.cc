#include "importers/torch/call_tree.h"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace rooftree::torch {

CallTree::CallTree(Events& events) : operators_(events.operators) {
  // With a coarse clock a caller and its callee may have the same times, but not the same id.
  const auto is_before = [](const OperatorEvent& a, const OperatorEvent& b) {
    return std::tie(a.thread, a.start, b.end, a.id) < std::tie(b.thread, b.start, a.end, b.id);
  };
  if (!std::is_sorted(operators_.begin(), operators_.end(), is_before))
    std::sort(events.operators.begin(), events.operators.end(), is_before);
  parents_.reserve(operators_.size());
  owners_.reserve(operators_.size());
  for (std::int32_t index = 0; index < std::ssize(operators_); ++index) {
    const OperatorEvent& event = operators_[index];
    std::int32_t parent =
        index > 0 && operators_[index - 1].thread == event.thread ? index - 1 : kNone;
    while (parent != kNone && operators_[parent].end <= event.start) parent = parents_[parent];
    parents_.push_back(parent);
    owners_.push_back(index);
    if (parent == kNone) continue;
    const Kind& above = events.kinds[operators_[owners_[parent]].kind];
    if (above.is_priced &&
        (above.name.starts_with("aten::") || !events.kinds[event.kind].is_priced))
      owners_.back() = owners_[parent];
  }
}

std::int32_t CallTree::launcher(const LaunchEvent& launch) {
  const auto next =
      std::partition_point(operators_.begin(), operators_.end(), [&](const OperatorEvent& event) {
        return std::tie(event.thread, event.start) <= std::tie(launch.thread, launch.start);
      });
  auto index = static_cast<std::int32_t>(next - operators_.begin()) - 1;
  if (index != kNone && operators_[index].thread == launch.thread) {
    while (index != kNone && operators_[index].end < launch.start) index = parents_[index];
    return index;
  }
  // Some builds number the runtime's threads differently from the operators'.
  if (by_id_.empty()) {
    by_id_.resize(operators_.size());
    std::iota(by_id_.begin(), by_id_.end(), 0);
    std::sort(by_id_.begin(), by_id_.end(),
              [&](std::int32_t a, std::int32_t b) { return operators_[a].id < operators_[b].id; });
  }
  const auto same = std::partition_point(by_id_.begin(), by_id_.end(), [&](std::int32_t at) {
    return operators_[at].id < launch.operator_id;
  });
  if (launch.operator_id == 0 || same == by_id_.end()) return kNone;
  const OperatorEvent& event = operators_[*same];
  return event.id == launch.operator_id && event.start <= launch.start && launch.start <= event.end
             ? *same
             : kNone;
}

}  // namespace rooftree::torch
