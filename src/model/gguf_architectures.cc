#include "model/gguf_architectures.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"

namespace rooftree {
namespace {

constexpr auto kExact = DecoderConfig::kExact;
constexpr auto kFlexible = DecoderConfig::kFlexible;
constexpr Count kNever = 1;  // as a period: every layer sees everything

constexpr auto kArchitectures = std::to_array<GgufArchitecture>({
    {"llama", kExact},
    {"qwen2", kExact},
    {"qwen2moe", kExact},
    {"qwen3", kExact},
    {"qwen3moe", kExact},
    {"dflash", kExact},
    {"qwen3vl", kExact},
    {"qwen3vlmoe", kExact},
    {"qwen3next", kFlexible},
    {"qwen35", kExact},
    {"qwen35moe", kExact},
    {"gemma2", kExact, Activation::kGeglu, 2, 4096},
    {"gemma3", kExact, Activation::kGeglu, 6},
    {"gemma3n", kFlexible, Activation::kGeglu, 5},
    {.name = "gemma4",
     .files = kExact,
     .activation = Activation::kGeglu,
     .window_period = 6,
     .blocks = GgufArchitecture::kExpertsAndDense},
    {"deepseek2", kExact},
    {"deepseek32", kFlexible},
    {"deepseek4", kFlexible},
    {"glm4moe", kFlexible},
    {"glm-dsa", kFlexible},
    {"gpt-oss", kExact, Activation::kSwiglu, 2},
    {"phi3", kExact},
    {"gpt2", kExact, Activation::kGelu},
    {"nemotron_h", kExact, Activation::kRelu2},
    {"nemotron_h_moe", kExact, Activation::kRelu2},
    {"minimax-m2", kFlexible},
    {"minimax-m3", kFlexible},
    {"kimi-linear", kFlexible},
    {"kimi-k3", kFlexible},
    {.name = "llama4", .files = kFlexible, .window_period = 4, .window = 8192, .nope_period = 4},
    {"mistral3", kFlexible},
    {"granite", kFlexible},
    {"granitemoe", kFlexible},
    {"granitehybrid", kFlexible},
    {"lfm2", kFlexible},
    {"lfm2moe", kFlexible},
    {.name = "olmo2", .files = kFlexible, .window_period = 4},
    {.name = "smollm3", .files = kFlexible, .nope_period = 4},
    {"step35", kFlexible},
    {"mimo2", kFlexible},
    // Of these, only what their files do not say is known.
    {.name = "afmoe", .window_period = 4},
    {.name = "arctic", .blocks = GgufArchitecture::kExpertsAndDense},
    {.name = "cohere2", .window_period = 4},
    {.name = "cohere2moe", .window_period = 4, .period_starts_full = true},
    {.name = "exaone-moe", .window_period = 4, .window = 128},
    {.name = "gemma", .activation = Activation::kGeglu},
    {.name = "grok",
     .activation = Activation::kGeglu,
     .blocks = GgufArchitecture::kExpertsAndDense},
    {.name = "laguna", .window_period = 4, .period_starts_full = true},
    {.name = "mellum", .window_period = 4},
    {.name = "phimoe", .window_period = kNever},
    {.name = "plamo3", .window_period = 8},
    {.name = "refact", .blocks = GgufArchitecture::kOnlyDense},
    {.name = "smallthinker", .window_period = 4, .period_starts_full = true},
});

// Keys with one of these parts give constants, or repeat what the tensors' shapes show.
constexpr std::string_view kHarmlessParts =
    "rope epsilon scal softcap clamp alibi temperature xielu. activation. vocab_size "
    "feed_forward_length expert_count expert_used_count expert_shared_count expert_group "
    "expert_weights "
    "expert_gating "
    "leading_dense_block_count interleave_moe_layer_step moe_every_n_layers expert_latent_length "
    "moe_latent_size use_parallel_residual group_norm_groups tensor_data_layout pooling_type "
    "decoder_start_token_id token_shift_count deepstack gate_lower_bound attn_res.block_size "
    "length_swa kpool_select_tail indexer.local_blocks hyper_connection.count sinkhorn_iterations "
    "embedding_length_out";

bool is_off(const JsonValue& value) {
  if (value.is_array()) return std::ranges::all_of(value.items(), is_off);
  const std::string text = value.text();
  return text == "0" || text == "0.0" || text == "false" || text == "null";
}

}  // namespace

GgufArchitecture gguf_architecture(std::string_view name) {
  const auto* known = std::ranges::find(kArchitectures, name, &GgufArchitecture::name);
  return known != kArchitectures.end() ? *known : GgufArchitecture();
}

void require_explained_keys(const JsonValue& metadata, const std::string& architecture,
                            const std::set<std::string>& read) {
  const std::vector<std::string> harmless = split(kHarmlessParts, " ");
  for (const std::string& key : metadata.keys()) {
    const auto value = metadata.find(key);
    if (!key.starts_with(architecture + ".") || read.contains(key) || !value || is_off(*value))
      continue;
    const auto is_in_key = [&](const std::string& part) {
      return key.find(part, architecture.size()) != std::string::npos;
    };
    if (std::ranges::none_of(harmless, is_in_key))
      value->refuse(fmt::format(
          "the architecture '{}' is not supported, and the effect of that key is not known",
          architecture));
  }
}

}  // namespace rooftree
