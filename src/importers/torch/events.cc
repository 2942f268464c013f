#include "importers/torch/events.h"

namespace rooftree::torch {

LaunchEvent::Type LaunchEvent::type_of(std::string_view function) {
  const auto has = [&](std::string_view part) {
    return function.find(part) != std::string_view::npos;
  };
  if (has("Launch")) return has("GraphLaunch") ? kGraph : has("HostFunc") ? kOther : kWork;
  if (has("Memcpy") || has("Memset")) return kWork;
  if (has("StreamBeginCapture")) return kBeginCapture;
  return has("StreamEndCapture") ? kEndCapture : kOther;
}

std::int32_t Events::number_of(std::string_view device_name) {
  constexpr std::size_t kMostNames = 200'000;
  const auto [entry, is_new] =
      numbers_.try_emplace(std::hash<std::string_view>()(device_name), numbers_.size());
  if (is_new) device_names.emplace_back(device_name);
  if (device_names.size() > kMostNames)
    reject("the trace has more than {} different kernels, which is the limit", kMostNames);
  return entry->second;
}

}  // namespace rooftree::torch
