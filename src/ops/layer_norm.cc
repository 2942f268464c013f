#include "ops/layer_norm.h"

#include <fmt/format.h>

#include "ops/rounding.h"

namespace rooftree {

std::vector<Field> LayerNorm::fields() {
  return {{"rows", &rows, Field::kRequired},
          {"cols", &cols, Field::kRequired},
          {"dtype", &dtype},
          {"eps", &eps}};
}

std::vector<Operand> LayerNorm::operands() const {
  return {Operand::input("x", {dtype, rows, cols}),
          Operand::whole("gain", Role::kGain, Access::kRead, {dtype, 1, cols}),
          Operand::whole("bias", Role::kBias, Access::kRead, {dtype, 1, cols}),
          Operand::output("y", {dtype, rows, cols})};
}

// Per value: add, centre, square, add, scale, gain, bias. Per row: two means, eps, reciprocal root.
Count LayerNorm::flops() const { return product(rows, sum(product(7, cols), 4)); }

std::string LayerNorm::flops_formula() const {
  return fmt::format("rows {} x (7 x cols {} + 4)", rows, cols);
}

Expected LayerNorm::reference(const OperandReader& inputs, Count piece) const {
  const std::vector<float> x = inputs.row(kX, piece);
  const std::vector<float> gains = inputs.row(kGain, 0);
  const std::vector<float> biases = inputs.row(kBias, 0);
  const auto count = static_cast<double>(cols);
  double mean = 0;
  double magnitude = 0;
  for (const float value : x) {
    mean += value / count;
    magnitude += std::abs(value) / count;
  }
  double variance = 0;
  for (const float value : x) variance += (value - mean) * (value - mean) / count;
  const double root = std::sqrt(variance + eps);
  // The mean's error shifts every value, and its square adds to the variance.
  const double shift = summation_error(cols) * magnitude / root;
  Expected expected{.operand = kY, .row = piece};
  for (Count i = 0; i < cols; ++i) {
    const double scaled = (x[i] - mean) / root * gains[i];
    const double error =
        shift * std::abs(gains[i]) +
        (summation_error(cols) / 2 + shift * shift + 8 * kF32Roundoff) * std::abs(scaled);
    expected.add(scaled + biases[i], stored_bound(dtype, scaled + biases[i],
                                                  error + kF32Roundoff * std::abs(biases[i])));
  }
  return expected;
}

}  // namespace rooftree
