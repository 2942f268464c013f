// Matmuls of many rows, without tensor cores.

#include "gpu_kernels/matmul.h"
#include "gpu_kernels/planners.h"
#include "gpu_kernels/programs.h"

namespace rooftree::gpu {
namespace {

void dispatch_matmul(const Launch& launch, const MatmulArguments& arguments) {
  launch.dispatch_on(0, {Matmul::kX, Matmul::kWeights, Matmul::kY, Matmul::kBias}, arguments);
}

Dispatch tiled_dispatch(const Matmul& op, Count layers, const GpuLimits& limits) {
  return dispatch_of(matmul_program(), "tiled_product",
                     product(layers, ceil_div(op.m, kTileSide), ceil_div(op.n, kTileSide)),
                     kThreads, TILED_FLOATS, limits);
}

// The reads of thread blocks that have so many rows and columns of the result.
Count operand_reads(const Matmul& op, Count rows, Count cols) {
  const std::vector<Operand> operands = op.operands();
  return sum(product(ceil_div(op.n, cols), operands[Matmul::kX].bytes),
             product(ceil_div(op.m, rows), operands[Matmul::kWeights].bytes));
}

void enqueue_tiled_matmul(const Launch& launch) {
  dispatch_matmul(launch, matmul_arguments(std::get<Matmul>(launch.op)));
}

// The batch's entries reuse the partial sums one after another.
void enqueue_split_k(const Launch& launch) {
  const auto& op = std::get<Matmul>(launch.op);
  MatmulArguments arguments = matmul_arguments(op);
  arguments.partitions = narrow(launch.setting(0));
  for (u32 entry = 0; entry < op.batch; ++entry) {
    arguments.first_entry = entry;
    dispatch_matmul(launch, arguments);
    launch.end_stage(0);
    launch.dispatch_on(1, {Matmul::kY, Matmul::kBias},
                       SumArguments{{},
                                    static_cast<u64>(op.m * op.n),
                                    arguments.n,
                                    arguments.partitions,
                                    arguments.n,
                                    entry * arguments.m,
                                    entry});
    launch.end_stage(1);
  }
}

}  // namespace

PlanResult plan_tiled_matmul(const Op& any, const DeviceDescription& device,
                             const Tuning& /*tuning*/) {
  const auto& op = std::get<Matmul>(any);
  if (auto refusal = refuse_types(any)) return *refusal;
  return Plan{
      .kernel = {},
      .stages = {{"multiply", sum(operand_reads(op, kTileSide, kTileSide), result_bytes(op))}},
      .enqueue = enqueue_tiled_matmul,
      .dispatches = {tiled_dispatch(op, op.batch, *device.gpu)}};
}

PlanResult plan_split_k(const Op& any, const DeviceDescription& device, const Tuning& tuning) {
  const auto& op = std::get<Matmul>(any);
  if (auto refusal = refuse_types(any)) return *refusal;
  if (auto refusal = refuse_partitions(tuning)) return *refusal;
  const Count partitions = split_k_partitions(op, tuning);
  Plan plan{.kernel = {}, .settings = {{"partitions", partitions}}, .enqueue = enqueue_split_k};
  plan.add_scratch("partials", product(sizeof(float), partitions, op.m, op.n));
  const Count partials = product(op.batch, plan.scratch_bytes());
  plan.stages = {{"multiply", sum(operand_reads(op, kTileSide, kTileSide), partials)},
                 {"reduce", sum(partials, result_bytes(op))}};
  plan.dispatches = {tiled_dispatch(op, partitions, *device.gpu),
                     dispatch_by_chunks("sum_partials", op.m, op.n)};
  return plan;
}

}  // namespace rooftree::gpu
