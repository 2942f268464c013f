// A GGUF file says what each layer is by the tensors that it holds, so one reader serves every
// architecture.
#include <fmt/ranges.h>

#include <array>
#include <cmath>

#include "model/config_keys.h"
#include "model/rotary_gguf.h"

namespace rooftree {
namespace {

struct Architecture {
  std::string_view name;
  Activation activation = Activation::kSwiglu;
  Count window_period = 0;  // each such layer sees everything; 0 if none does
  Count window = 0;         // where the file states none
};

constexpr auto kArchitectures = std::to_array<Architecture>({
    {"llama"},
    {"qwen2"},
    {"qwen2moe"},
    {"qwen3"},
    {"qwen3moe"},
    {"qwen3vl"},
    {"qwen3vlmoe"},
    {"qwen35"},
    {"qwen35moe"},
    {"gemma2", Activation::kGeglu, 2, 4096},
    {"gemma3", Activation::kGeglu, 6},
    {"gemma4", Activation::kGeglu, 6},
    {"deepseek2"},
    {"gpt-oss", Activation::kSwiglu, 2},
    {"phi3"},
    {"gpt2", Activation::kGelu},
    {"nemotron_h", Activation::kRelu2},
    {"nemotron_h_moe", Activation::kRelu2},
});

Architecture architecture_of(const JsonValue& name) {
  std::vector<std::string_view> known;
  for (const Architecture& architecture : kArchitectures) {
    if (architecture.name == name.string()) return architecture;
    known.push_back(architecture.name);
  }
  name.refuse(fmt::format("the supported architectures are {}", fmt::join(known, ", ")));
}

class Reader {
 public:
  Reader(const JsonValue& metadata, const TensorFiles& files)
      : metadata_(metadata),
        files_(files),
        architecture_(architecture_of(metadata.at("general.architecture"))),
        name_(architecture_.name),
        blocks_(size_at(metadata, key("block_count"), kMostLayers)) {}

  DecoderConfig read() && {
    config_.architecture = name_;
    config_.style = {.activation = architecture_.activation,
                     .layer_norm = name_ == "gpt2",
                     .output_norms = name_.starts_with("gemma"),
                     .scaled_embeddings = name_.starts_with("gemma"),
                     .layer_scalars = name_ == "gemma4"};
    config_.hidden = size_at(metadata_, key("embedding_length"));
    config_.vocabulary = rows_of("token_embd.weight");
    config_.trained_context = metadata_.count_or(key("context_length"), 0);
    config_.eps = metadata_.positive_or(key("attention.layer_norm_rms_epsilon"), 1e-5);
    config_.tied_embeddings = files_.find("output.weight") == nullptr;
    config_.logit_cap =
        metadata_.positive_or(key("final_logit_softcapping"), name_ == "gemma2" ? 30 : 0);
    if (name_ == "gpt2") config_.learned_positions = rows_of("position_embd.weight");
    config_.layer_input =
        size_or(metadata_, key("embedding_length_per_layer_input"), 0, kMostWidth / kMostLayers);
    if (config_.layer_input > 0)
      config_.layer_input_vocabulary = rows_of("per_layer_token_embd.weight");

    const Count extra = metadata_.count_or(key("nextn_predict_layers"), 0);
    require_within(key("nextn_predict_layers"), extra, key("block_count") + " - 1", blocks_ - 1);
    if (extra > 0) config_.left_out.emplace_back(kPredictionLayers);
    for (layer_ = 0; layer_ < blocks_ - extra; ++layer_) config_.layers.push_back(layer());
    const std::string shared = key("attention.shared_kv_layers");
    share_caches(config_, shared, size_or(metadata_, shared, 0, kMostLayers));
    only_to_run(config_, [&] { read_what_running_needs(); });
    return std::move(config_);
  }

 private:
  std::string key(std::string_view name) const { return fmt::format("{}.{}", name_, name); }
  std::string in_layer(std::string_view tensor) const {
    return fmt::format("blk.{}.{}", layer_, tensor);
  }
  bool has(std::string_view tensor) const { return files_.find(in_layer(tensor)) != nullptr; }

  Count rows_of(const std::string& tensor) const {
    const TensorEntry* entry = files_.find(tensor);
    if (entry == nullptr) reject("tensor '{}' is missing", tensor);
    const Count rows = entry->spec().rows;
    if (rows < 1 || rows > kMostWidth)
      reject("tensor '{}' has {} rows; expected 1 to {}", tensor, rows, kMostWidth);
    return rows;
  }

  // One value for all layers, or a list of each one's.
  JsonValue own(std::string_view name) const {
    JsonValue value = metadata_.at(key(name));
    return value.is_array() ? per_layer(value, blocks_)[layer_] : value;
  }
  Count size(std::string_view name, Count limit = kMostHeads) const {
    return size_of(own(name), limit);
  }
  Count size_if_stated(std::string_view name, Count fallback, Count limit = kMostHeads) const {
    return metadata_.find(key(name)) ? size_of(own(name), limit, 0) : fallback;
  }

  Count window() const {
    const Count window = metadata_.count_or(key("attention.sliding_window"), architecture_.window);
    const auto pattern = metadata_.find(key("attention.sliding_window_pattern"));
    if (pattern && pattern->is_array()) {
      const std::string slides = own("attention.sliding_window_pattern").text();
      return slides == "false" || slides == "0" ? 0 : window;
    }
    const Count period = pattern ? pattern->count() : architecture_.window_period;
    return period > 0 && (layer_ + 1) % period == 0 ? 0 : window;
  }

  SelfAttention attention() const {
    SelfAttention heads{.q_heads = size("attention.head_count"), .window = window()};
    heads.kv_heads = size_if_stated("attention.head_count_kv", heads.q_heads);
    require_multiple(key("attention.head_count"), heads.q_heads, key("attention.head_count_kv"),
                     heads.kv_heads);
    const std::string ending =
        heads.window > 0 && metadata_.find(key("attention.key_length_swa")) ? "_swa" : "";
    const std::string length = "attention.key_length" + ending;
    if (!metadata_.find(key(length)))
      require_multiple(key("embedding_length"), config_.hidden, key("attention.head_count"),
                       heads.q_heads);
    heads.head_dim = metadata_.find(key(length)) ? size(length) : config_.hidden / heads.q_heads;
    if (size_if_stated("attention.value_length" + ending, heads.head_dim) != heads.head_dim) {
      own("attention.value_length" + ending)
          .refuse(fmt::format("only the head size, {}, is supported", heads.head_dim));
    }
    if (name_ != "gpt2" && !name_.starts_with("nemotron")) {
      heads.rotary_dim =
          size_if_stated("rope.dimension_count" + ending, heads.head_dim, heads.head_dim);
      require_pairs(key("rope.dimension_count" + ending), heads.rotary_dim);
    }
    heads.qkv_bias = has("attn_q.bias") || has("attn_qkv.bias");
    heads.output_bias = has("attn_output.bias");
    heads.qk_norm = has("attn_q_norm.weight");
    heads.sinks = has("attn_sinks.weight");
    heads.gated = name_.starts_with("qwen35");
    heads.value_norm = name_ == "gemma4";
    heads.values_from_keys = name_ == "gemma4" && !has("attn_v.weight") && !has("attn_qkv.weight");
    if (name_ == "gemma2") heads.softcap = metadata_.positive_or(key("attn_logit_softcapping"), 50);
    // The file does not state the scale. The 27B models are known by their layers.
    if ((name_ == "gemma2" && blocks_ == 46) || (name_ == "gemma3" && blocks_ == 62))
      heads.scale =
          std::sqrt(static_cast<double>(heads.q_heads) / static_cast<double>(config_.hidden));
    if (name_ == "gemma4") heads.scale = 1;
    return heads;
  }

  LatentAttention latent_attention() const {
    const std::string ending = metadata_.find(key("attention.key_length_mla")) ? "_mla" : "";
    const Count key_dim = size("attention.key_length" + ending);
    const Count rotary_dim = size("rope.dimension_count", key_dim - 1);
    require_pairs(key("rope.dimension_count"), rotary_dim);
    return {.heads = size("attention.head_count"),
            .q_rank = has("attn_q_a.weight") ? size("attention.q_lora_rank") : 0,
            .kv_rank = size("attention.kv_lora_rank"),
            .plain_dim = key_dim - rotary_dim,
            .rotary_dim = rotary_dim,
            .value_dim = size("attention.value_length" + ending)};
  }

  decltype(Layer::mixer) mixer() const {
    if (name_ == "deepseek2") return latent_attention();
    if (has("ssm_conv1d.weight")) {
      const Count heads = size("ssm.time_step_rank");
      const Count inner = size("ssm.inner_size", kMostWidth);
      const Count groups = size("ssm.group_count");
      require_multiple(key("ssm.inner_size"), inner, key("ssm.time_step_rank"), heads);
      require_multiple(key("ssm.time_step_rank"), heads, key("ssm.group_count"), groups);
      if (name_.starts_with("qwen35"))
        return DeltaNet{groups, heads, size("ssm.state_size"), inner / heads,
                        size("ssm.conv_kernel")};
      return Mamba{heads,  inner / heads,           size("ssm.state_size"),
                   groups, size("ssm.conv_kernel"), has("ssm_conv1d.bias")};
    }
    if (size_if_stated("attention.head_count_kv", 1) == 0) return {};
    return attention();
  }

  Experts experts() const {
    const bool gate_and_up = has("ffn_gate_up_exps.weight");
    Experts experts{.count = rows_of(in_layer("ffn_gate_inp.weight")),
                    .top_k = size("expert_used_count")};
    require_within(key("expert_used_count"), experts.top_k, key("expert_count"), experts.count);
    const TensorEntry* up =
        files_.find(in_layer(gate_and_up ? "ffn_gate_up_exps.weight" : "ffn_up_exps.weight"));
    if (up == nullptr || up->shape.size() != 3)
      reject("tensor '{}' is missing, or is not a matrix per expert",
             in_layer("ffn_up_exps.weight"));
    experts.width = up->shape[1] / (gate_and_up ? 2 : 1);
    if (has("ffn_up_shexp.weight")) experts.shared_width = rows_of(in_layer("ffn_up_shexp.weight"));
    if (has("ffn_latent_down.weight")) experts.latent = rows_of(in_layer("ffn_latent_down.weight"));
    experts.shared_gate = has("ffn_gate_inp_shexp.weight");
    experts.score_bias = has("exp_probs_b.bias");
    experts.bias = has("ffn_gate_inp.bias");
    return experts;
  }

  Layer layer() {
    Layer layer{mixer()};
    if (has("ffn_gate_inp.weight")) layer.experts = experts();
    if (!layer.experts || name_ == "gemma4")
      layer.ffn = size_of(own("feed_forward_length"), kMostWidth, 0);
    config_.ffn_bias = config_.ffn_bias || has("ffn_up.bias");
    return layer;
  }

  void read_what_running_needs() {
    if (name_ != "llama" && name_ != "qwen2" && name_ != "qwen3" && name_ != "qwen3moe" &&
        !name_.starts_with("gemma")) {
      metadata_.at("general.architecture")
          .refuse(
              "the architectures that run are llama (Mistral and Mixtral too), qwen2, qwen3, "
              "qwen3moe, gemma2, gemma3 and gemma4");
    }
    metadata_.at(key("attention.layer_norm_rms_epsilon"));
    Count head_dim = 0;  // of the layers that see everything, if there are any
    for (const Layer& layer : config_.layers) {
      const auto* heads = std::get_if<SelfAttention>(&layer.mixer);
      if (heads == nullptr) reject("layers without attention do not run");
      if (layer.experts &&
          (layer.experts->shared_width > 0 || layer.experts->score_bias || layer.experts->bias))
        reject("experts that are shared or have biases do not run");
      if (heads->rotary_dim != heads->head_dim)
        reject("'{}' is {}; only whole heads are turned", key("rope.dimension_count"),
               heads->rotary_dim);
      if (head_dim == 0 || heads->window == 0) head_dim = heads->head_dim;
    }
    if (files_.has_data()) config_.rotary = rotary_from_gguf(metadata_, key(""), files_, head_dim);
    if (name_ == "gemma3" || name_ == "gemma4")
      config_.window_rotary.emplace().base =
          metadata_.positive_or(key("rope.freq_base_swa"), 10000);
  }

  const JsonValue& metadata_;
  const TensorFiles& files_;
  Architecture architecture_;
  std::string name_;
  Count blocks_;
  Count layer_ = 0;
  DecoderConfig config_;
};

}  // namespace

DecoderConfig config_from_gguf(const JsonValue& metadata, const TensorFiles& files) {
  return Reader(metadata, files).read();
}

}  // namespace rooftree
