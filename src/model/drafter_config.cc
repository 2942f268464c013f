#include "model/drafter_config.h"

#include <algorithm>

#include "base/text.h"

namespace rooftree {
namespace {

constexpr Count kUsualBlock = 16;
constexpr Count kLongestBlock = 256;
constexpr const char* kOtherDrafter =
    "that is another kind of drafter; only DFlash, and DSpark with its plain Markov head, are "
    "supported";

std::vector<Count> layers_in(const JsonValue& list, Count offset) {
  std::vector<Count> layers;
  for (const JsonValue& item : list.items())
    layers.push_back(size_of(item, kMostLayers, 0) + offset);
  if (layers.empty() || std::ssize(layers) > kMostLayers)
    list.refuse("expected some of the target's layers");
  return layers;
}

Count block_of(const std::optional<JsonValue>& size, bool drafts_from_seed) {
  return size ? size_of(*size, kLongestBlock, drafts_from_seed ? 1 : 2) : kUsualBlock;
}

}  // namespace

void read_gguf_drafter(const GgufFile& in, DecoderConfig& config) {
  const JsonValue& metadata = in.metadata;
  const auto rows_or_zero = [&](const std::string& tensor) {
    return in.files.find(tensor) != nullptr ? in.rows_of(tensor) : 0;
  };
  for (const char* tensor : {"selector_hidden.weight", "joint_proj.weight"}) {
    if (in.files.find(tensor) != nullptr) reject("tensor '{}': {}", tensor, kOtherDrafter);
  }
  BlockDrafting& drafting = config.drafting.emplace();
  drafting.target_layers = layers_in(metadata.at(in.key("target_layers")), 0);
  if (in.files.find("markov_w1.weight") != nullptr) {
    drafting.markov_rank = in.spec_of("markov_w1.weight").cols;
    drafting.drafts_from_seed = metadata.boolean_or(in.key("sample_from_anchor"), true);
    drafting.has_confidence = in.files.find("conf_proj.weight") != nullptr;
  }
  drafting.block = block_of(metadata.find(in.key("block_size")), drafting.drafts_from_seed);
  drafting.is_causal = metadata.boolean_or(in.key("attention.causal"), false);
  drafting.draft_vocabulary = rows_or_zero("output.weight");
  drafting.embedding_scale = metadata.positive_or(in.key("embedding_scale"), 1);
  config.vocabulary = std::max({rows_or_zero("token_embd.weight"), rows_or_zero("markov_w1.weight"),
                                size_or(metadata, in.key("vocab_size"), 0)});

  const std::string activation = metadata.string_or(in.key("hidden_activation"), "silu");
  if (activation.starts_with("gelu")) config.style.activation = Activation::kGeglu;
  config.style.output_norms = in.files.find("blk.0.post_ffw_norm.weight") != nullptr;
  config.style.layer_scalars = in.files.find("blk.0.layer_output_scale.weight") != nullptr;
  for (Layer& layer : config.layers) {
    auto* heads = std::get_if<SelfAttention>(&layer.mixer);
    if (heads == nullptr) continue;
    heads->scale = metadata.positive_or(in.key("attention.scale"), 0);
    heads->value_norm = heads->values_from_keys = in.files.find("blk.0.attn_v.weight") == nullptr;
  }
  only_to_run(config, [&] {
    drafting.mask_token = size_of(metadata.at("tokenizer.ggml.mask_token_id"), kMostWidth, 0);
    if (activation != "silu" && !activation.starts_with("gelu"))
      metadata.at(in.key("hidden_activation")).refuse("only silu and gelu run");
    if (const auto scale = metadata.find(in.key("attention.value_scale"));
        scale && scale->number() != 0 && scale->number() != 1)
      scale->refuse("scaled values do not run");
  });
}

void read_hugging_face_drafter(const JsonValue& json, DecoderConfig& config) {
  const auto find = [&](const std::string& key) {
    for (const char* section : {"dspark_config", "dflash_config"}) {
      if (const auto own = json.find(section); own && own->find(key)) return own->find(key);
    }
    return json.find(key);
  };
  const auto is_on = [&](const std::string& key, bool fallback) {
    return find(key) ? find(key)->boolean() : fallback;
  };
  // The first key counts a layer by its output, and the second by its input.
  const auto outputs = find("target_layer_ids");
  const auto inputs = find("aux_hidden_state_layer_ids");
  if (const auto names = json.find("architectures")) {
    for (const JsonValue& name : names->items()) {
      if (lower_case(name.string()).find("eagle") != std::string::npos) name.refuse(kOtherDrafter);
    }
  }
  if (!outputs && !(inputs && find("block_size"))) return;
  for (const char* key : {"selector_rank", "conv_kernel_size", "lilicorr_hidden_size"}) {
    if (find(key) && find(key)->count() > 0) find(key)->refuse(kOtherDrafter);
  }
  if (const auto head = find("markov_head_type"); head && lower_case(head->string()) != "vanilla")
    head->refuse(kOtherDrafter);
  BlockDrafting& drafting = config.drafting.emplace();
  drafting.target_layers = outputs ? layers_in(*outputs, 1) : layers_in(*inputs, 0);
  drafting.target_depth = size_or(json, "target_num_hidden_layers",
                                  size_or(json, "num_target_layers", 0, kMostLayers), kMostLayers);
  // Some configs give the number of layers that are read under that key.
  if (drafting.target_depth == std::ssize(drafting.target_layers)) drafting.target_depth = 0;
  if (const auto rank = find("markov_rank")) drafting.markov_rank = size_of(*rank, kMostWidth, 0);
  drafting.drafts_from_seed = drafting.markov_rank > 0 && is_on("sample_from_anchor", !inputs);
  drafting.has_confidence = drafting.markov_rank > 0 && is_on("enable_confidence_head", true);
  drafting.block = block_of(find("block_size"), drafting.drafts_from_seed);
  drafting.is_causal = is_on("is_causal", is_on("causal", false));
  drafting.draft_vocabulary = size_or(json, "draft_vocab_size", 0);

  // Unlike a model's, these windows hold without use_sliding_window.
  std::vector<bool> sliding(config.layers.size());
  if (const auto types = json.find("layer_types")) {
    std::size_t layer = 0;
    for (const JsonValue& type : per_layer(*types, std::ssize(sliding)))
      sliding[layer++] = type.string() == "sliding_attention";
  }
  if (std::ranges::count(sliding, true) == 0)
    sliding.assign(sliding.size(), is_on("use_swa", false));
  const auto window = find("swa_window_size") ? find("swa_window_size") : find("sliding_window");
  for (std::size_t layer = 0; layer < sliding.size(); ++layer) {
    auto* heads = std::get_if<SelfAttention>(&config.layers[layer].mixer);
    if (heads != nullptr && window && sliding[layer]) heads->window = window->count(1);
  }
}

}  // namespace rooftree
