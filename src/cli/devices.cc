#include "cli/devices.h"

#include "base/text.h"
#include "device/cpu/cpu_device.h"
#include "device/gpu_device.h"
#include "kernels/cpu/isa.h"

namespace rooftree::cli {
namespace {

void list_back_end(const std::string& api, int (*count)(), std::vector<DeviceListing>& listed) {
  const auto attempt = [&](const std::string& id, const auto& work) {
    try {
      work();
    } catch (const UnavailableError& error) {
      listed.push_back({.id = id, .name = "", .reason = error.what()});
    }
  };
  int devices = 0;
  attempt(api, [&] { devices = count(); });
  for (int index = 0; index < devices; ++index) {
    const DeviceChoice choice{api, index};
    attempt(choice.id(), [&] {
      const DeviceDescription device = choice.open()->description();
      listed.push_back({.id = choice.id(),
                        .name = device.name,
                        .threads = static_cast<int>(device.gpu->units),
                        .kind = device.kind});
      if (device.gpu->is_cuda())
        listed.back().instruction_sets = {fmt::format("sm_{}", device.gpu->architecture)};
    });
  }
}

}  // namespace

std::string DeviceChoice::id() const { return is_cpu() ? api : fmt::format("{}:{}", api, index); }

std::unique_ptr<Device> DeviceChoice::open() const {
  if (is_cpu()) return std::make_unique<CpuDevice>(threads);
  try {
    return api == "cuda" ? open_cuda_device(index) : open_opencl_device(index);
  } catch (const UnavailableError& error) {
    throw UnavailableError(fmt::format("--device {}: {}", id(), error.what()));
  }
}

std::vector<Option> device_options() {
  return {{"--device", Option::kValue, "NAME", "Where to run: cpu (default), cuda:N or opencl:N"},
          {"-t,--threads", Option::kValue, "N", "Default: one per core that this process may use"}};
}

DeviceChoice given_device(const Arguments& arguments) {
  constexpr Count kMost = 1024;
  const std::string name = lower_case(arguments.value("--device", "cpu"));
  const std::size_t colon = name.find(':');
  DeviceChoice choice{name.substr(0, colon), 0,
                      static_cast<int>(arguments.count("--threads", 0, 1, kMost))};
  if (name == "cpu") return choice;
  if (choice.api != "cuda" && choice.api != "opencl")
    reject("--device: there is no device '{}'; `rooftree roofs --list` names them", name);
  if (colon != std::string::npos)
    choice.index = static_cast<int>(
        Arguments({{"--device", {name.substr(colon + 1)}}}).count("--device", 0, 0, kMost));
  for (const char* option : {"--threads", "--isa"}) {
    if (arguments.has(option))
      reject("{} is for --device cpu; {} is used whole", option, choice.id());
  }
  return choice;
}

std::vector<DeviceListing> list_devices(int threads) {
  std::vector<DeviceListing> listed;
  const DeviceDescription cpu = CpuDevice(threads).description();
  listed.push_back({"cpu", cpu.name, cpu.threads});
  for (const InstructionSet& set : available_instruction_sets())
    listed.back().instruction_sets.emplace_back(set.name);
  list_back_end("cuda", count_cuda_devices, listed);
  list_back_end("opencl", count_opencl_devices, listed);
  return listed;
}

}  // namespace rooftree::cli
