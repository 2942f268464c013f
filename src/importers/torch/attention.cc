#include <algorithm>
#include <map>

#include "base/error.h"
#include "importers/torch/call.h"

namespace rooftree::torch {
namespace {

constexpr std::size_t kNone = 1000;

// q, k and v as [batch, heads, tokens, size]. The variants differ in where their flags are.
template <std::size_t kCausal, std::size_t kMask>
Mapped scaled_dot_product(const Call& call) {
  const Argument& q = call.tensor(0);
  const Argument& k = call.tensor(1);
  const Count heads = q.dims.size() > 2 ? q.dim(-3) : 1;
  Attention op{.tokens = k.dim(-2),
               .q_heads = heads,
               .kv_heads = k.dims.size() > 2 ? k.dim(-3) : 1,
               .head_dim = q.dim(-1),
               .value_dim = call.tensor(2).dim(-1),
               .queries = q.dim(-2),
               .batch = q.elements() / product(heads, q.dim(-2), q.dim(-1)),
               .causal = call.is_true(kCausal) || q.dim(-2) == 1,
               .kv = *k.type,
               .dtype = *q.type};
  if (k.strides.size() > 2 && k.strides[k.strides.size() - 3] == 0) op.kv_heads = 1;
  // PyTorch aligns its causal mask top-left, so later keys are never seen.
  if (call.is_true(kCausal)) op.tokens = std::min(op.tokens, op.queries);
  const bool flag_recorded =
      kCausal < call.arguments.size() && !call.arguments[kCausal].value.empty();
  return {op, call.has_tensor(kMask) || (!flag_recorded && op.queries > 1) ? Doubt::kMask
                                                                           : Doubt::kNone};
}

// q as [all tokens, heads, size] and a paged cache. The offsets of the sequences are tensors, so
// only their number and their longest lengths are recorded.
Mapped batch_prefill(const Call& call) {
  constexpr std::size_t kOffsets = 3;
  constexpr std::size_t kMostQueries = 6;
  constexpr std::size_t kMostKeys = 7;
  constexpr std::size_t kCausal = 12;
  constexpr std::size_t kKeysToTheLeft = 13;
  const Argument& q = call.tensor(0);
  const Argument& k = call.tensor(1);
  const Count batch = call.tensor(kOffsets).dim(0) - 1;
  const Count most_queries = call.integer(kMostQueries);
  const Count most_keys = call.integer(kMostKeys);
  if (batch < 1 || most_queries < 1 || most_keys < most_queries) reject("the lengths do not agree");
  const Count queries = std::max<Count>(1, q.dim(0) / batch);
  const bool is_exact =
      product(batch, most_queries) == q.dim(0) && (batch == 1 || most_keys == most_queries);
  const bool causal = call.is_true(kCausal);
  return {Attention{.tokens = most_keys - most_queries + queries,
                    .q_heads = q.dim(1),
                    .kv_heads = k.dim(-2),
                    .head_dim = q.dim(-1),
                    .value_dim = call.tensor(2).dim(-1),
                    .queries = queries,
                    .batch = batch,
                    .causal = causal,
                    .window = causal ? std::max<Count>(0, sum(call.integer(kKeysToTheLeft), 1)) : 0,
                    .kv = *k.type,
                    .dtype = *q.type},
          is_exact ? Doubt::kNone : Doubt::kLengths};
}

// vLLM's: q, k, v and the result, as [all tokens, heads, size]. A q in fp8 meets an fp8 cache.
Mapped unified_attention(const Call& call) {
  const Argument& q = call.tensor(0);
  const Argument& k = call.tensor(1);
  if (q.dims.size() != 3 || k.dims.size() != 3 || q.dim(2) != k.dim(2))
    reject("the heads are not recorded");
  return {Attention{.tokens = 1,
                    .q_heads = q.dim(1),
                    .kv_heads = k.dim(1),
                    .head_dim = q.dim(2),
                    .value_dim = call.tensor(2).dim(-1),
                    .kv = *q.type,
                    .dtype = *k.type},
          Doubt::kStepLengths};
}

// New keys and values, then their caches.
Mapped store_cache(const Call& call) {
  const Argument& keys = call.tensor(0);
  return {KvStore{.tokens = keys.dim(0),
                  .kv_heads = keys.dims.size() > 2 ? keys.dim(1) : 1,
                  .head_dim = keys.dim(-1),
                  .value_dim = call.tensor(1).dim(-1),
                  .kv = *call.tensor(2).type,
                  .dtype = *keys.type}};
}

}  // namespace

Mapper attention_mapper(std::string_view name) {
  static const std::map<std::string_view, Mapper> kMappers{
      {"_scaled_dot_product_flash_attention", scaled_dot_product<4, kNone>},
      {"_scaled_dot_product_flash_attention_for_cpu", scaled_dot_product<4, 5>},
      {"_scaled_dot_product_efficient_attention", scaled_dot_product<6, 3>},
      {"_scaled_dot_product_cudnn_attention", scaled_dot_product<6, 3>},
      {"_scaled_dot_product_attention_math", scaled_dot_product<5, 3>},
      {"mha_batch_prefill", batch_prefill},
      {"unified_attention", unified_attention},
      {"unified_attention_with_output", unified_attention},
      {"store_cache", store_cache},
      {"reshape_and_cache", store_cache},
      {"reshape_and_cache_flash", store_cache}};
  return kMappers.contains(name) ? kMappers.at(name) : nullptr;
}

}  // namespace rooftree::torch
