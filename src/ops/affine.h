#pragma once

#include <string>

#include "ops/field.h"
#include "ops/operand.h"

// Affine quantization in MLX's layout: value = code * scale + bias, for groups along each row. The
// codes are packed from the low bits of little-endian words, and the scales and biases are arrays
// of their own, in `dtype`.
namespace rooftree {

struct AffineArrays {
  enum OperandIndex { kValues, kCodes, kScales, kBiases };

  Count rows = 0;
  Count cols = 0;
  ElementType weights = scaled_type(Scaling::kAffine, 4, 64);
  ElementType dtype = ElementType::kF32;

  AffineType form() const { return *affine_of(weights); }
  std::vector<Field> fields();
  void validate() const;
  std::vector<Operand> operands_where_values_are(Access access) const;
};

struct Quantize : AffineArrays {
  static constexpr std::string_view kName = "quantize";

  std::vector<Operand> operands() const { return operands_where_values_are(Access::kRead); }
  // Per value: minimum, maximum, difference, quotient, rounding.
  Count flops() const { return product(5, rows, cols); }
  std::string flops_formula() const;
  Pieces pieces() const { return {product(3, rows), cols}; }
  Expected reference(const OperandReader& inputs, Count piece) const;
};

struct Dequantize : AffineArrays {
  static constexpr std::string_view kName = "dequantize";

  std::vector<Operand> operands() const { return operands_where_values_are(Access::kWrite); }
  Count flops() const { return product(2, rows, cols); }
  std::string flops_formula() const;
  Pieces pieces() const { return {rows, cols}; }
  Expected reference(const OperandReader& inputs, Count piece) const;
};

}  // namespace rooftree
