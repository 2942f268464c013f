#pragma once

#include <string>

#include "base/count.h"

namespace rooftree {

// How a model is laid out on devices that communicate.
struct Parallelism {
  Count tp = 1;  // devices that split each layer's heads and matrices
  Count dp = 1;  // copies of the attention and the dense layers, each with its own sequences
  Count ep = 1;  // groups of a stage's devices, each with its own experts
  Count pp = 1;  // stages, each with its own layers
  // The popularity of the experts follows Zipf's law with this exponent. 0 is uniform routing.
  double routing_skew = 0;

  Count stage_devices() const { return product(tp, dp); }
  Count devices() const { return product(tp, dp, pp); }
  // "--tp 8 --ep 8", without the degrees that are 1.
  std::string flags() const;
  // Throws InputError.
  void validate() const;
  bool operator==(const Parallelism&) const = default;
};

}  // namespace rooftree
