#include <fmt/ranges.h>

#include <array>
#include <map>

#include "model/families/families.h"

namespace rooftree {
namespace {

using namespace families;

struct Family {
  std::string_view model_type;
  void (*read)(const JsonValue&, DecoderConfig&);
  bool runs = false;
  bool tied = false;     // these two are the defaults
  Count vocabulary = 0;  // 0 must be stated
};

constexpr auto kFamilies = std::to_array<Family>({
    {"llama", read_llama, true},
    {"mistral", read_mistral, true},
    {"mixtral", read_mixtral, true},
    {"qwen2", read_qwen2, true},
    {"qwen2_moe", read_qwen2_moe},
    {"qwen3", read_qwen3, true},
    {"qwen3_moe", read_qwen3_moe, true},
    {"qwen3_5", read_qwen3_5},
    {"qwen3_5_moe", read_qwen3_5_moe},
    {"gemma2", read_gemma2, true, true, 256000},
    {"gemma3", read_gemma3, true, true, 262208},
    {"gemma4", read_gemma4, true, true, 262144},
    {"deepseek_v2", read_deepseek_v2},
    {"deepseek_v3", read_deepseek_v3},
    {"gpt_oss", read_gpt_oss},
    {"phi3", read_phi3},
    {"gpt2", read_gpt2, false, true},
    {"nemotron_h", read_nemotron_h},
});

// Other names of a family's text model, and models that wrap one.
const std::map<std::string, std::string>& aliases() {
  static const std::map<std::string, std::string> kAliases{
      {"ministral", "mistral"},      {"mistral3", "mistral"},    {"qwen3_vl", "qwen3"},
      {"qwen3_vl_moe", "qwen3_moe"}, {"kimi_k2", "deepseek_v3"}, {"kimi_k25", "deepseek_v3"}};
  return kAliases;
}

Family family_of(const JsonValue& model_type) {
  std::string name = model_type.string();
  if (name.ends_with("_text")) name.resize(name.size() - 5);
  if (aliases().contains(name)) name = aliases().at(name);
  std::vector<std::string_view> known;
  for (const Family& family : kFamilies) {
    if (family.model_type == name) return family;
    known.push_back(family.model_type);
  }
  model_type.refuse(fmt::format("the supported architectures are {}", fmt::join(known, ", ")));
}

void read_left_out(const JsonValue& json, const JsonValue& text, DecoderConfig& config) {
  if (json.find("vision_config")) config.left_out.emplace_back("the vision tower");
  if (json.find("audio_config")) config.left_out.emplace_back("the audio tower");
  if (text.count_or("num_nextn_predict_layers", 0) > 0 ||
      text.count_or("mtp_num_hidden_layers", 0) > 0)
    config.left_out.emplace_back(kPredictionLayers);
}

void read_what_running_needs(const JsonValue& json, const Family& family, DecoderConfig& config) {
  const bool is_gemma = family.model_type.starts_with("gemma");
  if (!family.runs || (json.find("text_config") && !is_gemma)) {
    json.at("model_type")
        .refuse(
            "the architectures that run are llama, mistral, mixtral, qwen2, qwen3, qwen3_moe, "
            "gemma2, gemma3 and gemma4");
  }
  for (const char* key : {"quantization_config", "quantization"}) {
    if (json.find(key)) json.at(key).refuse("of quantized models, only GGUF files run");
  }
  if (is_gemma) return read_gemma_to_run(json.find("text_config").value_or(json), config);
  if (json.string_or("hidden_act", "silu") != "silu")
    json.at("hidden_act").refuse("only silu runs");
  config.rotary = read_rotary(json, static_cast<double>(config.trained_context),
                              family.model_type == "mixtral" ? 1e6 : 1e4);
}

}  // namespace

DecoderConfig config_from_hugging_face(const JsonValue& json) {
  const Family outer = family_of(json.at("model_type"));
  const JsonValue text = json.find("text_config").value_or(json);
  const Family family = text.find("model_type") ? family_of(text.at("model_type")) : outer;
  const bool is_gpt2 = family.read == read_gpt2;

  DecoderConfig config;
  config.architecture = family.model_type;
  config.hidden = size_at(text, is_gpt2 ? "n_embd" : "hidden_size");
  config.vocabulary = family.vocabulary > 0 ? size_or(text, "vocab_size", family.vocabulary)
                                            : size_at(text, "vocab_size");
  config.trained_context = text.count_or("max_position_embeddings", 0);
  config.eps = text.positive_or("rms_norm_eps", 1e-6);
  config.tied_embeddings =
      json.boolean_or("tie_word_embeddings", text.boolean_or("tie_word_embeddings", family.tied));
  if (is_gpt2) config.dtype = ElementType::kF32;
  for (const JsonValue& holder : {json, text}) {
    for (const char* key : {"torch_dtype", "dtype"})
      config.dtype = read_float_type(holder, key, config.dtype);
    for (const char* key : {"quantization_config", "quantization"}) {
      if (const auto settings = holder.find(key)) config.quantization.emplace(*settings);
    }
  }
  family.read(text, config);
  read_left_out(json, text, config);
  only_to_run(config, [&] { read_what_running_needs(json, family, config); });
  return config;
}

}  // namespace rooftree
