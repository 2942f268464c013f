#include "kernels/cpu/planners.h"

#include "kernels/cpu/simd_kernels.h"

namespace rooftree::cpu {

// Sums go to memory and back at every change of stream, which four quantized rows have no time for.
Count streams_for(ElementType weights, Count rows, const DeviceDescription& device,
                  const Tuning& tuning) {
  constexpr Count kUsualStreams = 4;
  const bool prefers_one =
      device.prefers_one_stream || (is_quantized(weights) && rows >= kMostStreamedRows);
  return std::min(kMostStreams, tuned(tuning, "streams", prefers_one ? 1 : kUsualStreams));
}

}  // namespace rooftree::cpu
