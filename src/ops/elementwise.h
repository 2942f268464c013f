#pragma once

#include <string>

#include "ops/field.h"
#include "ops/operand.h"

namespace rooftree {

// What the operators y = f(a, b) and y = f(a) on [rows, cols] have in common.
struct Elementwise {
  enum OperandIndex { kA, kB, kY };

  Count rows = 0;
  Count cols = 0;
  ElementType dtype = ElementType::kF32;

  std::vector<Field> fields();
  std::vector<Operand> operands_of(int inputs) const;
  std::string formula_of(Count flops_each) const;
  Pieces pieces() const { return {rows, 2 * cols}; }
};

template <int kInputs, Count kFlopsEach>
struct PerValue : Elementwise {
  std::vector<Operand> operands() const { return operands_of(kInputs); }
  Count flops() const { return product(kFlopsEach, rows, cols); }
  std::string flops_formula() const { return formula_of(kFlopsEach); }
};

// y = a + b; if `scaled`, times one stored value, which is not counted.
struct Add : PerValue<2, 1> {
  static constexpr std::string_view kName = "add";
  static constexpr int kScale = 3;

  bool scaled = false;

  std::vector<Field> fields();
  std::vector<Operand> operands() const;
  Expected reference(const OperandReader& inputs, Count piece) const;
};

// y = a / (1 + exp(-a)) * b, with a the gate.
struct Swiglu : PerValue<2, 5> {
  static constexpr std::string_view kName = "swiglu";
  Expected reference(const OperandReader& inputs, Count piece) const;
};

// y = b / (1 + exp(-a)).
struct SigmoidGate : PerValue<2, 4> {
  static constexpr std::string_view kName = "sigmoid_gate";
};

// y = a * (1 + tanh(a * (c + d * a * a))) / 2.
struct Gelu : PerValue<1, 8> {
  static constexpr std::string_view kName = "gelu";
  Expected reference(const OperandReader& inputs, Count piece) const;
};

// y = gelu(a) * b.
struct Geglu : PerValue<2, 9> {
  static constexpr std::string_view kName = "geglu";
  Expected reference(const OperandReader& inputs, Count piece) const;
};

// y = max(a, 0)^2.
struct Relu2 : PerValue<1, 2> {
  static constexpr std::string_view kName = "relu2";
};

// y = cap * tanh(a / cap).
struct Softcap : PerValue<1, 3> {
  static constexpr std::string_view kName = "softcap";

  double cap = 30;

  std::vector<Field> fields();
  void validate() const;
  Expected reference(const OperandReader& inputs, Count piece) const;
};

}  // namespace rooftree
