// What the kinds of attention share.
#pragma once

#include "model/blocks/builder.h"

namespace rooftree::blocks {

inline constexpr Weight kQ{"self_attn.q_proj", "attn_q"};
inline constexpr Weight kK{"self_attn.k_proj", "attn_k"};
inline constexpr Weight kV{"self_attn.v_proj", "attn_v"};
inline constexpr Weight kQkv{"self_attn.qkv_proj", "attn_qkv"};
inline constexpr Weight kQNorm{"self_attn.q_norm", "attn_q_norm"};
inline constexpr Weight kKNorm{"self_attn.k_norm", "attn_k_norm"};
inline constexpr Weight kSinks{"self_attn.sinks", "attn_sinks"};
inline constexpr Weight kOutput{"self_attn.o_proj", "attn_output"};

void turn(Builder& b, Count heads, Count rotary_dim, Binding values, bool windowed = false);
void store(Builder& b, Count heads, Count key_dim, Count value_dim, std::vector<Binding> bindings);
Attention attention_of(const Builder& b, Count q_heads, Count kv_heads, Count key_dim,
                       Count value_dim);
// Multiplies `attended` by a gate that is projected from `x`.
void gate_heads(Builder& b, Split gates, Count width, int x, int attended);
// Scores the cached `keys` for the queries in `q`. Every device has the whole indexer.
void choose_keys(Builder& b, const KeyChoice& choice, Count compress, int q, int keys);

}  // namespace rooftree::blocks
