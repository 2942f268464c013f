#include "ops/attention.h"

#include <cmath>

#include "base/error.h"
#include "ops/attention_reference.h"
#include "ops/indexer.h"

namespace rooftree {

namespace {

// The sum of keys_seen() over the contexts from 1 to `last`.
Count sparse_pairs_until(const Attention& op, Count last) {
  if (op.chunk > 0)
    return sum(product(last / op.chunk, entries_until(op.chunk, 1, 0)),
               entries_until(last % op.chunk, 1, 0));
  if (op.compress == 0) return entries_until(last, 1, op.top_k);
  return sum(entries_until(last, 1, op.window), entries_until(last, op.compress, op.top_k));
}

}  // namespace

Count Attention::keys_seen(Count context) const {
  if (chunk > 0) return (context - 1) % chunk + 1;
  if (compress == 0) return entries_at(context, 1, std::max(window, top_k));
  return entries_at(context, 1, window) + entries_at(context, compress, top_k);
}

Count Attention::keys_needed() const {
  const Count recent = tokens - visible(0).begin;
  if (compress > 0) return recent + entries_at(tokens, compress, top_k);
  if (chunk > 0) return tokens - (tokens - queries) / chunk * chunk;
  return top_k > 0 ? std::min(recent, top_k) : recent;
}

Count Attention::pairs() const {
  if (!causal && window == 0) return product(queries, tokens);
  if (is_sparse())
    return sparse_pairs_until(*this, tokens) - sparse_pairs_until(*this, tokens - queries);
  // The queries see first, first + 1, ... keys, until the window caps that.
  const Count first = tokens - queries + 1;
  const Count growing = window > 0 ? std::clamp<Count>(window - first, 0, queries) : queries;
  return sum(product(growing, first), product(growing, growing - 1) / 2,
             product(queries - growing, window), causal ? 0 : product(queries, queries - 1) / 2);
}

Attention Attention::over(std::span<const Sequences> groups, double cost_of_prompt_pair) const {
  if (groups.empty()) return *this;
  Attention all = *this;
  all.queries = all.tokens = 1;
  all.batch = 0;
  for (const Sequences& group : groups) {
    Attention part = *this;
    part.queries = group.tokens;
    part.tokens = sum(group.position, group.tokens);
    part.batch = group.batch;
    const Count further = window == 0 && !is_sparse() ? group.further_pairs : 0;
    const double cost = group.tokens > 1 ? cost_of_prompt_pair : 1;
    if (groups.size() == 1 && further == 0 && cost == 1) return part;
    const Count own = sum(product(group.batch, part.pairs()), further);
    all.all_pairs = sum(all.all_pairs.value_or(0),
                        cost == 1 ? own : std::llround(static_cast<double>(own) * cost));
    all.all_queries = sum(all.all_queries.value_or(0), product(group.batch, group.tokens));
    all.all_keys = sum(all.all_keys.value_or(0), product(group.batch, part.keys_needed()));
    all.tokens = std::max(all.tokens, part.tokens);
    all.batch = sum(all.batch, group.batch);
  }
  return all;
}

double Attention::effective_scale() const {
  return scale > 0 ? scale : 1 / std::sqrt(static_cast<double>(head_dim));
}

std::vector<Field> Attention::fields() {
  return {{"tokens", &tokens, Field::kRequired},
          {"q_heads", &q_heads, Field::kRequired},
          {"kv_heads", &kv_heads, Field::kRequired},
          {"head_dim", &head_dim, Field::kRequired},
          {"value_dim", &value_dim, "head_dim"},
          {"queries", &queries},
          {"batch", &batch},
          {"causal", &causal},
          {.key = "window", .value = &window, .minimum = 0},
          {"kv", &kv},
          {"dtype", &dtype},
          {"scale", &scale},
          {"latent", &latent},
          {"sinks", &sinks},
          {"softcap", &softcap},
          {.key = "chunk", .value = &chunk, .minimum = 0},
          {.key = "top_k", .value = &top_k, .minimum = 0},
          {.key = "compress", .value = &compress, .minimum = 0},
          {"all_queries", &all_queries},
          {"all_keys", &all_keys},
          {"all_pairs", &all_pairs}};
}

void Attention::validate() const {
  if (q_heads % kv_heads != 0) {
    reject("q_heads={} is not a multiple of kv_heads={}", q_heads, kv_heads);
  }
  if ((causal || window > 0) && queries > tokens) {
    reject("queries={} exceeds tokens={}, which includes them", queries, tokens);
  }
  if (!causal && is_sparse()) reject("chunk=, top_k= and compress= need causal=1");
  if (chunk > 0 && (window > 0 || top_k > 0 || compress > 0))
    reject("chunk={} cannot go with window=, top_k= or compress=", chunk);
  if (compress > 0 && window == 0) reject("compress={} needs a window=", compress);
  if (top_k > 0 && window > 0 && compress == 0)
    reject("top_k={} goes with a window= only under compress=", top_k);
  if ((all_queries || all_keys || all_pairs) && !(all_queries > 0 && all_keys > 0 && all_pairs > 0))
    reject("all_queries=, all_keys= and all_pairs= go together, and must be at least 1");
  if (latent && value_dim > head_dim)
    reject("latent=1 needs value_dim={} within head_dim={}", value_dim, head_dim);
}

std::vector<Operand> Attention::operands() const {
  const Count rows = product(all_queries.value_or(product(batch, queries)), q_heads);
  const Count slabs = product(batch, kv_heads);
  const Count stored = product(slabs, tokens);
  const Count needed = product(kv_heads, all_keys.value_or(product(batch, keys_needed())));
  std::vector<Operand> list{
      Operand::input("q", {dtype, rows, head_dim}),
      Operand::partial("keys", Role::kKeys, Access::kRead, {kv, stored, head_dim}, needed, slabs),
      Operand::partial("values", Role::kValues, Access::kRead, {kv, stored, value_dim},
                       latent ? 0 : needed, slabs),
      Operand::output("out", {dtype, rows, value_dim})};
  if (sinks)
    list.push_back(Operand::whole("sinks", Role::kBias, Access::kRead, {dtype, 1, q_heads}));
  return list;
}

Count Attention::flops() const {
  return product(2, all_pairs.value_or(product(batch, pairs())), q_heads, sum(head_dim, value_dim));
}

std::string Attention::flops_formula() const {
  return fmt::format("2 x pairs {} x q_heads {} x (head_dim {} + value_dim {})",
                     all_pairs.value_or(product(batch, pairs())), q_heads, head_dim, value_dim);
}

Pieces Attention::pieces() const {
  return {product(batch, queries, q_heads),
          product(visible(queries - 1).size(), head_dim + value_dim)};
}

Expected Attention::reference(const OperandReader& inputs, Count piece) const {
  const Range seen = visible(piece / q_heads % queries);
  const Count slab = piece / q_heads / queries * kv_heads + piece % q_heads / group();
  const Count first_row = slab * tokens + seen.begin;
  AttentionReference head(inputs.row(kQ, piece), effective_scale(), softcap);
  for (Count key = 0; key < seen.size(); ++key) head.add_key(inputs.row(kKeys, first_row + key));
  std::optional<double> sink;
  if (sinks) sink = inputs.row(kSinks, 0)[piece % q_heads];
  Expected expected{.operand = kOut, .row = piece};
  head.expect(
      sink, [&](Count key) { return inputs.row(kValues, first_row + key); }, value_dim, dtype,
      expected);
  return expected;
}

}  // namespace rooftree
