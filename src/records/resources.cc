#include "records/resources.h"

#include "records/json_output.h"
#include "records/machine.h"

namespace rooftree {
namespace {

using KernelCount = std::optional<Count> KernelResources::*;
constexpr std::array<std::pair<const char*, KernelCount>, 12> kKernelCounts{
    {{"registers", &KernelResources::registers},
     {"static_shared_bytes", &KernelResources::static_shared_bytes},
     {"spill_store_bytes", &KernelResources::spill_store_bytes},
     {"spill_load_bytes", &KernelResources::spill_load_bytes},
     {"callee_spill_store_bytes", &KernelResources::callee_spill_store_bytes},
     {"stack_bytes", &KernelResources::stack_bytes},
     {"barriers", &KernelResources::barriers},
     {"most_threads", &KernelResources::most_threads},
     {"scalar_registers", &KernelResources::scalar_registers},
     {"accumulation_registers", &KernelResources::accumulation_registers},
     {"waves_per_simd", &KernelResources::waves_per_simd},
     {"threads", &KernelResources::threads}}};

Count resource_count(const JsonValue& value, Count least) {
  if (value.count(least) > kMostResources) value.refuse("that is too large");
  return value.count();
}

}  // namespace

JsonOutput to_json(const KernelResources& kernel) {
  JsonOutput json{{"name", kernel.name},
                  {"symbol", kernel.symbol},
                  {"architecture", text_or_null(kernel.architecture)}};
  for (const auto& [key, member] : kKernelCounts) json[key] = or_null(kernel.*member);
  json["dynamic_shared_bytes"] = kernel.dynamic_shared_bytes;
  json["source_sha256"] = text_or_null(kernel.source_sha256);
  json["binary_sha256"] = text_or_null(kernel.binary_sha256);
  return json;
}

ResourceSet resources_from_json(const JsonValue& json) {
  require_schema(json, kResourcesSchema);
  ResourceSet set;
  for (const JsonValue& item : json.at("kernels").items()) {
    KernelResources kernel{item.at("symbol").string(), item.at("name").string(),
                           item.string_or("architecture", "")};
    for (const auto& [key, member] : kKernelCounts) {
      if (const auto value = item.find(key))
        kernel.*member = resource_count(*value, std::string_view(key).ends_with("threads") ? 1 : 0);
    }
    kernel.dynamic_shared_bytes = resource_count(item.at("dynamic_shared_bytes"), 0);
    kernel.source_sha256 = item.string_or("source_sha256", "");
    kernel.binary_sha256 = item.string_or("binary_sha256", "");
    set.kernels.push_back(std::move(kernel));
  }
  if (set.kernels.empty()) json.at("kernels").refuse("expected at least one");
  return set;
}

}  // namespace rooftree
