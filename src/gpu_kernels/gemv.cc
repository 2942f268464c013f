// Matmuls of few rows, and the gather.

#include "gpu_kernels/matmul.h"
#include "gpu_kernels/planners.h"
#include "gpu_kernels/programs.h"

namespace rooftree::gpu {
namespace {

Count rows_at_once(Count m) { return m == 1 ? 1 : kGemvRows; }

// A token's own routes have different experts, so only those of several tokens are grouped.
Count routes_at_once(const GatherMatmul& op) {
  return op.experts <= kMostExperts ? rows_at_once(op.m) : 1;
}

Dispatch gemv_dispatch(ElementType weights, Count rows, Count tasks, Count n,
                       const GpuLimits& limits) {
  return dispatch_of(matmul_program(), fmt::format("gemv_{}_x{}", kernel_kind(weights), rows),
                     product(tasks, ceil_div(n, kGemvOutputs)), kGemvThreads, 0, limits);
}

// The first stage, for quantized weights. Returns the bytes of a row as the next stage reads it.
Count add_rounding(ElementType weights, const Operand& x, Plan& plan) {
  if (is_float(weights)) return x.spec.row_bytes();
  const Count runs = x.spec.cols / kRun;
  const Count row_bytes = ceil_div(runs, 32) * kRoundedTurnBytes;
  plan.add_scratch("activations", product(x.spec.rows, row_bytes));
  plan.stages.push_back({"quantize", sum(x.bytes, plan.scratch_bytes())});
  plan.dispatches.push_back({&matmul_program(), "round_activations",
                             product(x.spec.rows, ceil_div(2 * runs, kThreads)), kThreads});
  return row_bytes;
}

// Returns the next stage.
int round_activations(const Launch& launch, ElementType weights, const BoundMatmul& bound) {
  if (is_float(weights)) return 0;
  launch.run_stage(0, bound.slots,
                   RowArguments{{bound.arguments.of[0]}, {}, bound.arguments.k, 0, 0, 0, 0, 0});
  return 1;
}

void enqueue_gemv(const Launch& launch) {
  const auto& op = std::get<Matmul>(launch.op);
  const BoundMatmul bound = bind_tiles(launch, op, rows_at_once(op.m));
  launch.run_stage(round_activations(launch, op.weights, bound), bound.slots, bound.arguments);
}

void enqueue_gather(const Launch& launch) {
  const auto& op = std::get<GatherMatmul>(launch.op);
  const Count tile_routes = routes_at_once(op);
  BoundMatmul bound = bind_tiles(launch, op, tile_routes);
  int stage = round_activations(launch, op.weights, bound);
  if (tile_routes > 1) group_routes(launch, stage++, tile_routes, bound);
  launch.run_stage(stage, bound.slots, bound.arguments);
}

}  // namespace

PlanResult plan_gemv_rows(const Op& any, const DeviceDescription& device,
                          const Tuning& /*tuning*/) {
  const auto& op = std::get<Matmul>(any);
  if (auto refusal = refuse_types(any)) return *refusal;
  if (op.m > kMostGemvRows)
    return Refusal{fmt::format("gemv_rows takes up to {} rows, not m={}", kMostGemvRows, op.m)};
  const Count rows = rows_at_once(op.m);
  Plan plan{.kernel = {}, .enqueue = enqueue_gemv};
  const Count x_bytes =
      product(op.batch, op.m, add_rounding(op.weights, op.operands()[Matmul::kX], plan));
  plan.stages.push_back(multiply_stage(op, rows, kGemvOutputs, x_bytes));
  plan.dispatches.push_back(gemv_dispatch(op.weights, rows, tiles_of(op, rows), op.n, *device.gpu));
  return plan;
}

PlanResult plan_gather_matmul(const Op& any, const DeviceDescription& device,
                              const Tuning& /*tuning*/) {
  const auto& op = std::get<GatherMatmul>(any);
  if (auto refusal = refuse_types(any)) return *refusal;
  const Count rows = routes_at_once(op);
  Plan plan{.kernel = {}, .enqueue = enqueue_gather};
  const Count x_bytes =
      product(op.m, op.top_k, add_rounding(op.weights, op.operands()[GatherMatmul::kX], plan));
  if (rows > 1) add_grouping(op, rows, plan);
  plan.stages.push_back(multiply_stage(op, rows, kGemvOutputs, x_bytes));
  plan.dispatches.push_back(gemv_dispatch(op.weights, rows, tiles_of(op, rows), op.n, *device.gpu));
  return plan;
}

}  // namespace rooftree::gpu
