#include "model/blocks/builder.h"

namespace rooftree::blocks {
namespace {

constexpr Weight kQ{"self_attn.q_proj", "attn_q"};
constexpr Weight kK{"self_attn.k_proj", "attn_k"};
constexpr Weight kV{"self_attn.v_proj", "attn_v"};
constexpr Weight kQkv{"self_attn.qkv_proj", "attn_qkv"};
constexpr Weight kQNorm{"self_attn.q_norm", "attn_q_norm"};
constexpr Weight kKNorm{"self_attn.k_norm", "attn_k_norm"};
constexpr Weight kSinks{"self_attn.sinks", "attn_sinks"};
constexpr Weight kOutput{"self_attn.o_proj", "attn_output"};
constexpr Weight kQDown{"self_attn.q_a_proj", "attn_q_a"};
constexpr Weight kQDownNorm{"self_attn.q_a_layernorm", "attn_q_a_norm"};
constexpr Weight kQUp{"self_attn.q_b_proj", "attn_q_b"};
constexpr Weight kKvDown{"self_attn.kv_a_proj_with_mqa", "attn_kv_a_mqa"};
constexpr Weight kKvDownNorm{"self_attn.kv_a_layernorm", "attn_kv_a_norm"};
constexpr Weight kKvUp{"self_attn.kv_b_proj", "attn_kv_b"};
constexpr Weight kKUp{"self_attn.embed_q", "attn_k_b"};
constexpr Weight kVUp{"self_attn.unembed_out", "attn_v_b"};

void turn(Builder& b, Count heads, Count rotary_dim, Binding values, bool windowed = false) {
  if (rotary_dim == 0) return;
  b.call("rope",
         Rope{.tokens = b.shape.tokens,
              .heads = heads,
              .head_dim = rotary_dim,
              .batch = b.shape.batch,
              .offset = b.shape.position,
              .neighbours = b.config.rotary.neighbours,
              .dtype = b.dtype},
         {values, {b.frequencies(rotary_dim, windowed)}, values});
}

void store(Builder& b, Count heads, Count key_dim, Count value_dim, std::vector<Binding> bindings) {
  b.call("kv store",
         KvStore{b.shape.tokens, heads, key_dim, value_dim, b.shape.batch, b.shape.position,
                 b.shape.kv, b.dtype},
         std::move(bindings));
}

Attention attention_of(const Builder& b, Count q_heads, Count kv_heads, Count key_dim,
                       Count value_dim) {
  return {.tokens = b.shape.position + b.shape.tokens,
          .q_heads = q_heads,
          .kv_heads = kv_heads,
          .head_dim = key_dim,
          .value_dim = value_dim,
          .queries = b.shape.tokens,
          .batch = b.shape.batch,
          .kv = b.shape.kv,
          .dtype = b.dtype};
}

// Returns the buffer of q, then k and v if the layer makes them.
int project_qkv(Builder& b, const SelfAttention& layer, Split q_width, Split kv_width, int x) {
  std::vector<Projection> parts{{kQ, q_width * (layer.gated ? 2 : 1), "q"}};
  if (!layer.cache_of) parts.push_back({kK, kv_width, "k"});
  if (!layer.cache_of && !layer.values_from_keys) parts.push_back({kV, kv_width, "v"});
  const Split width = parts.front().rows + kv_width * 2;
  if (b.table.has(kQkv, b.layer, b.config.style.fused_projections))
    parts = {{kQkv, width, "q, k, v"}};
  const int qkv = b.activations("qkv", b.rows, width.own);
  b.project("attn", {x}, b.config.hidden, parts, layer.qkv_bias, qkv);
  return qkv;
}

// What makes each head's keys and values from the latent: [heads][dim, kv_rank] for both.
std::pair<Matrix, Matrix> up_projections(Builder& b, const LatentAttention& layer, Split heads) {
  if (b.table.has(kKUp, b.layer, false)) {
    const Matrix keys = b.matrix(kKUp, unsplit(layer.kv_rank), unsplit(layer.plain_dim),
                                 MatrixKind::kLinear, heads);
    return {keys, b.matrix(kVUp, unsplit(layer.value_dim), unsplit(layer.kv_rank),
                           MatrixKind::kLinear, heads)};
  }
  const Matrix both = b.matrix(kKvUp, heads * (layer.plain_dim + layer.value_dim),
                               unsplit(layer.kv_rank), MatrixKind::kLinear);
  const auto part = [&](Count dim) {
    const TensorSpec each{both.spec.type, dim, layer.kv_rank};
    return Matrix{b.add({"kv up", Role::kMatrix, {each.type, heads.own * dim, each.cols}}), each,
                  both.narrow};
  };
  return {part(layer.plain_dim), part(layer.value_dim)};
}

// The same weights as [rows, cols], unless that would cut their blocks; no count depends on it.
Matrix reshaped(Matrix matrix, Count rows, Count cols) {
  if (cols % info(matrix.spec.type).block_values == 0) matrix.spec = {matrix.spec.type, rows, cols};
  return matrix;
}

}  // namespace

void add_mixer(Builder& b, const SelfAttention& layer, int x, int y) {
  const Count dim = layer.head_dim;
  const Split q_heads = b.divided(layer.q_heads);
  const Split kv_heads = b.groups_for(q_heads, layer.kv_heads);
  const Split q_width = q_heads * dim;
  const Split kv_width = kv_heads * dim;
  const int qkv = project_qkv(b, layer, q_width, kv_width, x);
  const Binding q = b.columns(qkv, 0, q_width.own);
  const Binding k = b.columns(qkv, q_width.own, kv_width.own);
  const Binding v = b.columns(qkv, q_width.own + kv_width.own, kv_width.own);

  const Count new_heads = layer.cache_of ? 0 : kv_heads.own;
  if (layer.value_norm && new_heads > 0) {
    b.call("v norm", RmsNorm{product(b.rows, new_heads), dim, b.dtype, b.config.eps, false},
           {layer.values_from_keys ? k : v, v, v});
  }
  if (layer.qk_norm) b.norm("q, k norm", kQNorm, product(b.rows, q_heads.own), dim, q, q);
  if (layer.qk_norm && new_heads > 0)
    b.norm("q, k norm", kKNorm, product(b.rows, new_heads), dim, k, k);
  turn(b, q_heads.own + new_heads, layer.rotary_dim,
       b.columns(qkv, 0, (q_heads.own + new_heads) * dim), layer.window > 0);
  if (new_heads > 0) {
    const int keys = b.cache(Role::kKeys, kv_heads, dim, layer.window);
    const int values = b.cache(Role::kValues, kv_heads, dim, layer.window);
    store(b, new_heads, dim, dim, {k, v, {keys}, {values}});
  }

  Attention attention = attention_of(b, q_heads.own, kv_heads.own, dim, dim);
  attention.window = layer.window;
  attention.sinks = layer.sinks;
  attention.scale = layer.scale;
  attention.softcap = layer.softcap;
  // Scaling both queries and keys is scaling the scores twice.
  if (const double magnitude = b.config.rotary.magnitude; magnitude != 1) {
    attention.scale = attention.effective_scale() * magnitude * magnitude;
  }
  const auto [keys, values] = b.cache_of(layer.cache_of.value_or(b.layer));
  const int attended = b.activations("attended", b.rows, q_width.own);
  std::vector<Binding> bindings{q, {keys}, {values}, {attended}};
  if (layer.sinks) bindings.push_back({b.vector(kSinks, layer.q_heads)});
  b.call(layer.window > 0 ? "window attention" : "attention", attention, std::move(bindings));
  if (layer.gated)
    b.call("attn gate", SigmoidGate{{{b.rows, q_width.own, b.dtype}}},
           {{qkv}, {attended}, {attended}});
  b.project_back("attn output", {attended}, q_width, kOutput, b.config.hidden, layer.output_bias,
                 y);
}

// The queries of one token, or of a draft, are moved into the latent space and meet the cache as it
// is. For a prompt it takes less arithmetic to expand the keys and values.
void add_mixer(Builder& b, const LatentAttention& layer, int x, int y) {
  const Split heads = b.divided(layer.heads);
  b.groups_for(heads, 1);
  const Count key_dim = layer.plain_dim + layer.rotary_dim;
  const Count cached_dim = layer.kv_rank + layer.rotary_dim;
  const int down = b.activations("latent", b.rows, layer.q_rank + cached_dim);
  const int q = b.activations("q", b.rows, (heads * key_dim).own);
  if (layer.q_rank > 0) {
    b.project(
        "attn", {x}, b.config.hidden,
        {{kQDown, unsplit(layer.q_rank), "q down"}, {kKvDown, unsplit(cached_dim), "kv down"}},
        layer.bias, down);
    b.norm("latent norm", kQDownNorm, b.rows, layer.q_rank, {down}, {down});
    b.project("attn", {down}, layer.q_rank, {{kQUp, heads * key_dim, "q up"}}, false, q);
  } else {
    b.project("attn", {x}, b.config.hidden, {{kQ, heads * key_dim, "q"}}, false, q);
    b.project("attn", {x}, b.config.hidden, {{kKvDown, unsplit(cached_dim), "kv down"}}, layer.bias,
              down);
  }
  b.norm("latent norm", kKvDownNorm, b.rows, layer.kv_rank, {down}, {down});
  turn(b, heads.own + 1, layer.rotary_dim, {q});
  const int cache = b.cache(Role::kKeys, unsplit(1), cached_dim, 0);
  store(b, 1, cached_dim, 0, {{down}, {down}, {cache}, {cache}});

  const auto [k_up, v_up] = up_projections(b, layer, heads);
  const int attended = b.activations("attended", b.rows, (heads * layer.value_dim).own);
  if (b.shape.tokens == 1 || b.shape.all_logits) {
    const int absorbed = b.activations("absorbed", b.rows, (heads * cached_dim).own);
    b.multiply("attn k, v up", b.rows, {q}, reshaped(k_up, layer.kv_rank, layer.plain_dim), {},
               {absorbed}, heads.own);
    Attention attention = attention_of(b, heads.own, 1, cached_dim, layer.kv_rank);
    attention.latent = true;
    b.call("latent attention", attention, {{absorbed}, {cache}, {cache}, {absorbed}});
    b.multiply("attn k, v up", b.rows, {absorbed}, v_up, {}, {attended}, heads.own);
  } else {
    const Count positions = product(b.shape.batch, b.shape.position + b.shape.tokens);
    const int keys = b.activations("expanded keys", positions, (heads * key_dim).own);
    const int values = b.activations("expanded values", positions, (heads * layer.value_dim).own);
    const auto expand = [&](Matrix up, Count dim, int to) {
      up.spec = {up.spec.type, heads.own * dim, layer.kv_rank};
      b.multiply("attn k, v up", positions, {cache}, up, {}, {to});
    };
    expand(k_up, layer.plain_dim, keys);
    expand(v_up, layer.value_dim, values);
    Attention attention = attention_of(b, heads.own, heads.own, key_dim, layer.value_dim);
    if (!is_float(attention.kv)) attention.kv = ElementType::kBf16;
    b.call("latent attention", attention, {{q}, {keys}, {values}, {attended}});
  }
  b.project_back("attn output", {attended}, heads * layer.value_dim, kOutput, b.config.hidden,
                 layer.bias, y);
}

}  // namespace rooftree::blocks
