#pragma once

#include <memory>

#include "cli/command.h"
#include "device/device.h"
#include "report/report.h"

namespace rooftree::cli {

// What --device and --threads ask for.
struct DeviceChoice {
  std::string api = "cpu";  // or cuda, or opencl
  int index = 0;
  int threads = 0;  // 0 for the default

  bool is_cpu() const { return api == "cpu"; }
  std::string id() const;
  // Throws UnavailableError.
  std::unique_ptr<Device> open() const;
};

std::vector<Option> device_options();
DeviceChoice given_device(const Arguments& arguments);

// Every device, and every back end that has none.
std::vector<DeviceListing> list_devices(int threads);

}  // namespace rooftree::cli
