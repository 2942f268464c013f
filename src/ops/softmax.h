#pragma once

#include "ops/elementwise.h"

// The operators that sum exponentials along each row, after taking away its maximum.
namespace rooftree {

// y = exp(a) / sum(exp(a)). Per value: maximum, difference, exponential, sum, quotient.
struct Softmax : PerValue<1, 5> {
  static constexpr std::string_view kName = "softmax";
  Expected reference(const OperandReader& inputs, Count piece) const;
};

// y = log(sum(exp(a))), one value for each row.
struct Logsumexp : Elementwise {
  static constexpr std::string_view kName = "logsumexp";
  static constexpr int kResult = 1;

  std::vector<Operand> operands() const;
  // As softmax without the quotients, then a logarithm and a sum.
  Count flops() const { return product(rows, sum(product(4, cols), 2)); }
  std::string flops_formula() const;
  Expected reference(const OperandReader& inputs, Count piece) const;
};

// y = logsumexp(a) - a[target].
struct CrossEntropy : Logsumexp {
  static constexpr std::string_view kName = "cross_entropy";
  static constexpr int kTargets = 2;

  void validate() const;
  std::vector<Operand> operands() const;
  Count flops() const { return sum(Logsumexp::flops(), rows); }
  std::string flops_formula() const { return Logsumexp::flops_formula() + " + rows"; }
  Expected reference(const OperandReader& inputs, Count piece) const;
};

}  // namespace rooftree
