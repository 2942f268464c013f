#pragma once

#include "ops/op.h"

namespace rooftree {

// Variations of `op` at the edges of tiles and partitions, which change one size each. A variation
// has a small form and then, for a kernel that needs the other sizes as they are, a large one.
std::vector<std::vector<Op>> edge_cases_of(const Op& op);

}  // namespace rooftree
