// A GGUF file says what each layer is by the tensors that it holds, so one reader serves every
// architecture.
#include <cmath>

#include "model/config_keys.h"
#include "model/drafter_config.h"
#include "model/gguf_layer.h"
#include "model/rotary_gguf.h"

namespace rooftree {
namespace {

class Reader {
 public:
  Reader(const JsonValue& metadata, const TensorFiles& files) : in_(metadata, files) {}

  DecoderConfig read() && {
    const JsonValue& metadata = in_.metadata;
    const bool is_drafter = in_.name == kDrafterArchitecture;
    if (is_drafter) require_dense_backbone();
    if (!is_drafter && !metadata.boolean_or(in_.key("attention.causal"), true))
      metadata.at(in_.key("attention.causal")).refuse("only causal decoders are counted");
    if (in_.name == "qwen35" && in_.files.find("cls.output.weight") != nullptr)
      reject(
          "tensor 'cls.output.weight' is a classifier's head, and only text decoders are counted");
    config_.architecture = config_.gguf_architecture = in_.name;
    config_.files = in_.architecture.files;
    config_.style = style();
    config_.hidden = in_.hidden;
    config_.eps = 1e-5;
    if (!is_drafter) config_.vocabulary = in_.rows_of("token_embd.weight");
    config_.trained_context = metadata.count_or(in_.key("context_length"), 0);
    if (config_.files == DecoderConfig::kExact && in_.name != "gpt2")
      config_.eps = metadata.positive_or(in_.key("attention.layer_norm_rms_epsilon"), config_.eps);
    config_.tied_embeddings = in_.files.find("output.weight") == nullptr;
    // llama.cpp can write a default cap into the file of a model that has none.
    if (in_.name.starts_with("gemma")) {
      const auto cap = metadata.find(in_.key("final_logit_softcapping"));
      config_.logit_cap = cap ? cap->non_negative() : in_.name == "gemma2" ? 30 : 0;
    }
    if (in_.has_learned_positions())
      config_.learned_positions = in_.rows_of("position_embd.weight");
    if (in_.name.starts_with("gemma"))
      config_.layer_input = size_or(metadata, in_.key("embedding_length_per_layer_input"), 0,
                                    kMostWidth / kMostLayers);
    if (config_.layer_input > 0)
      config_.layer_input_vocabulary = in_.rows_of("per_layer_token_embd.weight");

    read_layers();
    if (is_drafter) read_gguf_drafter(in_, config_);
    if (config_.files == DecoderConfig::kInferred)
      require_explained_keys(metadata, in_.name, in_.keys_read());
    only_to_run(config_, [&] { read_what_running_needs(); });
    return std::move(config_);
  }

 private:
  void require_dense_backbone() const {
    for (const std::string& key :
         {in_.key("hyper_connection.count"), in_.key("attention.kv_lora_rank"),
          in_.key("expert_count"), std::string("lilicorr.hidden_size")}) {
      if (in_.metadata.count_or(key, 0) > 0)
        in_.metadata.at(key).refuse(
            "only DFlash and DSpark drafters with a dense backbone are supported");
    }
  }

  Style style() const {
    const bool is_gemma = in_.name.starts_with("gemma");
    const bool is_exact = in_.architecture.files == DecoderConfig::kExact;
    return {.activation = is_exact || is_gated() ? in_.architecture.activation : Activation::kGelu,
            .layer_norm = in_.name == "gpt2",
            .output_norms = is_exact ? is_gemma : in_.has("post_ffw_norm.weight"),
            .scaled_embeddings = is_gemma,
            .layer_scalars = in_.name == "gemma4",
            .norms_beside_experts = in_.name == "gemma4"};
  }

  // By the first feed-forward block: it has a gate, or one fused with its up projection.
  bool is_gated() const {
    for (Count layer = 0; layer < in_.blocks; ++layer) {
      for (const char* kind : {"", "_exps"}) {
        const auto find = [&](const char* part) {
          return in_.files.find(fmt::format("blk.{}.ffn_{}{}.weight", layer, part, kind));
        };
        const TensorEntry* down = find("down");
        const TensorEntry* up = find("up");
        if (down != nullptr)
          return find("gate") != nullptr || up == nullptr ||
                 up->spec().elements() != down->spec().elements();
      }
    }
    return true;
  }

  void read_layers() {
    const std::string extra = in_.key("nextn_predict_layers");
    config_.prediction_layers = in_.metadata.count_or(extra, 0);
    require_within(extra, config_.prediction_layers, in_.key("block_count") + " - 1",
                   in_.blocks - 1);
    if (config_.prediction_layers > 0) config_.left_out.emplace_back(kPredictionLayers);
    for (in_.layer = 0; in_.layer < in_.blocks - config_.prediction_layers; ++in_.layer) {
      config_.layers.push_back(read_gguf_layer(in_));
      config_.ffn_bias = config_.ffn_bias || in_.has("ffn_up.bias");
    }
    constexpr Count kGemma3nCacheLayers = 20;  // llama.cpp takes no notice of that file's key
    const std::string shared = in_.key("attention.shared_kv_layers");
    share_caches(config_, shared,
                 in_.name == "gemma3n" ? std::max<Count>(0, in_.blocks - kGemma3nCacheLayers)
                                       : size_or(in_.metadata, shared, 0, kMostLayers));
  }

  void read_what_running_needs() {
    if (in_.name != "llama" && in_.name != "qwen2" && in_.name != "qwen3" &&
        in_.name != "qwen3moe" && !config_.drafting && !in_.name.starts_with("gemma")) {
      in_.metadata.at("general.architecture")
          .refuse(
              "the architectures that run are llama (Mistral and Mixtral too), qwen2, qwen3, "
              "qwen3moe, gemma2, gemma3 and gemma4");
    }
    in_.metadata.at(in_.key("attention.layer_norm_rms_epsilon"));
    Count head_dim = 0;  // of the layers that see everything, if there are any
    for (const Layer& layer : config_.layers) {
      const auto* heads = std::get_if<SelfAttention>(&layer.mixer);
      if (heads == nullptr) reject("layers without attention do not run");
      if (layer.experts &&
          (layer.experts->shared_width > 0 || layer.experts->score_bias || layer.experts->bias))
        reject("experts that are shared or have biases do not run");
      if (heads->rotary_dim != heads->head_dim)
        reject("'{}' or '{}' turns {} of a head's {} values; only RoPE on whole heads runs",
               in_.key("rope.dimension_count"), in_.key("attention.rope_pattern"),
               heads->rotary_dim, heads->head_dim);
      if (head_dim == 0 || heads->window == 0) head_dim = heads->head_dim;
    }
    if (in_.files.has_data())
      config_.rotary = rotary_from_gguf(in_.metadata, in_.key(""), in_.files, head_dim);
    if (in_.name == "gemma3" || in_.name == "gemma4")
      config_.window_rotary.emplace().base =
          in_.metadata.positive_or(in_.key("rope.freq_base_swa"), 10000);
  }

  GgufFile in_;
  DecoderConfig config_;
};

}  // namespace

DecoderConfig config_from_gguf(const JsonValue& metadata, const TensorFiles& files) {
  return Reader(metadata, files).read();
}

}  // namespace rooftree
