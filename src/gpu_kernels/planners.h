#pragma once

#include "kernels/kernel_table.h"

// The planners of the kernels in code/, for CUDA and OpenCL alike. Traffic counts what the thread
// blocks load, of which the caches serve all but the first reading.
namespace rooftree::gpu {

const KernelTable& kernels();

// Against quantized weights, `activations` = 1280 * ceil(k / 1024) for each row of x. A gather
// of several tokens also has `routes`, 4 bytes for each place in its tiles.
Planner plan_gemv_rows;
Planner plan_gather_matmul;

// For a matmul or a gather. With tiles of 32 rows or routes, `activations` = 64 * p * tiles *
// round_up(k, 128), where p is 3 for bf16 weights with other activations and otherwise 1; and a
// gather's `routes`.
Planner plan_mma_matmul;
Planner plan_mma_gather;

// No scratch.
Planner plan_tiled_matmul;
Planner plan_tiled_attention;
Planner plan_rowwise;
bool is_rowwise(const Op& op);

// `partials` = 4 * p * m * n, with p from split_k_partitions().
Planner plan_split_k;

// `workspace` = 32 MiB from sm_90 on, and 4 MiB before. Against 16-bit weights, f32 activations
// become p = 3 bf16 or 2 f16 parts: `activations` = 2 * p * batch * m * round_up(k, 8).
// Against quantized weights p = 1, and `weights` = 2 * slice_rows * k.
Planner plan_cublas;

// The regions of split_kv_plan() and staged_plan().
Planner plan_split_kv;
Planner plan_staged;

// A refusal if a dispatch is too large for the device, or a count for the kernels' 32 bits.
std::optional<Refusal> refuse_beyond_limits(const Op& op, const Plan& plan,
                                            const DeviceDescription& device);

}  // namespace rooftree::gpu
