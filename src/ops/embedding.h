#pragma once

#include <string>

#include "ops/field.h"
#include "ops/operand.h"

namespace rooftree {

// y[t] = scale * table[ids[t]].
struct Embedding {
  static constexpr std::string_view kName = "embedding";
  enum OperandIndex { kIds, kTable, kY };

  Count tokens = 0;
  Count vocabulary = 0;
  Count cols = 0;
  ElementType weights = ElementType::kF32;
  ElementType dtype = ElementType::kF32;
  double scale = 1;

  std::vector<Field> fields();
  void validate() const;
  std::vector<Operand> operands() const;
  static Count flops() { return 0; }
  static std::string flops_formula() { return "a look-up"; }
  Pieces pieces() const { return {tokens, cols}; }
  Expected reference(const OperandReader& inputs, Count piece) const;
};

}  // namespace rooftree
