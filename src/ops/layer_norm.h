#pragma once

#include <string>

#include "ops/field.h"
#include "ops/operand.h"

namespace rooftree {

// y = (x - mean(x)) / sqrt(variance(x) + eps) * gain + bias, along each row. The variance is
// the population's.
struct LayerNorm {
  static constexpr std::string_view kName = "layer_norm";
  enum OperandIndex { kX, kGain, kBias, kY };

  Count rows = 0;
  Count cols = 0;
  ElementType dtype = ElementType::kF32;
  double eps = 1e-5;

  std::vector<Field> fields();
  std::vector<Operand> operands() const;
  Count flops() const;
  std::string flops_formula() const;
  Pieces pieces() const { return {rows, 3 * cols}; }
  Expected reference(const OperandReader& inputs, Count piece) const;
};

}  // namespace rooftree
