// Attention whose cache holds one vector for all the heads.
#include "model/blocks/attention_parts.h"

namespace rooftree::blocks {
namespace {

constexpr Weight kQDown{"self_attn.q_a_proj", "attn_q_a"};
constexpr Weight kQDownNorm{"self_attn.q_a_layernorm", "attn_q_a_norm"};
constexpr Weight kQUp{"self_attn.q_b_proj", "attn_q_b"};
constexpr Weight kKvDown{"self_attn.kv_a_proj_with_mqa", "attn_kv_a_mqa"};
constexpr Weight kKvDownNorm{"self_attn.kv_a_layernorm", "attn_kv_a_norm"};
constexpr Weight kKvUp{"self_attn.kv_b_proj", "attn_kv_b"};
constexpr Weight kKUp{"self_attn.embed_q", "attn_k_b"};
constexpr Weight kVUp{"self_attn.unembed_out", "attn_v_b"};

constexpr Weight kIndexQ{"self_attn.indexer.wq_b", "indexer.attn_q_b"};
constexpr Weight kIndexK{"self_attn.indexer.wk", "indexer.attn_k"};
constexpr Weight kIndexKNorm{"self_attn.indexer.k_norm", "indexer.k_norm"};
constexpr Weight kIndexShares{"self_attn.indexer.weights_proj", "indexer.proj"};

constexpr Weight kKv{"self_attn.kv_proj", "attn_kv"};
constexpr Weight kOutputDown{"self_attn.o_a_proj", "attn_output_a"};
constexpr Weight kOutputUp{"self_attn.o_b_proj", "attn_output_b"};
struct Compressor {
  std::string_view label;
  Weight values, gate, positions, norm;
};
constexpr Compressor kCompressor{"compressor",
                                 {"self_attn.compressor.kv_proj", "attn_compressor_kv"},
                                 {"self_attn.compressor.gate_proj", "attn_compressor_gate"},
                                 {"self_attn.compressor.position_bias", "attn_compressor_ape"},
                                 {"self_attn.compressor.kv_norm", "attn_compressor_norm"}};
constexpr Compressor kIndexCompressor{
    "indexer",
    {"self_attn.indexer.compressor.kv_proj", "indexer_compressor_kv"},
    {"self_attn.indexer.compressor.gate_proj", "indexer_compressor_gate"},
    {"self_attn.indexer.compressor.position_bias", "indexer_compressor_ape"},
    {"self_attn.indexer.compressor.kv_norm", "indexer_compressor_norm"}};

// What makes each head's keys and values from the latent: [heads][dim, kv_rank] for both.
std::pair<Matrix, Matrix> up_projections(Builder& b, const LatentAttention& layer, Split heads) {
  if (b.table.has(kKUp, b.layer, b.has_gguf_layout)) {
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
                  both.narrow, both.x_type};
  };
  return {part(layer.plain_dim), part(layer.value_dim)};
}

// The same weights as [rows, cols], unless that would cut their blocks; no count depends on it.
Matrix reshaped(Matrix matrix, Count rows, Count cols) {
  if (cols % info(matrix.spec.type).block_values == 0) matrix.spec = {matrix.spec.type, rows, cols};
  return matrix;
}

// Returns the indexer's queries, from the attention's `q_latent` of `q_rank` values.
int index_queries(Builder& b, const KeyChoice& choice, int x, int q_latent, Count q_rank) {
  const Count width = product(choice.heads, choice.head_dim);
  const int q = b.activations("index queries", b.rows, width);
  b.project("indexer", {q_latent}, q_rank, {{kIndexQ, unsplit(width), "q"}}, false, q);
  b.project("indexer", {x}, b.config.hidden,
            {{kIndexShares, unsplit(choice.heads), "weights", MatrixKind::kRouter}}, false,
            b.activations("index shares", b.rows, choice.heads));
  return q;
}

void add_indexer(Builder& b, const LatentAttention& layer, int x, int q_latent) {
  const Count dim = layer.choice.head_dim;
  if (layer.choice.heads == 0) {
    for (const Weight& weight : {kIndexQ, kIndexK, kIndexKNorm, kIndexShares})
      b.table.pass_over(weight, b.layer);
    return;
  }
  const int key = b.activations("index key", b.rows, dim);
  b.project("indexer", {x}, b.config.hidden, {{kIndexK, unsplit(dim), "k"}}, false, key);
  b.call("layer norm", LayerNorm{b.rows, dim, b.dtype},
         {{key}, {b.vector(kIndexKNorm, dim)}, {b.vector(kIndexKNorm, dim, true)}, {key}});
  const int keys = b.side_cache(dim, 1);
  store(b, 1, dim, 0, {{key}, {key}, {keys}, {keys}});
  choose_keys(b, layer.choice, 1, index_queries(b, layer.choice, x, q_latent, layer.q_rank), keys);
}

// Returns the cache. Pooling the positions, once in every `compress`, is not counted.
int compress(Builder& b, const Compressor& names, const CompressedAttention& layer, Count dim,
             int x) {
  // Where an indexer chooses among the entries, each also covers the positions of the one before.
  const Split width = unsplit(layer.choice.top_k > 0 ? 2 * dim : dim);
  b.project(names.label, {x}, b.config.hidden,
            {{names.values, width, "kv", MatrixKind::kMixing},
             {names.gate, width, "gate", MatrixKind::kMixing}},
            false, b.activations("compressor", b.rows, 2 * width.own));
  b.matrix(names.positions, unsplit(layer.compress), width, MatrixKind::kMixing);
  b.vector(names.norm, dim);
  return b.side_cache(dim, layer.compress);
}

}  // namespace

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
  if (layer.is_turned) turn(b, heads.own + 1, layer.rotary_dim, {q});
  if (layer.choice.top_k > 0) add_indexer(b, layer, x, down);
  const char* label = layer.choice.top_k > 0 ? "sparse attention" : "latent attention";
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
    attention.top_k = layer.choice.top_k;
    const double expanded_cost = static_cast<double>(key_dim + layer.value_dim) /
                                 static_cast<double>(cached_dim + layer.kv_rank);
    b.call(label, attention.over(b.shape.ragged, expanded_cost),
           {{absorbed}, {cache}, {cache}, {absorbed}});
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
    attention.top_k = layer.choice.top_k;
    b.call(label, attention, {{q}, {keys}, {values}, {attended}});
  }
  if (layer.gated)
    gate_heads(b, heads * layer.value_dim, (heads * layer.value_dim).own, x, attended);
  b.project_back("attn output", {attended}, heads * layer.value_dim, kOutput, b.config.hidden,
                 layer.bias, y);
}

void add_mixer(Builder& b, const CompressedAttention& layer, int x, int y) {
  const Split groups = b.divided(layer.output_groups);
  const Split heads = groups * (layer.heads / layer.output_groups);
  const Count dim = layer.head_dim;
  const int down = b.activations("latent", b.rows, layer.q_rank + dim);
  const int q = b.activations("q", b.rows, (heads * dim).own);
  b.project("attn", {x}, b.config.hidden,
            {{kQDown, unsplit(layer.q_rank), "q down"}, {kKv, unsplit(dim), "kv"}}, false, down);
  b.norm("latent norm", kQDownNorm, b.rows, layer.q_rank, {down}, {down});
  b.norm("latent norm", kKvDownNorm, b.rows, dim, {down}, {down});
  b.project("attn", {down}, layer.q_rank, {{kQUp, heads * dim, "q up"}}, false, q);
  turn(b, heads.own + 1, layer.rotary_dim, {q});
  int cache = b.cache(Role::kKeys, unsplit(1), dim, layer.window);
  store(b, 1, dim, 0, {{down}, {down}, {cache}, {cache}});
  if (layer.compress > 0) cache = compress(b, kCompressor, layer, dim, x);
  if (layer.choice.top_k > 0) {
    const int keys = compress(b, kIndexCompressor, layer, layer.choice.head_dim, x);
    choose_keys(b, layer.choice, layer.compress,
                index_queries(b, layer.choice, x, down, layer.q_rank), keys);
  }

  Attention attention = attention_of(b, heads.own, 1, dim, dim);
  attention.latent = attention.sinks = true;
  attention.window = layer.window;
  attention.compress = layer.compress;
  attention.top_k = layer.choice.top_k;
  b.call(layer.compress > 0 ? "compressed attention" : "window attention",
         attention.over(b.shape.ragged),
         {{q}, {cache}, {cache}, {q}, {b.vector(kSinks, layer.heads)}});
  const int grouped = b.activations("attended", b.rows, (groups * layer.output_rank).own);
  const Matrix by_group =
      b.matrix(kOutputDown, unsplit(layer.output_rank), unsplit((heads * dim).whole / groups.whole),
               MatrixKind::kLinear, groups);
  b.multiply("attn output down", b.rows, {q}, by_group, {}, {grouped}, groups.own);
  b.project_back("attn output", {grouped}, groups * layer.output_rank, kOutputUp, b.config.hidden,
                 false, y);
}

}  // namespace rooftree::blocks
