#include <cmath>

#include "model/blocks/builder.h"
#include "model/blocks/expert_load.h"

namespace rooftree::blocks {
namespace {

struct Names {
  std::string_view label;
  Weight gate, up, gate_and_up, down;
};

constexpr Names kDense{"ffn",
                       {"mlp.gate_proj", "ffn_gate"},
                       {"mlp.up_proj", "ffn_up"},
                       {"mlp.gate_up_proj", "ffn_up"},
                       {"mlp.down_proj", "ffn_down"}};
constexpr Names kShared{
    "shared",
    {"mlp.shared_experts.gate_proj|mlp.shared_expert.gate_proj", "ffn_gate_shexp"},
    {"mlp.shared_experts.up_proj|mlp.shared_expert.up_proj", "ffn_up_shexp"},
    {},
    {"mlp.shared_experts.down_proj|mlp.shared_expert.down_proj", "ffn_down_shexp"}};
constexpr Names kRouted{
    "experts",
    {"mlp.experts.0.gate_proj|mlp.switch_mlp.gate_proj|mlp.experts.gate_proj", "ffn_gate_exps"},
    {"mlp.experts.0.up_proj|mlp.switch_mlp.up_proj|mlp.experts.up_proj", "ffn_up_exps"},
    {"mlp.experts.gate_up_proj", "ffn_gate_up_exps"},
    {"mlp.experts.0.down_proj|mlp.switch_mlp.down_proj|mlp.experts.down_proj", "ffn_down_exps"}};
constexpr Weight kRouter{"mlp.gate", "ffn_gate_inp"};
constexpr Weight kScoreBias{"mlp.gate.e_score_correction_bias", "exp_probs_b.bias"};
constexpr Weight kSharedGate{"mlp.shared_expert_gate", "ffn_gate_inp_shexp"};
constexpr Weight kIntoLatent{"mlp.fc1_latent_proj", "ffn_latent_down|ffn_routed_down"};
constexpr Weight kFromLatent{"mlp.fc2_latent_proj", "ffn_latent_up|ffn_routed_up"};
constexpr Weight kLatentNorm{"mlp.routed_expert_norm", "ffn_routed_norm"};
// Of layers that have a dense block and experts side by side.
constexpr Weight kRouterGain{"router.scale", "ffn_gate_inp.scale"};
constexpr Weight kExpertScales{"router.per_expert_scale", "ffn_down_exps.scale"};
constexpr Weight kDenseResultNorm{"post_feedforward_layernorm_1", "post_ffw_norm_1"};
constexpr Weight kExpertInputNorm{"pre_feedforward_layernorm_2", "pre_ffw_norm_2"};
constexpr Weight kExpertResultNorm{"post_feedforward_layernorm_2", "post_ffw_norm_2"};

bool is_gated(const Builder& b) {
  const Activation activation = b.config.style.activation;
  return activation == Activation::kSwiglu || activation == Activation::kGeglu;
}

std::vector<Projection> inward(const Builder& b, const Names& names, Split width,
                               bool usually_fused) {
  if (!is_gated(b)) return {{names.up, width, "up"}};
  const bool fused = !b.table.has(names.gate, b.layer, !usually_fused) &&
                     b.table.has(names.gate_and_up, b.layer, true);
  if (fused) return {{names.gate_and_up, width * 2, "gate, up"}};
  return {{names.gate, width, "gate"}, {names.up, width, "up"}};
}

// In place, on the first `width` columns.
Binding activate(Builder& b, int inner, Count rows, Count width) {
  const Binding first = b.columns(inner, 0, width);
  const Binding second = b.columns(inner, width, width);
  const Elementwise size{rows, width, b.dtype};
  switch (b.config.style.activation) {
    case Activation::kSwiglu:
      b.call("swiglu", Swiglu{{size}}, {first, second, first});
      break;
    case Activation::kGeglu:
      b.call("geglu", Geglu{{size}}, {first, second, first});
      break;
    case Activation::kGelu:
      b.call("gelu", Gelu{{size}}, {first, first});
      break;
    case Activation::kRelu2:
      b.call("relu2", Relu2{{size}}, {first, first});
      break;
  }
  return first;
}

void dense(Builder& b, const Names& names, Count whole_width, int x, int y) {
  const Split width = b.divided(whole_width);
  const int inner = b.activations(names.label, b.rows, width.own * (is_gated(b) ? 2 : 1));
  b.project(names.label, {x}, b.config.hidden,
            inward(b, names, width, b.config.style.fused_projections), b.config.ffn_bias, inner);
  b.project_back(fmt::format("{} down", names.label), activate(b, inner, b.rows, width.own), width,
                 names.down, b.config.hidden, b.config.ffn_bias, y);
}

// The tokens and the experts that one device's expert matmuls have.
GatherMatmul own_share(const Builder& b, const Experts& experts) {
  GatherMatmul share{.m = b.rows, .experts = experts.count, .top_k = experts.top_k};
  if (!b.shape.layout) return share;
  const Parallelism& layout = *b.shape.layout;
  share.m = ceil_div(product(b.rows, b.shape.batch_of_all), b.shape.batch);
  if (layout.ep == 1 && layout.routing_skew == 0) return share;
  const ExpertLoad load = expert_load(experts, layout, share.m);
  share.routed = load.experts_read;
  if (layout.ep == 1) return share;
  return {.m = load.routes, .experts = ceil_div(experts.count, layout.ep), .routed = share.routed};
}

// Room for the routes when every data-parallel copy is as full as this one.
Count most_routes(const Builder& b, const Experts& experts) {
  const Parallelism layout = b.shape.layout.value_or(Parallelism());
  return ceil_div(product(b.rows, layout.dp, experts.top_k), layout.ep);
}

class Mixture {
 public:
  Mixture(Builder& builder, const Experts& experts)
      : b_(builder),
        experts_(experts),
        share_(own_share(b_, experts)),
        routes_(most_routes(b_, experts)),
        ids_(b_.activations("expert ids", b_.rows, experts.top_k)),
        shares_(b_.activations("expert shares", b_.rows, experts.top_k)) {}

  void route(int x, const Weight* per_expert) {
    const int scores = b_.activations("scores", b_.rows, experts_.count);
    const Matrix router =
        b_.matrix(kRouter, unsplit(experts_.count), unsplit(b_.config.hidden), MatrixKind::kRouter);
    b_.multiply(
        "router", b_.rows, {x}, router,
        experts_.bias ? std::optional(b_.vector(kRouter, experts_.count, true)) : std::nullopt,
        {scores});
    std::vector<Binding> bindings{{scores}, {ids_}, {shares_}};
    if (per_expert != nullptr) bindings.push_back({b_.vector(*per_expert, experts_.count)});
    b_.call("route",
            Route{b_.rows, experts_.count, experts_.top_k, per_expert != nullptr, b_.dtype,
                  experts_.normalize, per_expert == &kExpertScales},
            std::move(bindings));
  }

  // x and y have `outer` columns.
  void apply(int x, Count outer, int y) {
    const Split width{experts_.width, ceil_div(experts_.width, b_.devices_per_expert())};
    const Split copies{experts_.count, share_.experts};
    const int inner = b_.activations("experts", routes_, width.own * (is_gated(b_) ? 2 : 1));
    std::vector<WeightTensor> stacked;
    std::vector<TensorSpec> own;
    std::string label = "experts";
    Count first_col = 0;
    const auto flush = [&] {
      const Matrix weights = b_.matrix(stacked, own, copies);
      // Engines quantize tokens before they send them to experts that take narrow inputs.
      const bool is_narrow = weights.narrow && is_quantized(weights.spec.type);
      if (first_col == 0)
        exchange("all_to_all dispatch", x, outer,
                 weights.x_type.value_or(is_narrow ? weights.spec.type : b_.dtype));
      gather(label, {x}, false, weights, b_.columns(inner, first_col, weights.spec.rows));
      first_col += weights.spec.rows;
      stacked.clear();
      own.clear();
      label = "experts";
    };
    for (const Projection& part : inward(b_, kRouted, width, b_.config.style.fused_experts)) {
      const WeightTensor tensor = b_.table.matrix(
          part.weight, b_.layer, {experts_.count, part.rows.whole, outer}, MatrixKind::kExperts);
      count(part.weight, part.rows.whole, outer);
      if (!stacked.empty() && stacked.back().spec.type != tensor.spec.type) flush();
      label += fmt::format("{} {}", stacked.empty() ? "" : ",", part.label);
      stacked.push_back(tensor);
      own.push_back({tensor.spec.type, part.rows.own, outer});
    }
    flush();
    const Binding activated = activate(b_, inner, product(share_.m, share_.top_k), width.own);

    const int results = b_.activations("expert results", routes_, outer);
    const Matrix down =
        b_.matrix(kRouted.down, unsplit(outer), width, MatrixKind::kExperts, copies);
    count(kRouted.down, outer, width.whole);
    gather("experts down", activated, true, down, {results});
    // Each device sums the results of its own experts.
    const Count summed =
        share_.top_k == experts_.top_k ? share_.m : ceil_div(share_.m, experts_.top_k);
    b_.call("combine", Combine{summed, outer, experts_.top_k, b_.dtype},
            {{results}, {shares_}, {y}});
    exchange("all_to_all combine", y, outer, b_.dtype);
  }

 private:
  // The tensor-parallel devices of a copy hold the same tokens, so each sends a part of them.
  void exchange(const char* label, int tokens, Count cols, ElementType type) {
    if (!b_.dispatches_tokens()) return;
    const Parallelism& layout = *b_.shape.layout;
    b_.call(label,
            AllToAll{{ceil_div(b_.rows, layout.tp), cols, layout.stage_devices(), type},
                     layout.ep,
                     experts_.top_k},
            {{tokens}, {tokens}});
  }

  // The biases of one matrix per expert, and the values that a token leaves idle.
  void count(const Weight& weight, Count rows, Count cols) {
    if (experts_.bias) b_.table.vector(weight, b_.layer, product(experts_.count, rows), true);
    b_.idle_parameters = sum(b_.idle_parameters, product(experts_.count - experts_.top_k, rows,
                                                         cols + (experts_.bias ? 1 : 0)));
  }

  void gather(const std::string& label, Binding x, bool x_per_route, const Matrix& weights,
              Binding y) {
    std::vector<Binding> bindings{x, {ids_}, {weights.buffer}, y};
    if (experts_.bias)
      bindings.push_back(
          {b_.add({"expert biases", Role::kBias, {b_.dtype, experts_.count, weights.spec.rows}})});
    b_.call(fmt::format("{} {}", label, name_of(weights.spec.type)),
            GatherMatmul{.m = share_.m,
                         .n = weights.spec.rows,
                         .k = weights.spec.cols,
                         .experts = share_.experts,
                         .top_k = share_.top_k,
                         .sorted = false,
                         .routed = share_.routed,
                         .x_per_route = x_per_route,
                         .bias = experts_.bias,
                         .weights = weights.spec.type,
                         .dtype = b_.dtype,
                         .narrow = weights.narrow,
                         .x_type = weights.x_type},
            std::move(bindings));
  }

  Builder& b_;
  const Experts& experts_;
  GatherMatmul share_;
  Count routes_;
  int ids_;
  int shares_;
};

void add_into(Builder& b, int part, int y) {
  b.call("combine", Add{{{b.rows, b.config.hidden, b.dtype}}}, {{y}, {part}, {y}});
}

void sparse(Builder& b, const Experts& experts, int x, int y) {
  const Count hidden = b.config.hidden;
  Mixture mixture(b, experts);
  mixture.route(x, experts.score_bias ? &kScoreBias : nullptr);
  if (experts.latent > 0) {
    const int latent = b.activations("expert latent", b.rows, experts.latent);
    b.project("experts", {x}, hidden, {{kIntoLatent, unsplit(experts.latent), "latent"}},
              b.config.ffn_bias, latent);
    mixture.apply(latent, experts.latent, latent);
    if (experts.latent_norm)
      b.norm("rms norm", kLatentNorm, b.rows, experts.latent, {latent}, {latent});
    b.project_back("experts latent", {latent}, unsplit(experts.latent), kFromLatent, hidden,
                   b.config.ffn_bias, y);
  } else {
    mixture.apply(x, hidden, y);
  }
  if (experts.shared_width == 0) return;
  const int shared = b.activations("side result", b.rows, hidden);
  dense(b, kShared, experts.shared_width, x, shared);
  if (!experts.shared_gate) return add_into(b, shared, y);
  const int gate = b.activations("shared gate", b.rows, 1);
  b.multiply("router", b.rows, {x},
             b.matrix(kSharedGate, unsplit(1), unsplit(hidden), MatrixKind::kRouter), {}, {gate});
  b.call("combine", Combine{b.rows, hidden, 2, b.dtype}, {{shared}, {gate}, {y}});
}

void side_by_side(Builder& b, const Layer& layer, Binding residual, int x, int y) {
  const auto norm = [&](const Weight& weight, Binding from, int to, double gain_scale = 1) {
    b.norm("rms norm", weight, b.rows, b.config.hidden, from, {to}, 1, gain_scale);
  };
  dense(b, kDense, layer.ffn, x, y);
  norm(kDenseResultNorm, {y}, y);
  Mixture mixture(b, *layer.experts);
  norm(kRouterGain, residual, x, 1 / std::sqrt(static_cast<double>(b.config.hidden)));
  mixture.route(x, &kExpertScales);
  norm(kExpertInputNorm, residual, x);
  const int routed = b.activations("side result", b.rows, b.config.hidden);
  mixture.apply(x, b.config.hidden, routed);
  norm(kExpertResultNorm, {routed}, routed);
  add_into(b, routed, y);
}

}  // namespace

void add_feed_forward(Builder& builder, const Layer& layer, Binding residual, int x, int y) {
  if (!layer.experts) return dense(builder, kDense, layer.ffn, x, y);
  if (layer.ffn > 0 && builder.config.style.norms_beside_experts)
    return side_by_side(builder, layer, residual, x, y);
  sparse(builder, *layer.experts, x, y);
  if (layer.ffn == 0) return;
  const int beside = builder.activations("side result", builder.rows, builder.config.hidden);
  dense(builder, kDense, layer.ffn, x, beside);
  add_into(builder, beside, y);
}

}  // namespace rooftree::blocks
