#pragma once

#include <string>

#include "ops/field.h"
#include "ops/operand.h"

namespace rooftree {

// Turns pair i of each head of token t by (offset + t) * frequencies[i]. The pairs are among a
// head's first `dims` values, and the others are copied.
// x and y are [batch * tokens * heads, head_dim].
struct Rope {
  static constexpr std::string_view kName = "rope";
  enum OperandIndex { kX, kFrequencies, kY };

  Count tokens = 0;  // per sequence
  Count heads = 0;
  Count head_dim = 0;
  Count batch = 1;
  Count offset = 0;
  bool neighbours = false;  // pair i is (2i, 2i + 1), not (i, i + dims / 2)
  ElementType dtype = ElementType::kF32;
  std::optional<Count> dims = {};  // all, if not set
  // The frequencies are scale * base^(-2i / dims), unless they are given.
  double base = 10000;
  double scale = 1;
  bool given_frequencies = false;

  Count rows() const { return product(batch, tokens, heads); }
  Count turned() const { return dims.value_or(head_dim); }
  // Empty if they are given.
  std::vector<float> own_frequencies() const;
  void seek(Count position) { offset = position; }

  std::vector<Field> fields();
  void validate() const;
  std::vector<Operand> operands() const;
  Count flops() const;
  std::string flops_formula() const;
  Pieces pieces() const { return {rows(), 2 * head_dim}; }
  Expected reference(const OperandReader& inputs, Count piece) const;
};

// base^(-2i / head_dim) for each pair i.
std::vector<float> rope_frequencies(Count head_dim, double base);

}  // namespace rooftree
