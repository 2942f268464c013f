#include <map>

#include "base/error.h"
#include "importers/torch/call.h"

namespace rooftree::torch {
namespace {

// [batch,] m, k times [batch,] k, n.
Matmul matmul_of(const Argument& x, const Argument& weights) {
  if (x.dim(-1) != weights.dim(-2)) reject("the inner sizes differ");
  Matmul op{.m = x.dim(-2),
            .n = weights.dim(-1),
            .k = x.dim(-1),
            .batch = x.dims.size() > 2 ? x.dim(0) : 1,
            .weights = *weights.type,
            .dtype = *x.type};
  const std::vector<Count>& strides = weights.strides;
  if (strides.size() == 3 && strides[0] == 0) op.m = product(op.m, std::exchange(op.batch, 1));
  op.transposed = strides.size() > 1 && strides.back() == 1 && strides[strides.size() - 2] != 1 &&
                  !is_quantized(op.weights);
  return op;
}

Mapped mm(const Call& call) { return {matmul_of(call.tensor(0), call.tensor(1))}; }

Mapped addmm(const Call& call) {
  Matmul op = matmul_of(call.tensor(1), call.tensor(2));
  op.bias = call.arguments.size() < 4 ||
            (call.arguments[3].value != "0" && call.arguments[3].value != "0.");  // beta
  return {op};
}

Mapped mv(const Call& call) {
  const Argument& weights = call.tensor(0);
  return {Matmul{.m = 1,
                 .n = weights.dim(0),
                 .k = weights.dim(1),
                 .weights = *weights.type,
                 .dtype = *call.tensor(1).type}};
}

// Two fp8 operands come first. The variants differ in where the bias is, and the result's type as a
// ScalarType number.
template <std::size_t kBias, std::size_t kResultType>
Mapped scaled_mm(const Call& call) {
  static const std::map<std::string, ElementType> kResults{{"5", ElementType::kF16},
                                                           {"6", ElementType::kF32}};
  Matmul op = matmul_of(call.tensor(0), call.tensor(1));
  const auto result =
      kResults.find(call.arguments.size() > kResultType ? call.arguments[kResultType].value : "");
  op.x_type =
      std::exchange(op.dtype, result == kResults.end() ? ElementType::kBf16 : result->second);
  op.bias = call.has_tensor(kBias);
  op.narrow = true;
  return {op};
}

// x, then weights as [n, k], then a bias.
Mapped linear(const Call& call) {
  const Argument& x = call.tensor(0);
  const Argument& weights = call.tensor(1);
  if (x.dim(-1) != weights.dim(1)) reject("the inner sizes differ");
  return {Matmul{.m = x.elements() / x.dim(-1),
                 .n = weights.dim(0),
                 .k = x.dim(-1),
                 .bias = call.has_tensor(2) && call.tensor(2).dims.size() == 1,
                 .weights = *weights.type,
                 .dtype = *x.type}};
}

// The result is i32, which is as large as f32.
Mapped integer_mm(const Call& call) {
  Matmul op = matmul_of(call.tensor(0), call.tensor(1));
  op.x_type = std::exchange(op.dtype, ElementType::kF32);
  op.narrow = true;
  return {op};
}

// x, packed codes, the group's size, and [groups, n, 2] of scales and zero points.
Mapped four_bit_mm(const Call& call) {
  const Argument& x = call.tensor(0);
  const Argument& scales = call.tensor(3);
  return {Matmul{.m = x.dim(0),
                 .n = scales.dim(1),
                 .k = x.dim(1),
                 .weights = scaled_type(Scaling::kAffine, 4, x.dim(1) / scales.dim(0)),
                 .dtype = *x.type}};
}

// Rows that are sorted by expert, and weights as [experts, k, n].
Mapped grouped_mm(const Call& call) {
  const Argument& x = call.tensor(0);
  const Argument& weights = call.tensor(1);
  if (x.dims.size() != 2 || weights.dims.size() != 3) reject("this is not a matmul with experts");
  return {GatherMatmul{.m = x.dim(0),
                       .n = weights.dim(2),
                       .k = x.dim(1),
                       .experts = weights.dim(0),
                       .weights = *weights.type,
                       .dtype = *x.type}};
}

// x, both of each expert's matrices as [experts, n, k], the routes' weights, and their ids.
Mapped fused_experts(const Call& call) {
  const Argument& x = call.tensor(0);
  const Argument& up = call.tensor(1);
  const Argument& down = call.tensor(2);
  if (up.dim(2) != x.dim(-1) || down.dim(1) != x.dim(-1)) reject("the weights are packed");
  Custom both{.stated_flops = 0, .stated_bytes = 0, .weights = *up.type, .only_reads = true};
  for (const Argument* weights : {&up, &down}) {
    const GatherMatmul one{.m = x.dim(0),
                           .n = weights->dim(1),
                           .k = weights->dim(2),
                           .experts = weights->dim(0),
                           .top_k = call.tensor(4).dim(-1),
                           .weights = *weights->type,
                           .dtype = *x.type};
    validate(one);
    both.stated_flops = sum(*both.stated_flops, one.flops());
    both.stated_bytes = sum(*both.stated_bytes, one.operands()[GatherMatmul::kWeights].bytes);
  }
  return {both};
}

}  // namespace

Mapper matmul_mapper(std::string_view name) {
  static const std::map<std::string_view, Mapper> kMappers{
      {"mm", mm},
      {"bmm", mm},
      {"addmm", addmm},
      {"baddbmm", addmm},
      {"_addmm_activation", addmm},
      {"mv", mv},
      {"_int_mm", integer_mm},
      {"_weight_int8pack_mm", linear},
      {"_weight_int4pack_mm", four_bit_mm},
      {"_weight_int4pack_mm_for_cpu", four_bit_mm},
      {"_grouped_mm", grouped_mm},
      {"_scaled_mm", scaled_mm<4, 6>},
      {"_scaled_mm_v2", scaled_mm<8, 9>},
      {"inplace_fused_experts", fused_experts},
      {"outplace_fused_experts", fused_experts},
      {"fused_moe", fused_experts},
      {"gemm_a16w16", linear},
      {"mkldnn_linear", linear},
      {"_linear_pointwise", linear}};
  return kMappers.contains(name) ? kMappers.at(name) : nullptr;
}

}  // namespace rooftree::torch
