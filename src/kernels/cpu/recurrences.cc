#include "kernels/cpu/recurrences.h"

#include <fmt/format.h>

#include <cmath>

#include "kernels/cpu/launch.h"
#include "kernels/cpu/planners.h"

namespace rooftree::cpu {
namespace {

void run_conv(const Launch& launch) {
  const auto& op = std::get<CausalConv>(launch.op);
  const View& x = launch.operands[Recurrence::kX];
  const View& y = launch.operands[Recurrence::kY];
  const auto* learned = launch.operands[Recurrence::kLearned].as<float>();
  convolve_sequences(
      launch.executor, launch.simd, op.batch, op.channels, op.tokens, [&](Count sequence) {
        const Count first_state = sequence * (op.width - 1);
        return ConvArgs{
            .history = {launch.operands[Recurrence::kState].row(first_state, op.channels),
                        op.channels, 1},
            .x = {x.row(sequence * op.tokens, op.channels), x.row_stride(op.channels), 1},
            .taps = learned,
            .bias = op.bias ? learned + op.channels * op.width : nullptr,
            .y = y.row(sequence * op.tokens, op.channels),
            .y_step = y.row_stride(op.channels),
            .new_history = launch.operands[Recurrence::kNewState].row(first_state, op.channels),
            .channels = {},
            .tokens = op.tokens,
            .width = op.width,
            .applies_silu = true};
      });
}

void run_delta_rule(const Launch& launch) {
  const auto& op = std::get<DeltaRule>(launch.op);
  const auto* learned = launch.operands[Recurrence::kLearned].as<float>();
  const DeltaArgs all{.state = launch.operands[Recurrence::kState].as<float>(),
                      .new_state = launch.operands[Recurrence::kNewState].as<float>(),
                      .key_dim = op.key_dim,
                      .values = {0, op.value_dim},
                      .tokens = nullptr,
                      .token_count = 0,
                      .normalizes = true,
                      .y_scale = 1};
  scan_heads(launch.executor, launch.simd, all, op.batch * op.value_heads, op.tokens,
             [&](Count index, Count token) {
               const Count head = index % op.value_heads;
               const Count row = index / op.value_heads * op.tokens + token;
               const float* x = launch.operands[Recurrence::kX].row(row, op.x_cols());
               const DeltaRule::Columns at = op.columns_of(head);
               return DeltaToken{
                   x + at.q,
                   x + at.k,
                   x + at.v,
                   launch.operands[Recurrence::kY].row(row, op.value_heads * op.value_dim) +
                       head * op.value_dim,
                   static_cast<float>(
                       DeltaRule::decay_of(x[at.a], learned[head], learned[op.value_heads + head])),
                   static_cast<float>(DeltaRule::beta_of(x[at.b]))};
             });
}

PlanResult plan_in_f32(const Op& any, const Recurrence& op, void (*run)(const Launch&)) {
  if (op.dtype != ElementType::kF32 || op.state != ElementType::kF32)
    return Refusal{fmt::format("the kernel takes dtype=f32 and state=f32, not {} and {}",
                               name_of(op.dtype), name_of(op.state))};
  return Plan{.kernel = {}, .run = run, .stages = {{"pass", cost_of(any).bytes}}};
}

}  // namespace

PlanResult plan_causal_conv(const Op& any, const DeviceDescription& /*device*/,
                            const Tuning& /*tuning*/) {
  const auto& op = std::get<CausalConv>(any);
  if (op.width < 2 || op.width > kMostConvWidth)
    return Refusal{
        fmt::format("the kernel takes a width from 2 to {}, not {}", kMostConvWidth, op.width)};
  return plan_in_f32(any, op, run_conv);
}

PlanResult plan_delta_rule(const Op& any, const DeviceDescription& /*device*/,
                           const Tuning& /*tuning*/) {
  return plan_in_f32(any, std::get<DeltaRule>(any), run_delta_rule);
}

}  // namespace rooftree::cpu
