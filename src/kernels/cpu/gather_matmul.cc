// Products with each route's expert. A task finds its expert's routes by reading all the ids, which
// costs little beside the product, and needs no sorted copy.

#include <cmath>

#include "kernels/cpu/planners.h"
#include "kernels/cpu/product.h"

namespace rooftree::cpu {
namespace {

enum RegionIndex { kActivations };
enum SettingIndex { kStreams };
constexpr Count kTasksPerThread = 4;

// A token names an expert once, so an expert has at most m routes.
Count rows_at_once(const GatherMatmul& op) { return op.m > kFewRows ? kGroupRows : op.m; }

void multiply_expert(const Launch& launch, const Product& product, Count expert, Range panels,
                     int thread) {
  const auto& op = std::get<GatherMatmul>(launch.op);
  const View& y = launch.operands[GatherMatmul::kY];
  const auto* ids = launch.operands[GatherMatmul::kIds].as<const std::int32_t>();
  const Count skipped_bytes = panels.begin * kPanelRows * y.element_bytes;
  const std::byte* bias =
      op.bias ? launch.operands[GatherMatmul::kBias].at(expert, op.n) + skipped_bytes : nullptr;
  const Count routes = op.m * op.top_k;
  for (Count route = 0; route < routes;) {
    RowList list;
    std::array<std::byte*, kGroupRows> results{};
    for (; route < routes && list.count < rows_at_once(op); ++route) {
      if (ids[route] != expert) continue;
      results[list.count] = y.at(route, op.n) + skipped_bytes;
      list.rows[list.count++] =
          launch.operands[GatherMatmul::kX].at(op.x_per_route ? route : route / op.top_k, op.k);
    }
    if (list.count == 0) return;
    ProductArgs args = product.args(expert, panels, {0, op.k});
    args.streams = launch.setting(kStreams);
    product.prepare(list, {0, op.k}, launch.own_part(kActivations, thread), args);
    product.store_in_pieces(
        args, bias, [&](const ProductArgs& piece, Count /*row*/) { product.multiply(piece); },
        [&](Count row) { return results[row]; });
  }
}

// With fewer routes than experts, each expert's first route stands for it.
void run_gather(const Launch& launch) {
  const auto& op = std::get<GatherMatmul>(launch.op);
  const Product product(launch.simd, {op.stored_weights(), op.experts * op.n, op.k}, op.experts,
                        launch.operands[GatherMatmul::kWeights].data, op.dtype, op.dtype);
  const auto* ids = launch.operands[GatherMatmul::kIds].as<const std::int32_t>();
  const Count candidates = std::min(op.experts, op.m * op.top_k);
  const Count slab_panels = product.layout().slab_panels;
  const Count parts =
      std::min(slab_panels, ceil_div(kTasksPerThread * launch.pool.size(), candidates));
  launch.pool.for_tasks(candidates * parts, [&](Count task, int thread) {
    const Count index = task / parts;
    const bool by_route = candidates < op.experts;
    if (by_route && std::find(ids, ids + index, ids[index]) != ids + index) return;
    multiply_expert(launch, product, by_route ? ids[index] : index,
                    share_of(slab_panels, parts, task % parts), thread);
  });
}

}  // namespace

PlanResult plan_gather_matmul(const Op& any, const DeviceDescription& device,
                              const Tuning& tuning) {
  const auto& op = std::get<GatherMatmul>(any);
  if (auto refusal = refuse_types(any)) return *refusal;
  Plan plan{.kernel = {}, .run = run_gather};
  const Count usual_rows = ceil_div(product(op.m, op.top_k), op.experts);
  plan.settings = {{"streams", streams_for(op.weights, usual_rows, device, tuning)}};
  plan.book("activations",
            product(device.threads,
                    round_up(prepared_bytes(op.weights, rows_at_once(op), op.k), kCacheLineBytes)));
  // An expert's weights are read again for each group of its routes.
  const auto passes = static_cast<Count>(
      std::ceil(static_cast<double>(product(op.m, op.top_k)) / op.experts_read() / kGroupRows));
  plan.stages = {
      {"multiply",
       sum(cost_of(any).bytes, product(passes - 1, op.operands()[GatherMatmul::kWeights].bytes))}};
  return plan;
}

}  // namespace rooftree::cpu
