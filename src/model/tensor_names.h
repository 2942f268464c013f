#pragma once

#include <string>
#include <string_view>

#include "base/count.h"

namespace rooftree {

enum class Naming { kHuggingFace, kGguf };

// A weight's names, without the model's prefix, the layer's, and ".weight". Bars part alternatives.
// Style::renames turns the Hugging Face name into a family's own.
struct Weight {
  std::string_view hugging_face;
  std::string_view gguf;
  bool in_layer = true;
};

namespace weights {

inline constexpr Weight kEmbedding{"embed_tokens", "token_embd", false};
inline constexpr Weight kPositions{"wpe", "position_embd", false};
inline constexpr Weight kFinalNorm{"norm", "output_norm|token_embd_norm", false};
inline constexpr Weight kHead{"lm_head", "output", false};
inline constexpr Weight kInputNorm{"input_layernorm", "attn_norm"};
// Of models that norm their blocks' results too. Elsewhere the first name is the FFN's input norm.
inline constexpr Weight kMixerResultNorm{"post_attention_layernorm", "post_attention_norm"};
inline constexpr Weight kFfnInputNorm{"pre_feedforward_layernorm", "ffn_norm"};
inline constexpr Weight kFfnResultNorm{"post_feedforward_layernorm", "post_ffw_norm"};
inline constexpr Weight kLayerScalar{"layer_scalar", "layer_output_scale"};

}  // namespace weights

inline constexpr const char* kGgufRopeDivisors = "rope_freqs.weight";

// The layer in a GGUF name such as "blk.7.ffn_up.weight"; -1 for a tensor outside the layers.
Count gguf_layer_of(std::string_view name);

// A Hugging Face name without the prefixes that wrappers and families add: "layers.0.mlp.up_proj".
std::string without_prefixes(std::string_view name);

// The same name for expert 0: the others are taken to be stored alike.
std::string as_first_expert(std::string name);

}  // namespace rooftree
