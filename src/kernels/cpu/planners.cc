#include "kernels/cpu/planners.h"

#include <fmt/format.h>
#include "kernels/cpu/simd_kernels.h"

#include "base/blocks.h"
#include "base/convert.h"

namespace rooftree::cpu {

std::optional<Refusal> refuse_types(const Op& op) {
  if (const ElementType type = arithmetic_of(op).activations; !is_float(type))
    return Refusal{
        fmt::format("no kernel takes {} activations; they take f32, f16, bf16", name_of(type))};
  for (const Operand& operand : operands_of(op)) {
    const ElementType type = operand.spec.type;
    const auto refusal = [&](std::string_view what, std::string_view supported) {
      return Refusal{
          fmt::format("no kernel takes {} {}; they take {}", name_of(type), what, supported)};
    };
    if (operand.role == Role::kMatrix) {
      if (!is_convertible(type)) return refusal("weights", kConvertibleTypes);
      if (const int block = block_format(type).values; block > 0 && operand.spec.cols % block != 0)
        return Refusal{fmt::format("rows of {} values are no whole number of {} groups",
                                   operand.spec.cols, name_of(type))};
    } else if (operand.role == Role::kKeys || operand.role == Role::kValues) {
      if (!is_cache_type(type)) return refusal("keys and values", kCacheTypes);
    } else if (!is_float(type) && operand.name != "codes" && type != ElementType::kI32) {
      return refusal("activations", "f32, f16, bf16");
    }
  }
  return std::nullopt;
}

// Sums go to memory and back at every change of stream, which four quantized rows have no time for.
Count streams_for(ElementType weights, Count rows, const DeviceDescription& device,
                  const Tuning& tuning) {
  constexpr Count kUsualStreams = 4;
  const bool prefers_one =
      device.prefers_one_stream || (is_quantized(weights) && rows >= kMostStreamedRows);
  return std::min(kMostStreams, tuned(tuning, "streams", prefers_one ? 1 : kUsualStreams));
}

std::optional<Refusal> refuse_partitions(const Tuning& tuning) {
  constexpr Count kMost = 4096;
  const Count partitions = tuned(tuning, "partitions", 1);
  if (partitions <= kMost) return std::nullopt;
  return Refusal{fmt::format("partitions={} is above the limit of {}", partitions, kMost)};
}

}  // namespace rooftree::cpu
