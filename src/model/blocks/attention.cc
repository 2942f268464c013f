#include "model/blocks/attention_parts.h"

namespace rooftree::blocks {
namespace {

constexpr Weight kBlockIndexQ{"self_attn.indexer.q_proj", "indexer.q_proj"};
constexpr Weight kBlockIndexK{"self_attn.indexer.k_proj", "indexer.k_proj"};
constexpr Weight kBlockIndexQNorm{"self_attn.indexer.q_norm", "indexer.q_norm"};
constexpr Weight kBlockIndexKNorm{"self_attn.indexer.k_norm", "indexer.k_norm"};

// Returns the buffer of q, then k and v if the layer makes them.
int project_qkv(Builder& b, const SelfAttention& layer, Split q_width, Split k_width, Split v_width,
                int x) {
  std::vector<Projection> parts{{kQ, q_width * (layer.gated ? 2 : 1), "q"}};
  if (!layer.cache_of) parts.push_back({kK, k_width, "k"});
  if (!layer.cache_of && !layer.values_from_keys) parts.push_back({kV, v_width, "v"});
  if (layer.cache_of) {
    for (const Weight& weight : {kK, kV, kKNorm}) b.table.pass_over(weight, b.layer);
  }
  const Split width = parts.front().rows + k_width + v_width;
  if (b.table.has(kQkv, b.layer, b.config.style.fused_projections))
    parts = {{kQkv, width, "q, k, v"}};
  const int qkv = b.activations("qkv", b.rows, width.own);
  b.project("attn", {x}, b.config.hidden, parts, layer.qkv_bias, qkv);
  return qkv;
}

void norm_heads(Builder& b, const SelfAttention& layer, const Weight& weight, Split heads,
                Binding values) {
  const Count dim = layer.head_dim;
  if (layer.norms_lack_gains) {
    b.call("q, k norm", RmsNorm{product(b.rows, heads.own), dim, b.dtype, b.config.eps, false},
           {values, values, values});
  } else if (layer.norms_span_heads) {
    b.call("q, k norm", RmsNorm{b.rows, (heads * dim).own, b.dtype, b.config.eps},
           {values, {b.vector(weight, (heads * dim).whole)}, values});
  } else {
    b.norm("q, k norm", weight, product(b.rows, heads.own), dim, values, values);
  }
}

// MiniMax M3's, which projects its queries straight from the layer's input.
void add_indexer(Builder& b, const KeyChoice& choice, int x) {
  const Count dim = choice.head_dim;
  const Count width = product(choice.heads, dim);
  const int both = b.activations("index queries", b.rows, width + dim);
  b.project("indexer", {x}, b.config.hidden,
            {{kBlockIndexQ, unsplit(width), "q"}, {kBlockIndexK, unsplit(dim), "k"}}, false, both);
  b.norm("q, k norm", kBlockIndexQNorm, product(b.rows, choice.heads), dim, {both}, {both});
  b.norm("q, k norm", kBlockIndexKNorm, b.rows, dim, {both}, {both});
  const int keys = b.side_cache(dim, 1);
  store(b, 1, dim, 0, {{both}, {both}, {keys}, {keys}});
  choose_keys(b, choice, 1, both, keys);
}

const char* label_of(const Attention& attention) {
  if (attention.top_k > 0) return "sparse attention";
  if (attention.chunk > 0) return "chunked attention";
  return attention.window > 0 ? "window attention" : "attention";
}

}  // namespace

void add_mixer(Builder& b, const SelfAttention& layer, int x, int y) {
  const Count dim = layer.head_dim;
  const Split q_heads = b.divided(layer.q_heads);
  const Split kv_heads = b.groups_for(q_heads, layer.kv_heads);
  const Split q_width = q_heads * dim;
  const Split kv_width = kv_heads * dim;
  const Count value_dim = layer.value_dim > 0 ? layer.value_dim : dim;
  const Split attended_width = q_heads * value_dim;
  const int qkv = project_qkv(b, layer, q_width, kv_width, kv_heads * value_dim, x);
  const Binding q = b.columns(qkv, 0, q_width.own);
  const Binding k = b.columns(qkv, q_width.own, kv_width.own);
  const Binding v = b.columns(qkv, q_width.own + kv_width.own, kv_heads.own * value_dim);

  const Count new_heads = layer.cache_of ? 0 : kv_heads.own;
  if (layer.value_norm && new_heads > 0) {
    b.call("v norm", RmsNorm{product(b.rows, new_heads), dim, b.dtype, b.config.eps, false},
           {layer.values_from_keys ? k : v, v, v});
  }
  if (layer.qk_norm) norm_heads(b, layer, kQNorm, q_heads, q);
  if (layer.qk_norm && new_heads > 0) norm_heads(b, layer, kKNorm, kv_heads, k);
  turn(b, q_heads.own + new_heads, layer.rotary_dim,
       b.columns(qkv, 0, (q_heads.own + new_heads) * dim), layer.window > 0);
  if (new_heads > 0) {
    const Count kept = std::max(layer.window, layer.chunk);
    const int keys = b.cache(Role::kKeys, kv_heads, dim, kept);
    const int values = b.cache(Role::kValues, kv_heads, value_dim, kept);
    store(b, new_heads, dim, value_dim, {k, v, {keys}, {values}});
  }

  if (layer.choice.heads > 0) add_indexer(b, layer.choice, x);
  Attention attention = attention_of(b, q_heads.own, kv_heads.own, dim, value_dim);
  attention.chunk = layer.chunk;
  attention.top_k = layer.choice.top_k;
  attention.window = layer.window;
  attention.sinks = layer.sinks;
  attention.scale = layer.scale;
  attention.softcap = layer.softcap;
  // Scaling both queries and keys is scaling the scores twice.
  if (const double magnitude = b.config.rotary.magnitude; magnitude != 1) {
    attention.scale = attention.effective_scale() * magnitude * magnitude;
  }
  const auto [keys, values] = b.cache_of(layer.cache_of.value_or(b.layer));
  const int attended = b.activations("attended", b.rows, attended_width.own);
  std::vector<Binding> bindings{q, {keys}, {values}, {attended}};
  if (layer.sinks) bindings.push_back({b.vector(kSinks, layer.q_heads)});
  b.call(label_of(attention), attention.over(b.shape.ragged), std::move(bindings));
  if (layer.gated)
    b.call("attn gate", SigmoidGate{{{b.rows, q_width.own, b.dtype}}},
           {{qkv}, {attended}, {attended}});
  if (layer.gates_per_head > 0)
    gate_heads(b, q_heads * layer.gates_per_head, attended_width.own, x, attended);
  b.project_back("attn output", {attended}, attended_width, kOutput, b.config.hidden,
                 layer.output_bias, y);
}

}  // namespace rooftree::blocks
