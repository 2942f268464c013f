#include <algorithm>

#include "ggml/backend/step.h"
#include "ggml/backend/weights.h"

namespace rooftree::ggml {
namespace {

using enum ElementType;

View rows_view(std::byte* data, Count cols, Count step_bytes) {
  if (step_bytes == cols * kFloat) return {.data = data};
  return {.data = data, .width = cols, .stride = step_bytes / kFloat};
}

// The layout of a matmul's weights, if its operands are of a kind that our kernels take.
std::optional<cpu::PanelLayout> weights_of(const Tensor& node, int sources) {
  // Parameter 0 asks for sums in f32, which ours always are. The others change the result.
  const bool is_plain = std::all_of(node.op_params.begin() + 1, node.op_params.end(),
                                    [](std::int32_t value) { return value == 0; });
  if (!is_plain || has_sources_from(node, sources) || !has_rows_of(*node.src[1], kF32) ||
      !has_rows_of(node, kF32) || Rows(node).even_step() != node.ne[0] * kFloat)
    return std::nullopt;
  return Weights::get().layout_for(*node.src[0]);
}

}  // namespace

// weights [k, n, slabs], x [k, m, slabs or a multiple], y [n, m, as x].
std::optional<Step> matmul_step(const Site& site) {
  const std::optional<cpu::PanelLayout> layout = weights_of(site.node, 2);
  if (!layout) return std::nullopt;
  const Rows weights(*site.node.src[0]);
  const Rows x(*site.node.src[1]);
  const Rows y(site.node);
  const Count slabs = weights.size[2] * weights.size[3];
  const bool is_one_call =
      x.even_step() &&
      (slabs == 1 || (x.size[2] == weights.size[2] && x.size[3] == weights.size[3]));

  Matmul op;
  op.batch = is_one_call ? slabs : 1;
  op.m = is_one_call ? x.count() / slabs : x.size[1];
  op.n = layout->slab_rows;
  op.k = layout->cols;
  op.weights = layout->type;
  op.narrow = true;  // as in ggml's own kernels
  std::optional<Kernel> kernel = Kernel::plan_for(op, site.device);
  if (!kernel) return std::nullopt;

  std::vector<std::array<View, 3>> calls(is_one_call ? 1 : x.size[2] * x.size[3]);
  for (Count call = 0; call < std::ssize(calls); ++call) {
    const std::array<Count, 3> place = x.place_of(call * x.size[1]);
    const Count slab = place[2] / (x.size[3] / weights.size[3]) * weights.size[2] +
                       place[1] / (x.size[2] / weights.size[2]);
    calls[call][Matmul::kX] = rows_view(x.at(place), op.k, x.even_step().value_or(x.step[1]));
    calls[call][Matmul::kWeights].data =
        weights.data + slab * layout->slab_panels * layout->panel_bytes;
    calls[call][Matmul::kY].data = y.at(place);
  }
  const Count scratch_bytes = kernel->plan.scratch_extent();
  return Step{.run =
                  [kernel = std::move(*kernel), calls = std::move(calls)](const Workplace& place) {
                    for (const auto& operands : calls) kernel.run(place, operands);
                    return true;
                  },
              .scratch_bytes = scratch_bytes,
              .packed = site.node.src[0]};
}

// weights [k, n, experts], x [k, 1 or top_k, m], ids [top_k, m], y [n, top_k, m].
std::optional<Step> experts_step(const Site& site) {
  const std::optional<cpu::PanelLayout> layout = weights_of(site.node, 3);
  if (!layout || !has_rows_of(*site.node.src[2], kI32)) return std::nullopt;
  const Rows x(*site.node.src[1]);
  const Rows ids(*site.node.src[2]);
  const std::optional<Count> x_step = x.even_step();

  GatherMatmul op;
  op.m = ids.size[1];
  op.n = layout->slab_rows;
  op.k = layout->cols;
  op.experts = site.node.src[0]->ne[2];
  op.top_k = ids.size[0];
  op.x_per_route = x.size[1] > 1;
  op.weights = layout->type;
  op.narrow = true;
  if (!x_step || (op.x_per_route && x.size[1] != op.top_k)) return std::nullopt;
  std::optional<Kernel> kernel = Kernel::plan_for(op, site.device);
  if (!kernel) return std::nullopt;

  std::array<View, 4> operands{};
  operands[GatherMatmul::kX] = rows_view(x.data, op.k, *x_step);
  operands[GatherMatmul::kWeights].data = bytes_of(*site.node.src[0]);
  operands[GatherMatmul::kY].data = bytes_of(site.node);
  // The kernel reads the ids many times, so it gets a copy without gaps, after its own scratch.
  const Count ids_offset = round_up(kernel->plan.scratch_extent(), kCacheLineBytes);
  const auto run = [=, kernel = std::move(*kernel)](const Workplace& place) {
    std::array<View, 4> views = operands;
    views[GatherMatmul::kIds].data = place.scratch + ids_offset;
    auto* routes = views[GatherMatmul::kIds].as<std::int32_t>();
    for (Count token = 0; token < op.m; ++token)
      std::copy_n(reinterpret_cast<const std::int32_t*>(ids.at({token, 0, 0})), op.top_k,
                  routes + token * op.top_k);
    for (Count route = 0; route < op.m * op.top_k; ++route) {
      if (routes[route] < -1 || routes[route] >= op.experts) return false;
      if (routes[route] == -1) std::fill_n(views[GatherMatmul::kY].row(route, op.n), op.n, 0.F);
    }
    kernel.run(place, views);
    return true;
  };
  return Step{.run = run,
              .scratch_bytes = ids_offset + product(op.m, op.top_k, sizeof(std::int32_t)),
              .packed = site.node.src[0]};
}

}  // namespace rooftree::ggml
