#pragma once

#include "kernels/cpu/isa.h"
#include "model/decoder.h"
#include "runtime/sequence.h"

namespace rooftree {

inline constexpr Count kSmallVocabulary = 300;
inline constexpr auto kFullModel = R"("model_type": "qwen3", "attention_bias": true)";
inline constexpr auto kWindowedModel = R"("model_type": "mistral", "sliding_window": 57)";
// Windowed and full layers in turn.
inline constexpr auto kMixedModel = R"("model_type": "gemma2", "sliding_window": 3)";
inline constexpr auto kExpertModel =
    R"("model_type": "mixtral", "sliding_window": 1, "num_local_experts": 4, "num_experts_per_tok": 2)";

inline Model small_model(std::string_view keys, ElementType weights) {
  Model model;
  model.weights = weights;
  model.config = config_from_hugging_face(JsonValue::parse(fmt::format(
      R"({{{}, "vocab_size": {}, "hidden_size": 256, "intermediate_size": 256, "head_dim": 64,
          "num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2}})",
      keys, kSmallVocabulary)));
  return model;
}

inline const SimdKernels& best_kernels() { return *available_instruction_sets().front().kernels; }

// For prompts in chunks of 5, and writes of up to 8 rows.
inline SequenceSetup small_setup(const Model& model, const CpuDevice& device, Count ring_spare = 7,
                                 ElementType kv = ElementType::kF16) {
  const auto builder = [&model, &device, ring_spare, kv](const StepRequest& request) {
    const StepShape shape{.tokens = request.tokens,
                          .capacity = 1400,
                          .ring_spare = ring_spare,
                          .kv = kv,
                          .all_logits = request.all_logits};
    return plan_step(build_step(model, shape).workload, device.description());
  };
  return {.builder = builder, .prompt_chunk = 5, .most_rows = 8};
}

}  // namespace rooftree
