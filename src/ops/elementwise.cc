#include "ops/elementwise.h"

#include <numbers>

#include "base/error.h"
#include "ops/rounding.h"

namespace rooftree {
namespace {

// `exact` gives a value and its bound, before storage, from a and b. With one input, b is 1.
template <int kInputs, Count kFlops, class Exact>
Expected reference_row(const PerValue<kInputs, kFlops>& op, const OperandReader& inputs, Count row,
                       Exact exact) {
  const std::vector<float> a = inputs.row(Elementwise::kA, row);
  const std::vector<float> b =
      kInputs == 2 ? inputs.row(Elementwise::kB, row) : std::vector<float>(op.cols, 1);
  Expected expected{.operand = kInputs, .row = row};
  for (Count i = 0; i < op.cols; ++i) {
    const auto [value, bound] = exact(a[i], b[i]);
    expected.add(value, stored_bound(op.dtype, value, bound));
  }
  return expected;
}

// gate / (1 + exp(-z)) * up. An error in z is as large a relative error in the exponential.
std::pair<double, double> gated_gelu(double gate, double up) {
  const double z = 2 * std::sqrt(2 / std::numbers::pi) * (gate + 0.044715 * gate * gate * gate);
  const double value = gate / (1 + std::exp(-z)) * up;
  return {value, (12 + 6 * std::max(0.0, -z)) * kF32Roundoff * std::abs(value) +
                     0x1p-100 * std::abs(gate * up)};
}

}  // namespace

std::vector<Field> Elementwise::fields() {
  return {{"rows", &rows, Field::kRequired}, {"cols", &cols, Field::kRequired}, {"dtype", &dtype}};
}

std::vector<Operand> Elementwise::operands_of(int inputs) const {
  const TensorSpec spec{dtype, rows, cols};
  if (inputs == 1) return {Operand::input("a", spec), Operand::output("y", spec)};
  return {Operand::input("a", spec), Operand::input("b", spec), Operand::output("y", spec)};
}

std::string Elementwise::formula_of(Count flops_each) const {
  return fmt::format("{} x rows {} x cols {}", flops_each, rows, cols);
}

std::vector<Field> Add::fields() {
  std::vector<Field> list = Elementwise::fields();
  list.push_back({"scaled", &scaled});
  return list;
}

std::vector<Operand> Add::operands() const {
  std::vector<Operand> list = operands_of(2);
  if (scaled)
    list.push_back(
        Operand::partial("scale", Role::kGain, Access::kRead, {ElementType::kF32, 1, 1}, 0));
  return list;
}

Expected Add::reference(const OperandReader& inputs, Count piece) const {
  const double scale = scaled ? inputs.row(kScale, 0)[0] : 1;
  return reference_row(*this, inputs, piece, [&](double a, double b) {
    return std::pair((a + b) * scale, (scaled ? 2 : 1) * kF32Roundoff * std::abs((a + b) * scale));
  });
}

Expected Gelu::reference(const OperandReader& inputs, Count piece) const {
  return reference_row(*this, inputs, piece, gated_gelu);
}

Expected Geglu::reference(const OperandReader& inputs, Count piece) const {
  return reference_row(*this, inputs, piece, gated_gelu);
}

std::vector<Field> Softcap::fields() {
  std::vector<Field> list = Elementwise::fields();
  list.push_back({"cap", &cap});
  return list;
}

void Softcap::validate() const {
  if (cap == 0) reject("cap=0 must be above 0");
}

Expected Softcap::reference(const OperandReader& inputs, Count piece) const {
  return reference_row(*this, inputs, piece, [&](double a, double /*b*/) {
    const double value = cap * std::tanh(a / cap);
    return std::pair(value, kTanhError * std::abs(value));
  });
}

Expected Swiglu::reference(const OperandReader& inputs, Count piece) const {
  return reference_row(*this, inputs, piece, [](double gate, double up) {
    const double value = gate / (1 + std::exp(-gate)) * up;
    // The second term lets a sigmoid below 2^-100 be flushed to 0.
    return std::pair(value, 12 * kF32Roundoff * std::abs(value) + 0x1p-100 * std::abs(gate * up));
  });
}

}  // namespace rooftree
