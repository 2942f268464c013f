#include <fmt/ranges.h>

#include <array>
#include <map>

#include "model/drafter_config.h"
#include "model/families/families.h"

namespace rooftree {
namespace {

using namespace families;

// What can be done with a family's models.
enum Support {
  kFromConfig,  // counted from the config alone, since its tensors' names are not known
  kCounted,
  kRuns,
};

struct Family {
  std::string_view model_type;
  std::string_view gguf;  // llama.cpp's names, parted by bars
  void (*read)(const JsonValue&, DecoderConfig&);
  Support support = kFromConfig;
  bool tied = false;     // these two are the defaults
  Count vocabulary = 0;  // 0 must be stated
};

constexpr auto kFamilies = std::to_array<Family>({
    {"llama", "llama", read_llama, kRuns},
    {"llama4", "llama4", read_llama4},
    {"mistral", "llama|mistral3", read_mistral, kRuns},
    {"ministral3", "mistral3|llama", read_ministral3, kCounted},
    {"mixtral", "llama", read_mixtral, kRuns},
    {"qwen2", "qwen2", read_qwen2, kRuns},
    {"qwen2_moe", "qwen2moe", read_qwen2_moe, kCounted},
    {"qwen3", "qwen3|qwen3vl", read_qwen3, kRuns},
    {"qwen3_moe", "qwen3moe|qwen3vlmoe", read_qwen3_moe, kRuns},
    {"qwen3_next", "qwen3next", read_qwen3_next, kCounted},
    {"qwen3_5", "qwen35", read_qwen3_5, kCounted},
    {"qwen3_5_moe", "qwen35moe", read_qwen3_5_moe, kCounted},
    {"gemma2", "gemma2", read_gemma2, kRuns, true, 256000},
    {"gemma3", "gemma3", read_gemma3, kRuns, true, 262208},
    {"gemma3n", "gemma3n", read_gemma3n, kFromConfig, true, 262400},
    {"gemma4", "gemma4", read_gemma4, kRuns, true, 262144},
    {"deepseek_v2", "deepseek2", read_deepseek_v2, kCounted},
    {"deepseek_v3", "deepseek2", read_deepseek_v3, kCounted},
    {"deepseek_v32", "deepseek32", read_deepseek_v32, kCounted},
    {"deepseek_v4", "deepseek4", read_deepseek_v4},
    {"glm4_moe", "glm4moe", read_glm4_moe, kCounted},
    {"glm4_moe_lite", "deepseek2", read_glm4_moe_lite, kCounted},
    {"glm_moe_dsa", "glm-dsa", read_glm_moe_dsa, kCounted},
    {"gpt_oss", "gpt-oss", read_gpt_oss, kCounted},
    {"phi3", "phi3", read_phi3, kCounted},
    {"gpt2", "gpt2", read_gpt2, kCounted, true},
    {"nemotron_h", "nemotron_h|nemotron_h_moe", read_nemotron_h, kCounted},
    {"nemotron-nas", "deci", read_nemotron_nas},
    {"minimax_m2", "minimax-m2", read_minimax_m2, kCounted},
    {"minimax_m3", "minimax-m3", read_minimax_m3},
    {"kimi_linear", "kimi-linear|kimi-k3", read_kimi_linear},
    {"granite", "granite", read_llama, kCounted},
    {"granitemoe", "granitemoe", read_granite_moe},
    {"granitemoehybrid", "granitehybrid|granite|granitemoe", read_granite_hybrid},
    {"lfm2", "lfm2", read_lfm2, kFromConfig, true},
    {"lfm2_moe", "lfm2moe", read_lfm2_moe, kFromConfig, true},
    {"olmo2", "olmo2", read_olmo2, kCounted},
    {"olmo3", "olmo2", read_olmo3, kCounted},
    {"smollm3", "smollm3", read_smollm3, kCounted, true},
    {"mimo", "qwen2", read_qwen2},
    {"mimo_v2_flash", "mimo2", read_mimo_v2},
    {"step3p5", "step35", read_step3p5},
});

// Other names of a family's text model, and models that wrap one.
const std::map<std::string, std::string>& aliases() {
  static const std::map<std::string, std::string> kAliases{{"ministral", "mistral"},
                                                           {"mistral3", "mistral"},
                                                           {"qwen3_vl", "qwen3"},
                                                           {"qwen3_vl_moe", "qwen3_moe"},
                                                           {"kimi_k2", "deepseek_v3"},
                                                           {"kimi_k25", "deepseek_v3"},
                                                           {"kimi_k3", "kimi_linear"},
                                                           {"deepseek_ref", "deepseek_v4"},
                                                           {"minimax_m3_vl", "minimax_m3"},
                                                           {"granitemoeshared", "granitemoe"},
                                                           {"lfm2_vl", "lfm2"},
                                                           {"mimo_v2", "mimo_v2_flash"},
                                                           {"step3p7", "step3p5"}};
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
  config.prediction_layers = std::max(size_or(text, "num_nextn_predict_layers", 0, kMostLayers),
                                      size_or(text, "mtp_num_hidden_layers", 0, kMostLayers));
  if (config.prediction_layers > 0 || text.count_or("num_mtp_modules", 0) > 0)
    config.left_out.emplace_back(kPredictionLayers);
}

void read_what_running_needs(const JsonValue& json, const Family& family, DecoderConfig& config) {
  const bool is_gemma = family.model_type.starts_with("gemma");
  if (family.support != kRuns || (json.find("text_config") && !is_gemma)) {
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

void read_quantization(const JsonValue& settings, DecoderConfig& config) {
  try {
    config.quantization = Quantization(settings);
    config.unknown_quantization.clear();
  } catch (const InputError& error) {
    config.unknown_quantization = error.what();
    config.files = DecoderConfig::kNotRead;
  }
}

DecoderConfig config_from_hugging_face(const JsonValue& json) {
  // A drafter in the format of vLLM's speculators describes its layers under the second key.
  const auto backbone = json.find("transformer_layer_config");
  const Family outer = family_of(backbone.value_or(json).at("model_type"));
  const JsonValue text = json.find("text_config").value_or(backbone.value_or(json));
  const Family family = text.find("model_type") ? family_of(text.at("model_type")) : outer;
  const bool is_gpt2 = family.read == read_gpt2;

  DecoderConfig config;
  config.architecture = family.model_type;
  config.gguf_architecture = family.gguf;
  if (family.support == kFromConfig) config.files = DecoderConfig::kNotRead;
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
      if (const auto settings = holder.find(key)) read_quantization(*settings, config);
    }
  }
  family.read(text, config);
  read_left_out(json, text, config);
  read_hugging_face_drafter(json, config);
  if (config.drafting) {
    config.files = DecoderConfig::kNotRead;
    config.cannot_run = "a DFlash or DSpark drafter runs only from its GGUF file";
  } else if (backbone) {
    backbone->refuse("of such drafters, only DFlash and DSpark are supported");
  }
  only_to_run(config, [&] { read_what_running_needs(json, family, config); });
  return config;
}

}  // namespace rooftree
