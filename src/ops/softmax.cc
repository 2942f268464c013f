#include "ops/softmax.h"

#include "base/error.h"
#include "ops/rounding.h"

namespace rooftree {
namespace {

struct Exponentials {
  double largest = 0;
  double total = 0;     // of exp(x - largest)
  double relative = 0;  // the bound of that sum's error

  explicit Exponentials(const std::vector<float>& row)
      : largest(*std::max_element(row.begin(), row.end())) {
    for (const float value : row) total += std::exp(value - largest);
    // Rounding a difference d costs its term d * u, and the weighted mean of d is below log(n).
    relative = summation_error(std::ssize(row)) +
               (6 + std::log(static_cast<double>(row.size()))) * kF32Roundoff;
  }
};

Expected expect_loss(const Logsumexp& op, const std::vector<float>& x, Count row,
                     double subtracted) {
  const Exponentials sums(x);
  const double logarithm = std::log(sums.total);
  const double value = sums.largest - subtracted + logarithm;
  Expected expected{.operand = Logsumexp::kResult, .row = row};
  const double rounding =
      kF32Roundoff * (std::abs(sums.largest - subtracted) + 3 * logarithm + std::abs(value));
  expected.add(value, stored_bound(op.dtype, value, sums.relative + rounding));
  return expected;
}

}  // namespace

Expected Softmax::reference(const OperandReader& inputs, Count piece) const {
  const std::vector<float> x = inputs.row(kA, piece);
  const Exponentials sums(x);
  Expected expected{.operand = 1, .row = piece};
  for (const float score : x) {
    const double value = std::exp(score - sums.largest) / sums.total;
    const double own = value > 0 ? (8 + sums.largest - score) * kF32Roundoff : 0;
    expected.add(
        value, stored_bound(dtype, value,
                            (sums.relative + own) * value + 0x1p-80));  // tiny ones may be flushed
  }
  return expected;
}

std::vector<Operand> Logsumexp::operands() const {
  return {Operand::input("a", {dtype, rows, cols}), Operand::output("y", {dtype, rows, 1})};
}

std::string Logsumexp::flops_formula() const {
  return fmt::format("rows {} x (4 x cols {} + 2)", rows, cols);
}

Expected Logsumexp::reference(const OperandReader& inputs, Count piece) const {
  return expect_loss(*this, inputs.row(kA, piece), piece, 0);
}

void CrossEntropy::validate() const {
  // References read every operand as f32, which holds ids exactly up to here.
  if (cols > Count{1} << 24) reject("cols={} is above the limit of 2^24", cols);
}

std::vector<Operand> CrossEntropy::operands() const {
  std::vector<Operand> list = Logsumexp::operands();
  list.push_back(Operand::indices("targets", Role::kTokenIds, rows, 1, {cols}));
  return list;
}

Expected CrossEntropy::reference(const OperandReader& inputs, Count piece) const {
  const std::vector<float> x = inputs.row(kA, piece);
  return expect_loss(*this, x, piece, x[static_cast<Count>(inputs.row(kTargets, piece)[0])]);
}

}  // namespace rooftree
