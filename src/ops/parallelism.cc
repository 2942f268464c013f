#include "ops/parallelism.h"

#include <array>

#include "base/ranges.h"

namespace rooftree {
namespace {

auto degrees_of(const Parallelism& layout) {
  return std::to_array<std::pair<const char*, Count>>(
      {{"--tp", layout.tp}, {"--dp", layout.dp}, {"--ep", layout.ep}, {"--pp", layout.pp}});
}

}  // namespace

std::string Parallelism::flags() const {
  std::string text;
  for (const auto& [flag, degree] : degrees_of(*this)) {
    if (degree > 1) text += fmt::format("{}{} {}", text.empty() ? "" : " ", flag, degree);
  }
  return text.empty() ? "--tp 1" : text;
}

void Parallelism::validate() const {
  constexpr Count kMostDegree = 4096;
  constexpr double kMostSkew = 4;
  for (const auto& [flag, degree] : degrees_of(*this)) require_range(flag, degree, 1, kMostDegree);
  if (stage_devices() % ep != 0)
    reject(
        "--ep {} must divide --tp x --dp, which is {}. The experts are split over the devices that "
        "those two give",
        ep, stage_devices());
  if (!(routing_skew >= 0 && routing_skew <= kMostSkew))
    reject("--routing-skew: {} is not from 0 to {}", routing_skew, kMostSkew);
}

}  // namespace rooftree
