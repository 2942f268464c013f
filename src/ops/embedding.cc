#include "ops/embedding.h"

#include "base/error.h"
#include "ops/rounding.h"

namespace rooftree {

std::vector<Field> Embedding::fields() {
  return {{"tokens", &tokens, Field::kRequired},
          {"vocabulary", &vocabulary, Field::kRequired},
          {"cols", &cols, Field::kRequired},
          {"weights", &weights, "dtype"},
          {"dtype", &dtype},
          {"scale", &scale}};
}

void Embedding::validate() const {
  // References read every operand as f32, which holds ids exactly up to here.
  if (vocabulary > Count{1} << 24) reject("vocabulary={} is above the limit of 2^24", vocabulary);
}

std::vector<Operand> Embedding::operands() const {
  return {Operand::indices("ids", Role::kTokenIds, tokens, 1, {vocabulary}),
          Operand::partial("table", Role::kMatrix, Access::kRead, {weights, vocabulary, cols},
                           std::min(tokens, vocabulary)),
          Operand::output("y", {dtype, tokens, cols})};
}

Expected Embedding::reference(const OperandReader& inputs, Count piece) const {
  Expected expected{.operand = kY, .row = piece};
  const auto id = static_cast<Count>(inputs.row(kIds, piece)[0]);
  for (const float stored : inputs.row(kTable, id)) {
    const double value = stored * scale;
    expected.add(
        value, (scale == 1 ? 0 : 2 * kF32Roundoff * std::abs(value)) + storage_error(dtype, value));
  }
  return expected;
}

}  // namespace rooftree
