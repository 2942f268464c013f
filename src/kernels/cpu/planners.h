#pragma once

#include "kernels/planning.h"

// The CPU kernels' planners. Scratch is given per call; T is the thread count, and Q = 56 bytes is
// one block of 32 activations rounded to 8 bits.
namespace rooftree::cpu {

// A(r, d), the bytes of r rows of d activations as a matmul reads them, is 4 * r * d for float
// weights and Q * r * d / 32 for quantized ones.

// Float weights: no scratch. Quantized: `activations` = T * round_up(A(m, k), 64).
Planner plan_gemv_rows;

// `activations` = A(round_up(m, 12), k).
Planner plan_tiled_matmul;

// `partials` = 4 * p * m * n, with p from split_k_partitions().
// `activations` = T * round_up(A(r, min(1024, ceil(k / p))), 64), where r is m up to 8, and 12
// above.
Planner plan_split_k;

// `activations` = T * round_up(A(r, k), 64), where r is m up to 8, and 12 above.
Planner plan_gather_matmul;

// The regions of split_kv_plan() and staged_plan(). With 16-bit activations, also `rows` =
// T * 4W * head_dim, where W is min(96, queries * q_heads / kv_heads).
Planner plan_split_kv;
Planner plan_staged;

// No scratch; with 16-bit activations, `rows` = T * 4W * (head_dim + value_dim), where W is
// min(96, query_tile * q_heads / kv_heads).
Planner plan_tiled_attention;

// `states` = batch * queries * P * round_up(4 * q_heads * (value_dim + 2), 64), for P partitions.
// With ALiBi, also `slopes` = 4 * q_heads.
Planner plan_per_query;

// `tiles` = T * 4 * (96 + 64) * (head_dim + value_dim).
Planner plan_masked_tiles;

// No scratch.
Planner plan_kv_store;
Planner plan_causal_conv;
Planner plan_delta_rule;

// No scratch. It takes every operator that goes through its rows one by one.
Planner plan_rowwise;
bool is_rowwise(const Op& op);

// How many panels a matmul of `rows` rows reads side by side.
Count streams_for(ElementType weights, Count rows, const DeviceDescription& device,
                  const Tuning& tuning);

}  // namespace rooftree::cpu
