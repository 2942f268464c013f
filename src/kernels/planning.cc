#include "kernels/planning.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "base/blocks.h"
#include "base/convert.h"

namespace rooftree {

std::optional<Refusal> refuse_types(const Op& op) {
  if (const auto* gather = std::get_if<GatherMatmul>(&op); gather != nullptr && gather->x_type)
    return Refusal{"no kernel takes x_type="};
  if (const ElementType type = arithmetic_of(op).activations; !is_float(type))
    return Refusal{
        fmt::format("no kernel takes {} activations; they take f32, f16, bf16", name_of(type))};
  for (const Operand& operand : operands_of(op)) {
    const ElementType type = operand.spec.type;
    const auto refusal = [&](std::string_view what, std::string_view supported) {
      return Refusal{
          fmt::format("no kernel takes {} {}; they take {}", name_of(type), what, supported)};
    };
    if (operand.role == Role::kMatrix) {
      if (!is_convertible(type)) return refusal("weights", kernel_weight_names());
      if (const int block = block_format(type).values; block > 0 && operand.spec.cols % block != 0)
        return Refusal{fmt::format("rows of {} values are not a whole number of {} groups",
                                   operand.spec.cols, name_of(type))};
    } else if (is_cache(operand.role) || operand.role == Role::kCacheRows) {
      if (!is_cache_type(type)) return refusal("keys and values", kernel_cache_names());
    } else if (!is_float(type) && operand.name != "codes" && type != ElementType::kI32) {
      return refusal("activations", "f32, f16, bf16");
    }
  }
  return std::nullopt;
}

std::optional<Refusal> refuse_partitions(const Tuning& tuning) {
  constexpr Count kMost = 4096;
  const Count partitions = tuned(tuning, "partitions", 1);
  if (partitions <= kMost) return std::nullopt;
  return Refusal{fmt::format("partitions={} is above the limit of {}", partitions, kMost)};
}

std::optional<Refusal> refuse_attention(const Attention& op, const Tuning& tuning) {
  if (op.latent) return Refusal{"no kernel takes latent=1"};
  if (op.is_sparse()) return Refusal{"no kernel takes chunk=, top_k= or compress="};
  if (op.all_pairs) return Refusal{"no kernel takes all_queries=, all_keys= and all_pairs="};
  if (auto refusal = refuse_partitions(tuning)) return refusal;
  return refuse_types(op);
}

std::optional<Refusal> refuse_row_form(const Op& op, Count most_experts) {
  if (const auto* store = std::get_if<KvStore>(&op); store != nullptr && store->value_dim == 0)
    return Refusal{"no kernel takes value_dim=0"};
  if (const auto* route = std::get_if<Route>(&op)) {
    if (route->bias && !route->bias_scales) return Refusal{"no kernel adds a bias to the scores"};
    if (route->experts > most_experts)
      return Refusal{fmt::format("experts={} is above the kernel's limit of {}", route->experts,
                                 most_experts)};
  }
  return refuse_types(op);
}

Count split_k_partitions(const Matmul& op, const Tuning& tuning) {
  constexpr Count kTile = 32;
  const Count tiles = product(ceil_div(op.m, kTile), ceil_div(op.n, kTile));
  if (is_float(op.weights)) {
    const auto wanted = static_cast<std::uint64_t>(std::clamp<Count>(op.k / 16 / tiles, 2, 32));
    return tuned(tuning, "partitions", static_cast<Count>(std::bit_ceil(wanted)));
  }
  const Count blocks = op.k / block_format(op.weights).values;
  Count partitions = std::min(blocks, tuned(tuning, "partitions", std::max<Count>(1, 512 / tiles)));
  while (blocks % partitions != 0) --partitions;
  return partitions;
}

Plan staged_plan(const Attention& op, Count partitions, Count value_tile) {
  const Count rows = product(op.batch, op.queries, op.q_heads);
  const Count scores = product(sizeof(float), rows, live_tokens(op));
  const Count partials = product(sizeof(float), rows, partitions, op.value_dim);
  const std::vector<Operand> operands = op.operands();
  Plan plan{.kernel = "staged"};
  plan.settings = {{"partitions", partitions}, {"value_tile", value_tile}};
  plan.most_live_tokens = live_tokens(op);
  plan.add_scratch("scores", scores);
  plan.add_scratch("partials", partials);
  // Normalizing reads for the maximum, rewrites as exponentials, and rewrites as shares.
  plan.stages = {
      Stage::of("score", {{"query_read", operands[Attention::kQ].bytes},
                          {"key_cache_read", operands[Attention::kKeys].bytes},
                          {"raw_score_write", scores}}),
      Stage::of("normalize", {{"normalize_score_io", product(5, scores)},
                              {"sink_read", op.sinks ? operands[Attention::kSinks].bytes : 0}}),
      Stage::of("values",
                {{"value_score_read", product(ceil_div(op.value_dim, value_tile), scores)},
                 {"value_cache_read", operands[Attention::kValues].bytes},
                 {"value_partial_write", partials}}),
      Stage::of("reduce", {{"value_partial_read", partials},
                           {"output_write", operands[Attention::kOut].bytes}})};
  return plan;
}

Plan split_kv_plan(const Attention& op, Count partitions) {
  const Count state_bytes = product(op.batch, op.queries, op.q_heads, partitions, sizeof(float));
  Plan plan{.kernel = "split_kv"};
  plan.settings = {{"partitions", partitions}};
  plan.add_scratch("maximum", state_bytes);
  plan.add_scratch("denominator", state_bytes);
  plan.add_scratch("numerator", product(state_bytes, op.value_dim));
  const Count out_bytes = op.operands()[Attention::kOut].bytes;
  plan.stages = {{"attend", sum(cost_of(op).bytes - out_bytes, plan.scratch_bytes())},
                 {"merge", sum(plan.scratch_bytes(), out_bytes)}};
  return plan;
}

}  // namespace rooftree
