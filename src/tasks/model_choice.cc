#include "tasks/model_choice.h"

#include "base/convert.h"
#include "base/text.h"
#include "hub/hub_model.h"
#include "model/block_drafter.h"
#include "model/gguf.h"
#include "model/prediction_layer.h"
#include "model/quant_mix.h"
#include "model/vocabulary.h"

namespace rooftree {

std::string name_of(Phase phase) { return phase == Phase::kPrefill ? "prefill" : "decode"; }

Phase parse_phase(std::string_view name) {
  const std::string phase = lower_case(name);
  if (phase != "decode" && phase != "prefill")
    reject("--phase: '{}' is neither decode nor prefill", phase);
  return phase == "prefill" ? Phase::kPrefill : Phase::kDecode;
}

void ModelChoice::set_weights(std::string_view name) {
  try {
    weights = parse_element_type(name);
  } catch (const InputError&) {
    if (!find_quant(name)) throw;
    quant = name;
  }
}

Model ModelChoice::open(Purpose purpose, const Progress& progress) const {
  if (weights && !quant.empty())
    reject("--weights and --quant both give the weights' types; give one of them");
  if (purpose == Purpose::kRun && !quant.empty())
    reject(
        "--weights: '{}' is a mix of types, which runs only from its GGUF file. `rooftree floor` "
        "can count it",
        quant);
  if (purpose == Purpose::kRun && !is_cache_type(kv_type()))
    reject("--kv: no kernel runs a {} cache; they run {}", name_of(kv_type()),
           kernel_cache_names());
  if (purpose == Purpose::kRun && weights && !is_convertible(*weights))
    reject("--weights: no kernel runs {}; they run {}", name_of(*weights), kernel_weight_names());
  Model model = open_any_model(source, purpose, progress);
  model.weights = weights;
  // llama-quantize's mixes are those of whole models, so a block drafter keeps its own types.
  if (!quant.empty() && !model.config.drafting)
    apply_quant(in_context("--quant", [&] { return parse_quant(quant); }), model);
  return model;
}

std::optional<Model> ModelChoice::open_drafter(const std::string& draft, const Model& target,
                                               const Progress& progress) const {
  if (lower_case(draft) == "lookup") return std::nullopt;
  return in_context("--draft", [&] {
    if (lower_case(draft) == "mtp") {
      if (target.purpose == Purpose::kRun)
        reject("multi-token-prediction layers do not run. `rooftree floor` can count them");
      return prediction_layer_of(target);
    }
    Model drafter = ModelChoice{draft, weights, kv, quant}.open(target.purpose, progress);
    if (drafter.config.drafting) {
      // A drafter that shares its target's embedding and head may state no vocabulary but its
      // tokens.
      Count& vocabulary = drafter.config.vocabulary;
      if (vocabulary == 0) vocabulary = std::ssize(read_gguf_tokens(*drafter.files));
      if (vocabulary == 0) vocabulary = target.config.vocabulary;
      require_own_target(drafter, target);
    }
    require_same_vocabulary(target, drafter);
    return drafter;
  });
}

}  // namespace rooftree
