#include <numeric>

#include "ops/recurrent.h"
#include "ops/rounding.h"

namespace rooftree {
namespace {

using Vector = std::vector<double>;

double dot(const Vector& a, const Vector& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

Vector unit_vector(const float* first, Count size) {
  Vector values(first, first + size);
  const double length = std::sqrt(dot(values, values) + 1e-6);
  for (double& value : values) value /= length;
  return values;
}

// One value's column of S, and a bound on the length of a kernel's error in it.
struct StateColumn {
  Vector values;
  double error = 0;

  // No step lengthens an earlier error, since k has unit length and beta is at most 1. A step's own
  // error is that of a few dot products and scalings, of the column and of v.
  void update(const Vector& k, double v, double decay, double beta) {
    const double size = decay * std::sqrt(dot(values, values)) + std::abs(v);
    error = decay * error + (4 * summation_error(std::ssize(k)) + 16 * kF32Roundoff) * size;
    const double delta = beta * (v - decay * dot(values, k));
    for (std::size_t i = 0; i < k.size(); ++i) values[i] = decay * values[i] + delta * k[i];
  }
};

}  // namespace

// A sequence's pieces are its rows of y, and then those of the new state.
Expected CausalConv::reference(const OperandReader& inputs, Count piece) const {
  const Count earlier = width - 1;
  const Count sequence = piece / (tokens + earlier);
  const Count index = piece % (tokens + earlier);
  // Of the state followed by x.
  const auto input = [&](Count at) {
    return at < earlier ? inputs.row(kState, sequence * earlier + at)
                        : inputs.row(kX, sequence * tokens + at - earlier);
  };
  if (index >= tokens) {
    Expected expected{.operand = kNewState, .row = sequence * earlier + index - tokens};
    for (const float value : input(index)) expected.add(value, storage_error(state, value));
    return expected;
  }
  const std::vector<float> learned = inputs.row(kLearned, 0);
  std::vector<std::vector<float>> window;
  window.reserve(width);
  for (Count i = 0; i < width; ++i) window.push_back(input(index + i));
  Expected expected{.operand = kY, .row = sequence * tokens + index};
  for (Count channel = 0; channel < channels; ++channel) {
    double total = bias ? learned[channels * width + channel] : 0;
    double magnitude = std::abs(total);
    for (Count i = 0; i < width; ++i) {
      const double term = double{learned[channel * width + i]} * window[i][channel];
      total += term;
      magnitude += std::abs(term);
    }
    // SiLU's slope is below 1.1, and its own error is that of swiglu.
    const double value = total / (1 + std::exp(-total));
    const double error = 1.1 * summation_error(width) * magnitude +
                         (12 + 6 * std::max(0.0, -total)) * kF32Roundoff * std::abs(value);
    expected.add(value, stored_bound(dtype, value, error));
  }
  return expected;
}

// A head's pieces are its parts of the rows of y, and then its rows of the new state.
Pieces DeltaRule::pieces() const {
  return {product(batch, value_heads, sum(tokens, value_dim)),
          product(tokens, sum(x_cols(), product(key_dim, value_dim)))};
}

Expected DeltaRule::reference(const OperandReader& inputs, Count piece) const {
  const Count slab = piece / (tokens + value_dim);
  const Count index = piece % (tokens + value_dim);
  const Count head = slab % value_heads;
  const Count first_row = slab / value_heads * tokens;
  const bool is_y = index < tokens;
  const Range values = is_y ? Range{0, value_dim} : Range{index - tokens, index - tokens + 1};
  const Columns at = columns_of(head);
  const std::vector<float> learned = inputs.row(kLearned, 0);

  std::vector<StateColumn> columns;
  for (Count value = values.begin; value < values.end; ++value) {
    const std::vector<float> stored = inputs.row(kState, slab * value_dim + value);
    columns.push_back({{stored.begin(), stored.end()}});
  }
  std::vector<float> x;
  for (Count token = 0; token < std::min(tokens, index + 1); ++token) {
    x = inputs.row(kX, first_row + token);
    const Vector k = unit_vector(&x[at.k], key_dim);
    const double decay = decay_of(x[at.a], learned[head], learned[value_heads + head]);
    for (Count i = 0; i < values.size(); ++i)
      columns[i].update(k, x[at.v + values.begin + i], decay, beta_of(x[at.b]));
  }
  if (!is_y) {
    Expected expected{.operand = kNewState, .row = slab * value_dim + values.begin};
    for (const double value : columns[0].values)
      expected.add(value, stored_bound(state, value, columns[0].error));
    return expected;
  }
  // The dot product with q errs no more than the last step did.
  const Vector q = unit_vector(&x[at.q], key_dim);
  Expected expected{.operand = kY, .row = first_row + index, .first_col = head * value_dim};
  for (const StateColumn& column : columns) {
    const double value = dot(column.values, q);
    expected.add(value, stored_bound(dtype, value, 2 * column.error));
  }
  return expected;
}

}  // namespace rooftree
