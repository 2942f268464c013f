#include "ops/rms_norm.h"

#include <fmt/format.h>

#include "base/convert.h"
#include "ops/rounding.h"

namespace rooftree {
namespace {

Expected expect_norm(const RmsNorm& op, const std::vector<float>& x, const OperandReader& inputs,
                     Count row) {
  const std::vector<float> gains =
      op.gain ? inputs.row(RmsNorm::kGain, 0) : std::vector<float>(op.cols, 1);
  double squares = 0;
  for (const float value : x) squares += double{value} * value;
  const double root = std::sqrt(squares / static_cast<double>(op.cols) + op.eps);
  Expected expected{.operand = RmsNorm::kY, .row = row};
  for (Count i = 0; i < op.cols; ++i) {
    const double value = x[i] / root * gains[i];
    expected.add(value,
                 stored_bound(op.dtype, value,
                              (summation_error(op.cols) / 2 + 6 * kF32Roundoff) * std::abs(value)));
  }
  return expected;
}

}  // namespace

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
  return expect_norm(*this, inputs.row(kX, piece), inputs, piece);
}

std::vector<Operand> AddRmsNorm::operands() const {
  std::vector<Operand> list = norm.operands();
  const TensorSpec spec = list[RmsNorm::kX].spec;
  list.insert(list.end(), {Operand::input("residual", spec), Operand::output("sum", spec)});
  return list;
}

Expected AddRmsNorm::reference(const OperandReader& inputs, Count piece) const {
  const Count row = piece / 2;
  std::vector<float> sums = inputs.row(kX, row);
  const std::vector<float> residual = inputs.row(kResidual, row);
  Expected expected{.operand = kSum, .row = row};
  for (Count i = 0; i < norm.cols; ++i) {
    const double value = double{sums[i]} + residual[i];
    expected.add(value, stored_bound(norm.dtype, value, kF32Roundoff * std::abs(value)));
    sums[i] += residual[i];
  }
  if (piece % 2 == 0) return expected;
  std::vector<std::byte> stored(TensorSpec{norm.dtype, 1, norm.cols}.bytes());
  encode(norm.dtype, sums, stored.data());
  decode(norm.dtype, stored.data(), sums);
  return expect_norm(norm, sums, inputs, row);
}

}  // namespace rooftree
