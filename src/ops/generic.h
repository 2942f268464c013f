#pragma once

#include <string>

#include "ops/field.h"
#include "ops/operand.h"

// The small operators that other engines build larger ones from, in any types.
namespace rooftree {

// Any function of up to three inputs, value by value. An input that is broadcast has fewer values
// than the result.
struct Pointwise {
  static constexpr std::string_view kName = "elementwise";

  struct Input {
    Count values = 0;
    ElementType type = ElementType::kF32;
  };

  Count values = 0;
  Count steps = 1;  // of arithmetic, per result
  ElementType type = ElementType::kF32;
  Input a = {};
  Input b = {};
  Input c = {};

  std::vector<Field> fields();
  std::vector<Operand> operands() const;
  Count flops() const { return product(values, steps); }
  std::string flops_formula() const;
};

// The steps of a function with one of the usual names, such as "mul" or "silu".
std::optional<Count> steps_of_function(std::string_view name);

// A copy, conversion, concatenation or gather. It reads `reads` values and writes `values`.
struct Copy {
  static constexpr std::string_view kName = "copy";

  Count values = 0;
  ElementType from = ElementType::kF32;
  ElementType to = ElementType::kF32;
  Count reads = 0;

  static Copy of(Count values, ElementType from, ElementType to) {
    return {values, from, to, values};
  }
  std::vector<Field> fields();
  std::vector<Operand> operands() const;
  static Count flops() { return 0; }
  static std::string flops_formula() { return "a copy"; }
};

// One result for each row: a sum, a mean, a maximum or its index.
struct Reduce {
  static constexpr std::string_view kName = "reduce";

  Count rows = 0;
  Count cols = 0;
  ElementType from = ElementType::kF32;
  ElementType to = ElementType::kF32;

  std::vector<Field> fields();
  std::vector<Operand> operands() const;
  Count flops() const { return product(rows, cols); }
  std::string flops_formula() const;
};

}  // namespace rooftree
