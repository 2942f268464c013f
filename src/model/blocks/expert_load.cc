#include "model/blocks/expert_load.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"

namespace rooftree::blocks {
namespace {

// The chance that a token chooses each expert, most popular first. They add up to top_k, and none
// is above 1, because a token chooses an expert at most once.
std::vector<double> chances_of(const Experts& experts, double skew) {
  constexpr Count kMostExperts = 65536;
  if (experts.count > kMostExperts)
    reject("{} experts are more than the limit of {}", experts.count, kMostExperts);
  std::vector<double> chances(experts.count);
  for (Count i = 0; i < experts.count; ++i)
    chances[i] = std::pow(static_cast<double>(i + 1), -skew);
  double weight_left = std::accumulate(chances.begin(), chances.end(), 0.0);
  auto choices_left = static_cast<double>(experts.top_k);
  for (double& chance : chances) {
    const double weight = chance;
    chance = weight_left > weight ? choices_left * weight / weight_left : choices_left;
    chance = std::clamp(chance, 0.0, 1.0);
    weight_left -= weight;
    choices_left -= chance;
  }
  return chances;
}

}  // namespace

ExpertLoad expert_load(const Experts& experts, const Parallelism& layout, Count tokens) {
  const std::vector<double> chances = chances_of(experts, layout.routing_skew);
  const auto groups = static_cast<double>(layout.ep);
  // At best, the most popular expert shares its group with the least popular ones.
  const Count fewest_others = std::max<Count>(1, experts.count / layout.ep) - 1;
  const double busiest =
      std::max(static_cast<double>(experts.top_k) / groups,
               std::accumulate(chances.end() - fewest_others, chances.end(), chances.front()));
  double read = 0;
  for (const double chance : chances) read += 1 - std::pow(1 - chance, static_cast<double>(tokens));
  const Count routes = std::max<Count>(1, std::llround(busiest * static_cast<double>(tokens)));
  return {routes, std::clamp<Count>(std::llround(read / groups), 1,
                                    std::min(routes, ceil_div(experts.count, layout.ep)))};
}

}  // namespace rooftree::blocks
