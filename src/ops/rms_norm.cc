#include "ops/rms_norm.h"

#include <fmt/format.h>

#include "ops/rounding.h"

namespace rooftree {

std::vector<Field> RmsNorm::fields() {
  return {{"rows", &rows, Field::kRequired},
          {"cols", &cols, Field::kRequired},
          {"dtype", &dtype},
          {"eps", &eps},
          {"gain", &gain}};
}

std::vector<Operand> RmsNorm::operands() const {
  return {Operand::input("x", {dtype, rows, cols}),
          Operand::partial("gain", Role::kGain, Access::kRead, {dtype, 1, cols}, gain ? 1 : 0),
          Operand::output("y", {dtype, rows, cols})};
}

// Per value: square, add, scale, gain. Per row: mean, eps, reciprocal root.
Count RmsNorm::flops() const { return product(rows, sum(product(gain ? 4 : 3, cols), 3)); }

std::string RmsNorm::flops_formula() const {
  return fmt::format("rows {} x ({} x cols {} + 3)", rows, gain ? 4 : 3, cols);
}

Expected RmsNorm::reference(const OperandReader& inputs, Count piece) const {
  const std::vector<float> x = inputs.row(kX, piece);
  const std::vector<float> gains = inputs.row(kGain, 0);
  double squares = 0;
  for (const float value : x) squares += double{value} * value;
  const double root = std::sqrt(squares / static_cast<double>(cols) + eps);
  Expected expected{.operand = kY, .row = piece};
  for (Count i = 0; i < cols; ++i) {
    const double value = x[i] / root * (gain ? gains[i] : 1);
    expected.add(value, (summation_error(cols) / 2 + 6 * kF32Roundoff) * std::abs(value) +
                            storage_error(dtype, value));
  }
  return expected;
}

std::vector<Operand> AddRmsNorm::operands() const {
  std::vector<Operand> list = norm.operands();
  const TensorSpec spec = list[RmsNorm::kX].spec;
  list.insert(list.end(), {Operand::input("residual", spec), Operand::output("sum", spec)});
  return list;
}

}  // namespace rooftree
