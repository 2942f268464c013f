#pragma once

#include <string>

#include "ops/field.h"
#include "ops/operand.h"

namespace rooftree {

// y = x / sqrt(mean(x^2) + eps) * gain, along each row.
struct RmsNorm {
  static constexpr std::string_view kName = "rms_norm";
  enum OperandIndex { kX, kGain, kY };

  Count rows = 0;
  Count cols = 0;
  ElementType dtype = ElementType::kF32;
  double eps = 1e-5;
  bool gain = true;

  std::vector<Field> fields();
  std::vector<Operand> operands() const;
  Count flops() const;
  std::string flops_formula() const;
  Pieces pieces() const { return {rows, 2 * cols}; }
  Expected reference(const OperandReader& inputs, Count piece) const;
};

// sum = x + residual, and y = the RMS norm of that sum as it is stored. Both are results.
struct AddRmsNorm {
  static constexpr std::string_view kName = "add_rms_norm";
  enum OperandIndex { kX, kGain, kY, kResidual, kSum };

  RmsNorm norm;

  std::vector<Field> fields() { return norm.fields(); }
  std::vector<Operand> operands() const;
  Count flops() const { return sum(norm.flops(), product(norm.rows, norm.cols)); }
  std::string flops_formula() const { return norm.flops_formula() + " + rows x cols"; }
  Pieces pieces() const { return {product(2, norm.rows), 3 * norm.cols}; }
  Expected reference(const OperandReader& inputs, Count piece) const;
};

}  // namespace rooftree
