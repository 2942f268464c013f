#pragma once

#include <optional>

#include "kernels/plan.h"

// What the planners of every device share.
namespace rooftree {

// Matmuls and split_kv are batch-invariant for up to this many rows or queries.
inline constexpr int kMostGemvRows = 8;

using Planner = PlanResult(const Op& any, const DeviceDescription& device, const Tuning& tuning);

inline Count tuned(const Tuning& tuning, std::string_view key, Count fallback) {
  const auto found = tuning.find(key);
  return found == tuning.end() ? fallback : found->second;
}

// A refusal unless every operand has a type that the kernels take in its role.
std::optional<Refusal> refuse_types(const Op& op);
std::optional<Refusal> refuse_partitions(const Tuning& tuning);
// These include those.
std::optional<Refusal> refuse_attention(const Attention& op, const Tuning& tuning);
std::optional<Refusal> refuse_row_form(const Op& op, Count most_experts);

// With tiles = ceil(m / 32) * ceil(n / 32): for float weights the next power of two from
// (k / 16) / tiles, within 2..32; for quantized ones min(max(1, 512 / tiles), k / B), lowered until
// its product with B, the block's values, divides k.
Count split_k_partitions(const Matmul& op, const Tuning& tuning);

// The most keys that a query sees.
inline Count live_tokens(const Attention& op) {
  return op.visible(op.causal ? op.queries - 1 : 0).size();
}

// These have the settings, the scratch and the traffic, and nothing to run. With R = batch *
// queries * q_heads and P partitions:
// `scores` = 4R * live tokens, and `partials` = 4RP * value_dim.
Plan staged_plan(const Attention& op, Count partitions, Count value_tile);
// `maximum` and `denominator` = 4RP each, and `numerator` = 4RP * value_dim.
Plan split_kv_plan(const Attention& op, Count partitions);

}  // namespace rooftree
