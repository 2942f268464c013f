#pragma once

#include <optional>

#include "kernels/plan.h"

// The CPU kernels' planners. Scratch is given per call; T is the thread count, and Q = 48 bytes is
// one block of 32 activations rounded to 8 bits.
namespace rooftree::cpu {

// Products and split_kv take up to this many rows or queries, each with the bits that it has alone.
inline constexpr int kFewRows = 8;

using Planner = PlanResult(const Op& any, const DeviceDescription& device, const Tuning& tuning);

// A(r, d), the bytes of r rows of d activations as a product reads them, is 4 * r * d for float
// weights and Q * r * d / 32 for quantized ones.

// Float weights: no scratch. Quantized: `activations` = T * round_up(A(m, k), 64).
Planner plan_gemv_rows;

// `activations` = A(round_up(m, 12), k).
Planner plan_tiled_matmul;

// `partials` = 4 * p * m * n. With tiles = ceil(m / 32) * ceil(n / 32), p is for float weights the
// next power of two from (k / 16) / tiles, within 2..32; and for quantized ones
// min(max(1, 512 / tiles), k / B), lowered until p * B divides k, with B the block's values.
// `activations` = T * round_up(A(r, min(1024, ceil(k / p))), 64), where r is m up to 8, and 12
// above.
Planner plan_split_k;

// `activations` = T * round_up(A(r, k), 64), where r is m up to 8, and 12 above.
Planner plan_gather_matmul;

// With R = batch * queries * q_heads and P partitions: `maximum` and `denominator` = 4RP each,
// `numerator` = 4RP * value_dim. With 16-bit activations, `rows` = T * 4W * head_dim, where W is
// min(96, queries * q_heads / kv_heads).
Planner plan_split_kv;

// `scores` = 4R * the keys that a query sees at most, `partials` = 4RP * value_dim, and `rows` as
// above.
Planner plan_staged;
// Its plan for any tuning, even one that it cannot run.
Plan staged_plan(const Attention& op, Count partitions, Count value_tile);

// No scratch; with 16-bit activations, `rows` = T * 4W * (head_dim + value_dim), where W is
// min(96, query_tile * q_heads / kv_heads).
Planner plan_tiled_attention;

// No scratch. It takes every operator that goes through its rows one by one.
Planner plan_rowwise;
bool is_rowwise(const Op& op);

// A refusal unless every operand has a type that the CPU kernels take in its role.
std::optional<Refusal> refuse_types(const Op& op);

std::optional<Refusal> refuse_partitions(const Tuning& tuning);

inline Count tuned(const Tuning& tuning, std::string_view key, Count fallback) {
  const auto found = tuning.find(key);
  return found == tuning.end() ? fallback : found->second;
}

// How many panels a product of `rows` rows reads side by side.
Count streams_for(ElementType weights, Count rows, const DeviceDescription& device,
                  const Tuning& tuning);

}  // namespace rooftree::cpu
