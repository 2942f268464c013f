#pragma once

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "device/gpu_device.h"
#include "ops/op.h"

namespace rooftree {

struct Launch;
namespace gpu {
struct Launch;
}

// Memory that a kernel holds beyond its inputs and outputs.
struct Region {
  std::string name;
  Count bytes = 0;
  Count offset = 0;  // in the scratch block
};

// One pass of a kernel, with the bytes that it reads and writes, scratch included.
struct Stage {
  std::string name;
  Count traffic_bytes = 0;
  std::map<std::string, Count> parts = {};  // of that, where the kernel tells them apart

  static Stage of(std::string name, std::map<std::string, Count> parts);
};

struct Setting {
  std::string name;
  Count value = 0;

  bool operator==(const Setting&) const = default;
};

// How one kernel will run one operator. Kernels index the lists in the order that they fill them.
struct Plan {
  std::string kernel;
  void (*run)(const Launch&) = nullptr;
  std::vector<Region> regions = {};
  std::vector<Stage> stages = {};
  std::vector<Setting> settings = {};
  // For a GPU, in place of `run`.
  void (*enqueue)(const gpu::Launch&) = nullptr;
  std::vector<Dispatch> dispatches = {};
  // What a plug-in's `run` needs. Its operands are Arrangement::kPlain.
  std::shared_ptr<void> plugin = {};

  // Sizes a region and lays it out, with a guard band after it.
  void book(std::string name, Count bytes);
  Count scratch_bytes() const;
  // The scratch block's size: the regions, their alignment and their guard bands.
  Count scratch_extent() const;
  Count traffic_bytes() const;
};

struct Refusal {
  std::string reason;
};

using PlanResult = std::variant<Plan, Refusal>;

// A user's --tune settings.
using Tuning = std::map<std::string, Count, std::less<>>;

struct KernelChoice {
  std::string kernel = {};  // empty for the default
  Tuning tuning = {};
};

// Pure: nothing runs, and the device need not be here. Throws InputError for a kernel or a setting
// that does not exist.
PlanResult plan_op(const Op& op, const DeviceDescription& device, const KernelChoice& choice = {});

// The kernels of this operator, in the order in which they are tried.
std::vector<std::string> kernels_of(const Op& op, const DeviceDescription& device);

// What --tune may set for one of them.
std::vector<std::string_view> settings_of(const Op& op, const DeviceDescription& device,
                                          std::string_view kernel);

}  // namespace rooftree
