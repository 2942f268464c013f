#pragma once

#include "ops/elementwise.h"

namespace rooftree {

// y = exp(a - max(a)) / sum(exp(a - max(a))), along each row. Per value: maximum, difference,
// exponential, sum, quotient.
struct Softmax : PerValue<1, 5> {
  static constexpr std::string_view kName = "softmax";
};

}  // namespace rooftree
