#include "ops/affine.h"

#include "base/blocks.h"
#include "base/error.h"
#include "ops/rounding.h"

namespace rooftree {

std::vector<Field> AffineArrays::fields() {
  return {{"rows", &rows, Field::kRequired},
          {"cols", &cols, Field::kRequired},
          {"weights", &weights},
          {"dtype", &dtype}};
}

void AffineArrays::validate() const {
  if (!affine_of(weights) || block_format(weights).values == 0)
    reject("weights={} is not affine with 2, 4 or 8 bits in groups of 32, 64 or 128",
           name_of(weights));
  if (cols % form().group != 0)
    reject("cols={} is not a multiple of the group, {}", cols, form().group);
}

std::vector<Operand> AffineArrays::operands_where_values_are(Access access) const {
  const Access packed = access == Access::kRead ? Access::kWrite : Access::kRead;
  const TensorSpec per_group{dtype, rows, cols / form().group};
  return {Operand::whole("values", Role::kActivation, access, {dtype, rows, cols}),
          Operand::whole("codes", Role::kActivation, packed,
                         {ElementType::kI8, rows, cols / 8 * form().bits}),
          Operand::whole("scales", Role::kActivation, packed, per_group),
          Operand::whole("biases", Role::kActivation, packed, per_group)};
}

std::string Quantize::flops_formula() const {
  return fmt::format("5 x rows {} x cols {}", rows, cols);
}

// A code is a decision, not a rounded number, so it is defined in f32 arithmetic and has to be
// exact.
Expected Quantize::reference(const OperandReader& inputs, Count piece) const {
  const auto [bits, group, has_bf16_scales] = form();
  const std::vector<float> x = inputs.row(kValues, piece / 3);
  Expected expected{.operand = kCodes + static_cast<int>(piece % 3), .row = piece / 3};
  for (auto first = x.begin(); first != x.end(); first += group) {
    const auto [low, high] = std::minmax_element(first, first + group);
    const AffineGrid grid = affine_grid(*low, *high, bits);
    if (expected.operand != kCodes) {
      const float value = expected.operand == kScales ? grid.scale : grid.bias;
      expected.add(value, storage_error(dtype, value));
      continue;
    }
    for (int i = 0; i < group; ++i) {
      if (i * bits % 8 == 0) expected.add(0, 0.5);
      const float code = std::clamp(std::rint((first[i] - grid.bias) / grid.scale), 0.F,
                                    static_cast<float>((1 << bits) - 1));
      expected.values.back() += std::ldexp(code, i * bits % 8);
    }
  }
  return expected;
}

std::string Dequantize::flops_formula() const {
  return fmt::format("2 x rows {} x cols {}", rows, cols);
}

Expected Dequantize::reference(const OperandReader& inputs, Count piece) const {
  const auto [bits, group, has_bf16_scales] = form();
  const std::vector<float> bytes = inputs.row(kCodes, piece);
  const std::vector<float> scales = inputs.row(kScales, piece);
  const std::vector<float> biases = inputs.row(kBiases, piece);
  Expected expected{.operand = kValues, .row = piece};
  for (Count i = 0; i < cols; ++i) {
    const int code = static_cast<int>(bytes[i * bits / 8]) >> (i * bits % 8) & ((1 << bits) - 1);
    const double scaled = double{scales[i / group]} * code;
    const double value = scaled + biases[i / group];
    // The product is rounded to `dtype` before the sum.
    expected.add(
        value,
        stored_bound(dtype, value, storage_error(dtype, scaled) + kF32Roundoff * std::abs(value)));
  }
  return expected;
}

}  // namespace rooftree
