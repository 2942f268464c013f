#pragma once

#include <algorithm>
#include <cmath>

#include "base/element_type.h"

// The parts from which error bounds are built. docs/accounting.md derives them.
namespace rooftree {

inline constexpr double kF32Roundoff = 0x1p-24;

// Of c * tanh(x / c), relative.
inline constexpr double kTanhError = 32 * kF32Roundoff;
// Independent errors, each within its own limit, exceed this many times the 2-norm of the limits
// with probability below 3e-14 (Hoeffding).
inline constexpr double kErrorSpreads = 8;

// Error of an f32 sum of `terms` products, relative to the sum of their magnitudes.
inline double summation_error(Count terms) {
  const auto n = static_cast<double>(terms);
  return (std::min(n, kErrorSpreads * std::sqrt(n)) + 4) * kF32Roundoff;
}

// The error of storing `value` in a float type, subnormal numbers included.
inline double storage_error(ElementType type, double value) {
  if (type == ElementType::kF16) return std::max(std::abs(value) * 0x1p-11, 0x1p-25);
  return std::abs(value) * (type == ElementType::kBf16 ? 0x1p-8 : kF32Roundoff) + 0x1p-126;
}

// The bound for a result that is within `error` of `value` before it is stored.
inline double stored_bound(ElementType type, double value, double error) {
  return error + storage_error(type, std::abs(value) + error);
}

}  // namespace rooftree
