#pragma once

#include <algorithm>
#include <cmath>
#include <span>

namespace rooftree::cpu {

// out = sum(e^(m - M) * numerator) / sum(e^(m - M) * denominator) over the partitions, in order,
// with M the largest maximum m. `numerators` is [partitions][out.size()]. A partition that saw no
// key has the denominator 0 and is left out; if none saw one, out is 0. `out` may be the first
// partition's numerator.
inline void merge_partitions(std::span<const float> maximums, const float* denominators,
                             const float* numerators, std::span<float> out) {
  const float largest = *std::max_element(maximums.begin(), maximums.end());
  if (denominators[0] == 0) std::fill(out.begin(), out.end(), 0.F);
  float total = 0;
  for (std::size_t partition = 0; partition < maximums.size(); ++partition) {
    if (denominators[partition] == 0) continue;
    const float weight = std::exp(maximums[partition] - largest);
    const float* numerator = numerators + partition * out.size();
    total += weight * denominators[partition];
    for (std::size_t i = 0; i < out.size(); ++i)
      out[i] = (partition == 0 ? 0 : out[i]) + weight * numerator[i];
  }
  if (total == 0) return;
  for (float& value : out) value /= total;
}

}  // namespace rooftree::cpu
