#pragma once

#include <string>

#include "ops/field.h"
#include "ops/operand.h"

// The operators of layers that keep a state of fixed size. A call reads and writes it once, however
// many tokens it takes.
namespace rooftree {

struct Recurrence {
  enum OperandIndex { kX, kLearned, kState, kNewState, kY };

  Count tokens = 1;  // per sequence
  Count batch = 1;
  ElementType state = ElementType::kF32;
  ElementType dtype = ElementType::kF32;

  Count rows() const { return product(batch, tokens); }
};

// y = silu(bias + each channel's last `width` inputs, weighted). The state is the earlier inputs.
// The learned values are the taps, [channel][width] with the oldest first, and then any biases.
struct CausalConv : Recurrence {
  static constexpr std::string_view kName = "causal_conv";

  Count channels = 0;
  Count width = 4;
  bool bias = false;

  TensorSpec state_spec() const { return {state, product(batch, width - 1), channels}; }
  std::vector<Field> fields();
  std::vector<Operand> operands() const;
  Count flops() const;
  std::string flops_formula() const;
  Pieces pieces() const {
    return {product(batch, sum(tokens, width - 1)), product(2, width, channels)};
  }
  Expected reference(const OperandReader& inputs, Count piece) const;
};

// The gated delta rule. Per value head, with q and k scaled to unit length:
//   S = decay * S;  S += k * (beta * (v - S^T k))^T;  y = S^T q,  where S is [key_dim, value_dim].
// The state holds each S transposed. A row of x is every q, k, v, b and a in turn, and the learned
// values are every dt_bias and then every A_log. Value head h has key head h mod key_heads, as in
// GGUF.
struct DeltaRule : Recurrence {
  static constexpr std::string_view kName = "delta_rule";

  Count key_heads = 0;
  Count value_heads = 0;
  Count key_dim = 0;
  Count value_dim = 0;

  // Where a value head's inputs begin in a row of x.
  struct Columns {
    Count q, k, v, b, a;
  };
  Columns columns_of(Count head) const;
  Count x_cols() const;
  static double beta_of(double b);
  static double decay_of(double a, double dt_bias, double a_log);

  TensorSpec state_spec() const { return {state, product(batch, value_heads, value_dim), key_dim}; }
  // Over many tokens the best implementations turn the recurrence into 16-bit matmuls.
  Arithmetic arithmetic() const {
    return {tokens > 1, dtype, ElementType::kBf16, false, Arithmetic::kState};
  }
  std::vector<Field> fields();
  std::vector<Operand> operands() const;
  Count flops() const;
  std::string flops_formula() const;
  Pieces pieces() const;
  Expected reference(const OperandReader& inputs, Count piece) const;
};

// Mamba-2. Per head: S = decay * S + (dt * x) * B^T;  y = S * C + D * x,  where S is
// [head_dim, state_dim] and the heads of a group share B and C.
struct MambaScan : Recurrence {
  static constexpr std::string_view kName = "mamba_scan";

  Count heads = 0;
  Count head_dim = 0;
  Count state_dim = 0;
  Count groups = 1;

  TensorSpec state_spec() const { return {state, product(batch, heads, head_dim), state_dim}; }
  Arithmetic arithmetic() const {
    return {tokens > 1, dtype, ElementType::kBf16, false, Arithmetic::kState};
  }
  std::vector<Field> fields();
  std::vector<Operand> operands() const;
  Count flops() const;
  std::string flops_formula() const;
};

}  // namespace rooftree
