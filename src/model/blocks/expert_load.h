#pragma once

#include "model/config.h"
#include "ops/parallelism.h"

namespace rooftree::blocks {

// The expected work of the busiest group of experts in one layer.
struct ExpertLoad {
  Count routes = 0;  // pairs of a token and an expert
  Count experts_read = 0;
};

ExpertLoad expert_load(const Experts& experts, const Parallelism& layout, Count tokens);

}  // namespace rooftree::blocks
