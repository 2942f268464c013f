#pragma once

#include <algorithm>
#include <array>

#include "kernels/cpu/simd_kernels.h"

namespace rooftree::cpu {

struct Term {
  ElementType type;
  const std::byte* values;
  float factor = 1;
};

// y = the sum of term_of(0) to term_of(terms - 1), in that order, in f32.
template <class TermOf>
void sum_rows(const SimdKernels& simd, Count terms, const TermOf& term_of, Count cols,
              ElementType y_type, std::byte* y) {
  std::array<float, 1024> sums;
  const auto bytes_of = [](ElementType type) -> Count { return type == ElementType::kF32 ? 4 : 2; };
  for (Count first = 0; first < cols; first += std::ssize(sums)) {
    const Count count = std::min(std::ssize(sums), cols - first);
    std::fill_n(sums.begin(), count, 0.F);
    for (Count i = 0; i < terms; ++i) {
      const Term term = term_of(i);
      simd.add_scaled(term.type, term.values + first * bytes_of(term.type), term.factor, count,
                      sums.data());
    }
    simd.store_as(y_type, sums.data(), count, y + first * bytes_of(y_type), bytes_of(y_type));
  }
}

}  // namespace rooftree::cpu
