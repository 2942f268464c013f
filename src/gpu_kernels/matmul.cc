#include "gpu_kernels/matmul.h"

#include "gpu_kernels/programs.h"

namespace rooftree::gpu {

Count result_bytes(const Matmul& op) {
  const std::vector<Operand> operands = op.operands();
  return sum(operands[Matmul::kY].bytes, op.bias ? operands[Matmul::kBias].bytes : 0);
}

std::string_view kernel_kind(ElementType weights) {
  using enum ElementType;
  constexpr std::array kWithOwnKernel{kF32, kF16, kBf16, kQ4_0, kQ8_0, kQ4_K, kQ5_K, kQ6_K, kMxfp4};
  return std::ranges::count(kWithOwnKernel, weights) > 0 ? name_of(weights) : "codes";
}

Count tiles_of(const Matmul& op, Count rows) { return product(op.batch, ceil_div(op.m, rows)); }

// At worst, every expert's last tile has a single route.
Count tiles_of(const GatherMatmul& op, Count rows) {
  const Count routes = product(op.m, op.top_k);
  return sum(routes, product(std::min(op.experts, routes), rows - 1)) / rows;
}

BoundMatmul bind_tiles(const Launch& launch, const Matmul& op, Count rows) {
  BoundMatmul bound{{}, matmul_arguments(op)};
  bound.arguments.tasks = narrow(tiles_of(op, rows));
  bound.slots =
      launch.bind({Matmul::kX, Matmul::kWeights, Matmul::kY, Matmul::kBias}, bound.arguments.of);
  return bound;
}

BoundMatmul bind_tiles(const Launch& launch, const GatherMatmul& op, Count rows) {
  BoundMatmul bound{{}, matmul_arguments(op)};
  bound.arguments.tasks = narrow(tiles_of(op, rows));
  bound.arguments.routes_per_x = narrow(op.x_per_route ? 1 : op.top_k);
  bound.slots = launch.bind({GatherMatmul::kX, GatherMatmul::kWeights, GatherMatmul::kY,
                             GatherMatmul::kBias, GatherMatmul::kIds},
                            bound.arguments.of);
  return bound;
}

void add_grouping(const GatherMatmul& op, Count rows, Plan& plan) {
  plan.add_scratch("routes", product(sizeof(u32), tiles_of(op, rows), rows));
  plan.stages.push_back({"group", sum(product(2, op.operands()[GatherMatmul::kIds].bytes),
                                      plan.regions.back().bytes)});
  plan.dispatches.push_back(
      {&matmul_program(), "group_routes", 1, kThreads, 0, GROUPING_FLOATS * sizeof(float)});
}

void group_routes(const Launch& launch, int stage, Count rows, BoundMatmul& bound) {
  constexpr int kRoutesSlot = 6;
  const auto& op = std::get<GatherMatmul>(launch.op);
  bound.slots[kRoutesSlot] = launch.last_region();
  launch.run_stage(stage, bound.slots,
                   GroupingArguments{narrow(op.m * op.top_k), narrow(op.experts),
                                     bound.arguments.tasks, narrow(rows)});
}

}  // namespace rooftree::gpu
