#include "model/blocks/attention_parts.h"

namespace rooftree::blocks {

void turn(Builder& b, Count heads, Count rotary_dim, Binding values, bool windowed) {
  if (rotary_dim == 0) return;
  const Sequences group = b.new_tokens();
  b.call("rope",
         Rope{.tokens = group.tokens,
              .heads = heads,
              .head_dim = rotary_dim,
              .batch = group.batch,
              .offset = group.position,
              .neighbours = b.config.rotary.neighbours,
              .dtype = b.dtype},
         {values, {b.frequencies(rotary_dim, windowed)}, values});
}

void store(Builder& b, Count heads, Count key_dim, Count value_dim, std::vector<Binding> bindings) {
  const Sequences group = b.new_tokens();
  b.call("kv store",
         KvStore{group.tokens, heads, key_dim, value_dim, group.batch, group.position, b.shape.kv,
                 b.dtype},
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

void gate_heads(Builder& b, Split gates, Count width, int x, int attended) {
  constexpr Weight kGate{"self_attn.g_proj", "attn_gate"};
  const int gate = b.activations("attention gate", b.rows, width);
  b.project("attn", {x}, b.config.hidden, {{kGate, gates, "gate"}}, false, gate);
  if (gates.own == width)
    return b.call("attn gate", SigmoidGate{{{b.rows, width, b.dtype}}},
                  {{gate}, {attended}, {attended}});
  const Count values = product(b.rows, width);
  b.call("attn gate",
         Pointwise{values,
                   1,
                   b.dtype,
                   {values, b.dtype},
                   {product(b.rows, gates.own), b.dtype},
                   {0, b.dtype}},
         {{attended}, {gate}, {gate}, {attended}});
}

void choose_keys(Builder& b, const KeyChoice& choice, Count compress, int q, int keys) {
  const int chosen = b.activations("chosen keys", b.rows, std::min(choice.top_k, b.shape.capacity));
  for (const Sequences& group : b.shape.sequences()) {
    b.call("indexer",
           Indexer{group.position + group.tokens, choice.heads, choice.head_dim, group.tokens,
                   group.batch, choice.top_k, compress, b.shape.kv, b.dtype},
           {{q}, {keys}, {chosen}});
  }
}

}  // namespace rooftree::blocks
