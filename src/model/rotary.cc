#include "model/rotary.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "ops/rope.h"

namespace rooftree {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

// From 0, for a pair that keeps its frequency, to 1, for one that is fully stretched.
double stretch(const Rotary& rotary, double pair, double frequency, double head_dim) {
  if (rotary.scaling == Rotary::Scaling::kNone) return 0;
  if (rotary.scaling == Rotary::Scaling::kLinear) return 1;
  if (rotary.scaling == Rotary::Scaling::kLlama3) {
    const double turns = rotary.original_context * frequency / kTurn;
    if (turns >= rotary.fast_turns) return 0;
    if (turns <= rotary.slow_turns) return 1;
    return (rotary.fast_turns - turns) / (rotary.fast_turns - rotary.slow_turns);
  }
  const auto pair_that_turns = [&](double turns) {
    return head_dim / 2 * std::log(rotary.original_context / (turns * kTurn)) /
           std::log(rotary.base);
  };
  const double fast = pair_that_turns(rotary.fast_turns);
  const double slow = pair_that_turns(rotary.slow_turns);
  const double begin = std::max(0.0, rotary.whole_pair_ramp ? std::floor(fast) : fast);
  const double end = std::min(head_dim - 1, rotary.whole_pair_ramp ? std::ceil(slow) : slow);
  return std::clamp((pair - begin) / (end == begin ? 1e-3 : end - begin), 0.0, 1.0);
}

}  // namespace

std::vector<float> Rotary::frequencies(Count head_dim) const {
  std::vector<float> values = rope_frequencies(head_dim, base);
  for (std::size_t pair = 0; pair < values.size(); ++pair) {
    const double share =
        stretch(*this, static_cast<double>(pair), values[pair], static_cast<double>(head_dim));
    values[pair] = static_cast<float>(values[pair] * std::lerp(1, 1 / factor, share) /
                                      (divisors.empty() ? 1 : divisors[pair]));
  }
  const auto turned =
      static_cast<Count>(std::min(1.0, turned_share) * static_cast<double>(values.size()));
  std::fill(values.begin() + turned, values.end(), 0.F);
  return values;
}

double yarn_magnitude(double factor, double weight) {
  return factor > 1 ? 1 + 0.1 * weight * std::log(factor) : 1;
}

}  // namespace rooftree
