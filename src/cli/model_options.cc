#include "cli/model_options.h"

#include "base/convert.h"
#include "base/text.h"
#include "cli/terminal.h"
#include "hub/hub_model.h"
#include "model/presets.h"

namespace rooftree::cli {

Option model_option(bool required) {
  return {"MODEL", Option::kValue, "PATH",
          fmt::format("A GGUF file, Hugging Face folder, config.json, hf:org/name or preset{}",
                      required ? "" : fmt::format(" (default: {})", kDefaultPreset)),
          required};
}

std::vector<Option> storage_options(Purpose purpose) {
  const bool run = purpose == Purpose::kRun;
  return {{"--weights", Option::kValue, "TYPE",
           run ? fmt::format("Convert float weights to one of {}", kConvertibleTypes)
               : "Price float weights as this type, such as q4_K, fp8, awq4_g128 or bpw4.85"},
          {"--kv", Option::kValue, "TYPE",
           run ? "The KV cache: f16 (default), bf16, f32 or q8_0"
               : "The KV cache, such as f16 (default), fp8 or q8_0"}};
}

Model given_model(const Arguments& arguments, Purpose purpose) {
  return model_named(arguments.value("MODEL", std::string(kDefaultPreset)), arguments, purpose);
}

Model model_named(const std::string& source, const Arguments& arguments, Purpose purpose) {
  std::optional<ElementType> weights;
  if (arguments.has("--weights")) {
    weights =
        in_context("--weights", [&] { return parse_element_type(arguments.value("--weights")); });
    if (purpose == Purpose::kRun && !is_convertible(*weights))
      reject("--weights: no kernel runs {}; they run {}", name_of(*weights), kConvertibleTypes);
  }
  Model model = open_any_model(source, purpose, show_progress);
  model.weights = weights;
  return model;
}

ElementType kv_type(const Arguments& arguments, Purpose purpose) {
  const ElementType type =
      in_context("--kv", [&] { return parse_element_type(arguments.value("--kv", "f16")); });
  if (purpose == Purpose::kRun && !is_cache_type(type))
    reject("--kv: no kernel runs a {} cache; they run {}", name_of(type), kCacheTypes);
  return type;
}

Option phase_option() { return {"--phase", Option::kValue, "NAME", "decode (default) or prefill"}; }

std::string given_phase(const Arguments& arguments) {
  std::string phase = lower_case(arguments.value("--phase", "decode"));
  if (phase != "decode" && phase != "prefill")
    reject("--phase: '{}' is neither decode nor prefill", phase);
  return phase;
}

StepShape shape_of(const StepSummary& step, ElementType kv) {
  const Count tokens = step.phase == "prefill" ? step.context : 1;
  return {.batch = step.batch,
          .tokens = tokens,
          .position = step.context - tokens,
          .capacity = step.context,
          .kv = kv};
}

ModelSummary summary_of(const Model& model, const DecoderStep& step, const StepShape& shape) {
  return {.name = model.name,
          .architecture = model.config.architecture,
          .weights = std::string(name_of(step.main_weight_type)),
          .kv = std::string(name_of(shape.kv)),
          .parameters = step.parameters,
          .active_parameters = step.active_parameters,
          .weight_bytes = step.weight_bytes,
          .kv_cache_bytes = step.kv_cache_bytes,
          .recurrent_state_bytes = step.state_bytes,
          .dtype = std::string(name_of(shape.dtype)),
          .trained_context = model.config.trained_context,
          .left_out = model.config.left_out};
}

std::vector<Warning> model_warnings(const Model& model, const DecoderStep& step, Count context) {
  std::vector<Warning> warnings = model.warnings;
  warnings.insert(warnings.end(), step.warnings.begin(), step.warnings.end());
  if (!model.files && model.purpose == Purpose::kRun) {
    warnings.push_back({"random_weights",
                        "The weights are seeded random values: times hold, outputs mean nothing."});
  }
  if (model.weights && *model.weights != step.main_weight_type) {
    warnings.push_back(
        {"weights_not_converted",
         fmt::format(
             "--weights {} converts float weights only; the file's {} weights stay as they are.",
             name_of(*model.weights), name_of(step.main_weight_type))});
  }
  if (model.config.trained_context > 0 && context > model.config.trained_context) {
    warnings.push_back({"past_trained_context",
                        fmt::format("The model is made for {} positions, and this has more.",
                                    model.config.trained_context)});
  }
  return warnings;
}

}  // namespace rooftree::cli
