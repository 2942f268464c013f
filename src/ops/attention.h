#pragma once

#include <algorithm>
#include <string>

#include "ops/field.h"
#include "ops/operand.h"

namespace rooftree {

// Those of a step's sequences that have the same lengths, or are known only by their mean lengths.
struct Sequences {
  Count batch = 1;
  Count tokens = 1;  // new, in each
  Count position = 0;
  Count further_pairs = 0;  // of a query and a key under a causal mask, beyond what the means give
};

// out = softmax(scale * q * keys^T) * values. Query head h uses KV head h / (q_heads / kv_heads).
// q is [batch * queries * q_heads, head_dim] and out is [the same, value_dim].
struct Attention {
  static constexpr std::string_view kName = "attention";
  enum OperandIndex { kQ, kKeys, kValues, kOut, kSinks };

  Count tokens = 0;  // keys per sequence, the queries' own included
  Count q_heads = 0;
  Count kv_heads = 0;
  Count head_dim = 0;
  Count value_dim = 0;
  Count queries = 1;
  Count batch = 1;
  bool causal = true;  // aligned bottom-right: the last query sees every key
  Count window = 0;    // positions seen up to the query's own, that included; 0 is no limit
  ElementType kv = ElementType::kF16;
  ElementType dtype = ElementType::kF32;
  double scale = 0;     // 0 is 1 / sqrt(head_dim)
  bool latent = false;  // a position's values are the first value_dim of its key, and read with it
  bool sinks = false;   // each head has a learned score that takes weight and gives no value
  double softcap = 0;   // scores s become softcap * tanh(s / softcap); 0 is no cap
  // These three can be counted, but have no kernels. 0 turns each off.
  Count chunk = 0;  // a query sees only its own chunk of so many positions
  Count top_k = 0;  // a query sees only so many keys, which an indexer chooses
  // Beside its window, a query sees one entry for every so many positions; top_k then limits those.
  Count compress = 0;
  // Sums over a batch whose sequences differ in length. They replace the counts that `tokens` and
  // `queries` give, and have no kernels either.
  std::optional<Count> all_queries = {};
  std::optional<Count> all_keys = {};  // that are read, per KV head
  std::optional<Count> all_pairs = {};

  bool is_sparse() const { return chunk > 0 || top_k > 0 || compress > 0; }
  // The keys that one query sees at the end of `context` positions.
  Count keys_seen(Count context) const;
  // The key positions that query 0..queries-1 may see.
  Range visible(Count query) const {
    const Count own_end = tokens - queries + query + 1;
    return {window > 0 ? std::max<Count>(0, own_end - window) : 0, causal ? own_end : tokens};
  }
  // Query-key pairs that the mask allows, per head and sequence.
  Count pairs() const;
  // The fewest distinct keys that the queries of one sequence can need.
  Count keys_needed() const;
  Count group() const { return q_heads / kv_heads; }
  double effective_scale() const;
  // The same heads and mask for all of `groups`. A prompt's pairs of a query and a key may take a
  // share of the FLOPs that this shape implies.
  Attention over(std::span<const Sequences> groups, double cost_of_prompt_pair = 1) const;
  void seek(Count position) { tokens = position + queries; }

  std::vector<Field> fields();
  void validate() const;
  std::vector<Operand> operands() const;
  Arithmetic arithmetic() const { return {true, dtype, kv, false, Arithmetic::kCache}; }
  Count flops() const;
  std::string flops_formula() const;
  Pieces pieces() const;
  Expected reference(const OperandReader& inputs, Count piece) const;
};

}  // namespace rooftree
