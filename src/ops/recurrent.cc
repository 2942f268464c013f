#include "ops/recurrent.h"

#include <fmt/format.h>

#include <cmath>

namespace rooftree {
namespace {

std::vector<Field> with_common(Recurrence& op, std::vector<Field> own) {
  own.insert(
      own.end(),
      {{"tokens", &op.tokens}, {"batch", &op.batch}, {"state", &op.state}, {"dtype", &op.dtype}});
  return own;
}

// `learned` is the number of values that the layer has of its own.
template <class Operator>
std::vector<Operand> operands_with(const Operator& op, Count x_cols, Count learned, Count y_cols) {
  return {Operand::input("x", {op.dtype, op.rows(), x_cols}),
          Operand::whole("learned", Role::kGain, Access::kRead, {op.dtype, 1, learned}),
          Operand::whole("state", Role::kState, Access::kRead, op.state_spec()),
          Operand::whole("new_state", Role::kState, Access::kWrite, op.state_spec()),
          Operand::output("y", {op.dtype, op.rows(), y_cols})};
}

}  // namespace

std::vector<Field> CausalConv::fields() {
  return with_common(
      *this, {{"channels", &channels, Field::kRequired}, {"width", &width}, {"bias", &bias}});
}

std::vector<Operand> CausalConv::operands() const {
  return operands_with(*this, channels, product(channels, sum(width, bias ? 1 : 0)), channels);
}

Count CausalConv::flops() const {
  return product(rows(), channels, sum(width, width, bias ? 5 : 4));
}

std::string CausalConv::flops_formula() const {
  return fmt::format("tokens {} x channels {} x (2 x width {} + {})", rows(), channels, width,
                     bias ? 5 : 4);
}

std::vector<Field> DeltaRule::fields() {
  return with_common(*this, {{"key_heads", &key_heads, Field::kRequired},
                             {"value_heads", &value_heads, Field::kRequired},
                             {"key_dim", &key_dim, Field::kRequired},
                             {"value_dim", &value_dim, "key_dim"}});
}

Count DeltaRule::x_cols() const {
  return sum(product(2, key_heads, key_dim), product(value_heads, sum(value_dim, 2)));
}

DeltaRule::Columns DeltaRule::columns_of(Count head) const {
  const Count q = head % key_heads * key_dim;
  const Count first_v = 2 * key_heads * key_dim;
  const Count b = first_v + value_heads * value_dim + head;
  return {q, q + key_heads * key_dim, first_v + head * value_dim, b, b + value_heads};
}

double DeltaRule::beta_of(double b) { return 1 / (1 + std::exp(-b)); }

double DeltaRule::decay_of(double a, double dt_bias, double a_log) {
  return std::exp(-std::exp(a_log) * std::log1p(std::exp(a + dt_bias)));
}

std::vector<Operand> DeltaRule::operands() const {
  return operands_with(*this, x_cols(), product(2, value_heads), product(value_heads, value_dim));
}

// Per state value: the decay 1, S^T k 2, the update 2, S^T q 2. Scaling q and k takes 3 per value.
Count DeltaRule::flops() const {
  return product(rows(), sum(product(value_heads, value_dim, sum(product(7, key_dim), 2)),
                             product(6, key_heads, key_dim)));
}

std::string DeltaRule::flops_formula() const {
  return fmt::format(
      "tokens {0} x (value_heads {1} x value_dim {2} x (7 x key_dim {3} + 2) + 6 x key_heads {4} x "
      "key_dim {3})",
      rows(), value_heads, value_dim, key_dim, key_heads);
}

std::vector<Field> MambaScan::fields() {
  return with_common(*this, {{"heads", &heads, Field::kRequired},
                             {"head_dim", &head_dim, Field::kRequired},
                             {"state_dim", &state_dim, Field::kRequired},
                             {"groups", &groups}});
}

// x is x, B, C, and a dt per head.
std::vector<Operand> MambaScan::operands() const {
  const Count x_cols = sum(product(heads, sum(head_dim, 1)), product(2, groups, state_dim));
  return operands_with(*this, x_cols, product(3, heads), product(heads, head_dim));
}

// Per state value: the decay 1, the update 2, S * C 2. Per value of x: dt 1, D 2.
Count MambaScan::flops() const {
  return product(rows(), heads, head_dim, sum(product(5, state_dim), 3));
}

std::string MambaScan::flops_formula() const {
  return fmt::format("tokens {} x heads {} x head_dim {} x (5 x state_dim {} + 3)", rows(), heads,
                     head_dim, state_dim);
}

}  // namespace rooftree
