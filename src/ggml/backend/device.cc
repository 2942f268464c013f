#include "ggml/backend/device.h"

#include <fmt/format.h>

#include <fstream>
#include <limits>
#include <mutex>
#include <string_view>

#include "ggml/abi/backend_api.h"
#include "ggml/backend/buffers.h"
#include "ggml/backend/process_ledger.h"
#include "ggml/backend/stream.h"

namespace rooftree::ggml {
namespace {

Stream& stream_of(Backend* backend) { return *static_cast<Stream*>(backend->context); }

Backend* open_stream(Device* device, const char* /*parameters*/) {
  static constexpr std::array<std::uint8_t, 16> kGuid{'r', 'o', 'o', 'f', 't', 'r', 'e', 'e',
                                                      '.', 'b', 'a', 'c', 'k', 'e', 'n', 'd'};
  return new Backend{
      .guid = &kGuid,
      .name = [](Backend*) { return kBackendName; },
      .free =
          [](Backend* backend) {
            delete &stream_of(backend);
            delete backend;
          },
      .compute = [](Backend* backend, Graph* graph) { return stream_of(backend).compute(graph); },
      .device = device,
      .context = new Stream()};
}

void set_stream_threads(Backend* backend, int threads) { stream_of(backend).set_threads(threads); }

void set_stream_abort(Backend* backend, AbortCallback callback, void* data) {
  stream_of(backend).set_abort(callback, data);
}

void* function_named(Registry* /*registry*/, const char* text) {
  const std::string_view name = text;
  if (name == "ggml_backend_set_n_threads") return reinterpret_cast<void*>(set_stream_threads);
  if (name == "ggml_backend_set_abort_callback") return reinterpret_cast<void*>(set_stream_abort);
  return nullptr;
}

// llama.cpp fits the context to these, and drops a device that has no memory.
void read_memory(Device* /*device*/, std::size_t* free_bytes, std::size_t* total_bytes) {
  *free_bytes = *total_bytes = 0;
  std::ifstream lines("/proc/meminfo");
  std::string key;
  for (std::size_t kibibytes = 0; lines >> key >> kibibytes;) {
    if (key == "MemTotal:") *total_bytes = kibibytes * kKiB;
    if (key == "MemAvailable:") *free_bytes = kibibytes * kKiB;
    lines.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
}

const char* describe_device(Device* /*device*/) {
  return Ggml::get().device_description(BackendApi::get().cpu);
}

void read_properties(Device* device, DeviceProperties* properties) {
  *properties = {.name = kBackendName,
                 .description = describe_device(device),
                 .free_bytes = 0,
                 .total_bytes = 0,
                 .type = kIntegratedGpuDevice,
                 .loads_from_mapping = true};
  read_memory(device, &properties->free_bytes, &properties->total_bytes);
}

Registry* own_registry() {
  static Registry registry{.api_version = BackendApi::get().api_version,
                           .name = [](Registry*) { return kBackendName; },
                           .device_count = [](Registry*) -> std::size_t { return 1; },
                           .device = [](Registry*, std::size_t) { return own_device(); },
                           .function = function_named};
  return &registry;
}

void register_device() {
  const BackendApi& api = BackendApi::get();
  Ledger& ledger = process_ledger();
  if (const auto version = Ggml::get().version) ledger.ggml_version.set(version());
  if (!api.problem.empty()) {
    const std::string_view version = ledger.ggml_version.get();
    return ledger.refusal.set(fmt::format(
        "this build of ggml{}{} is not supported, since {}. Use a llama.cpp with ggml 0.12 or 1.0",
        version.empty() ? "" : " ", version, api.problem));
  }
  // This library may have been preloaded twice.
  if (api.device_by_name(kBackendName) != nullptr) return;
  try {
    const InstructionSet& set = chosen_instruction_set();
    ledger.instruction_set.set(std::string(set.name) +
                               (set.emulated_only ? " (tested only under emulation)" : ""));
  } catch (const std::exception&) {
    return ledger.refusal.set(fmt::format(
        "{} names no instruction set of this processor; `rooftree roofs --list` shows them",
        kIsaVariable));
  }
  api.add_registry(own_registry());
}

// Devices may be added at any time, as those of --rpc are.
void note_gpus() {
  const BackendApi& api = BackendApi::get();
  for (std::size_t index = 0; api.problem.empty() && index < api.device_count(); ++index) {
    Device* other = api.device_at(index);
    const std::string_view name = api.device_name(other);
    const DeviceType type = api.device_type(other);
    if (name != kBackendName && (type == kGpuDevice || type == kIntegratedGpuDevice))
      process_ledger().gpu.set(name);
  }
}

}  // namespace

Device* own_device() {
  static Device device{
      .name = [](Device*) { return kBackendName; },
      .description = describe_device,
      .memory = read_memory,
      .type = [](Device*) { return kIntegratedGpuDevice; },
      .properties = read_properties,
      .open = open_stream,
      .buffer_type = [](Device*) { return own_buffer_type(); },
      // What we have no kernel for, ggml's CPU code runs in our buffers.
      .supports_op =
          [](Device*, const Tensor* node) {
            return BackendApi::get().device_supports_op(BackendApi::get().cpu, node);
          },
      .supports_buffer_type = [](Device*, BufferType* type) { return type == own_buffer_type(); },
      .registry = own_registry()};
  return &device;
}

void offer_device() {
  thread_local bool is_offering = false;  // the calls below come back through the hooks
  if (std::exchange(is_offering, true)) return;
  static const auto kDeviceByType =
      reinterpret_cast<Device* (*)(DeviceType)>(find_symbol("ggml_backend_dev_by_type"));
  static std::once_flag once;
  if (kDeviceByType != nullptr && kDeviceByType(kCpuDevice) != nullptr) {
    std::call_once(once, register_device);
    note_gpus();
  }
  is_offering = false;
}

}  // namespace rooftree::ggml
