#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "model/quantization.h"
#include "model/rotary.h"
#include "model/tensor_files.h"

// A text decoder, whichever file described it.
namespace rooftree {

struct SelfAttention {
  Count q_heads = 0;
  Count kv_heads = 0;
  Count head_dim = 0;
  Count rotary_dim = 0;  // the part of a head that is turned
  Count window = 0;      // 0 sees the whole context
  bool qkv_bias = false;
  bool output_bias = false;
  bool qk_norm = false;
  bool value_norm = false;
  bool values_from_keys = false;  // one projection gives both; they are still cached apart
  bool gated = false;             // the query projection also gives a gate for the result
  bool sinks = false;
  std::optional<Count> cache_of = {};  // an earlier layer, whose keys and values this one reads
  double scale = 0;                    // these two as in Attention
  double softcap = 0;

  bool operator==(const SelfAttention&) const = default;
};

// Keys and values are made from one cached vector of kv_rank + rotary_dim.
struct LatentAttention {
  Count heads = 0;
  Count q_rank = 0;  // 0 if queries are projected directly
  Count kv_rank = 0;
  Count plain_dim = 0;  // the part of a head that is not turned
  Count rotary_dim = 0;
  Count value_dim = 0;
  bool bias = false;
};

struct DeltaNet {
  Count key_heads = 0;
  Count value_heads = 0;
  Count key_dim = 0;
  Count value_dim = 0;
  Count conv_width = 0;
};

struct Mamba {
  Count heads = 0;
  Count head_dim = 0;
  Count state_dim = 0;
  Count groups = 0;
  Count conv_width = 0;
  bool conv_bias = true;
  bool bias = false;
};

struct Experts {
  Count count = 0;
  Count top_k = 0;
  Count width = 0;
  Count shared_width = 0;  // of all the experts that every token uses
  Count latent = 0;        // the narrower width that the experts work in, if they do
  bool shared_gate = false;
  bool score_bias = false;
  bool bias = false;      // on the router and the experts
  bool normalize = true;  // see Route

  bool operator==(const Experts&) const = default;
};

// A mixer, then a feed-forward block. Either may be absent. With both `ffn` and `experts`, their
// results are normed and added.
struct Layer {
  std::variant<std::monostate, SelfAttention, LatentAttention, DeltaNet, Mamba> mixer;
  Count ffn = 0;
  std::optional<Experts> experts = {};
};

enum class Activation { kSwiglu, kGeglu, kGelu, kRelu2 };

// What a family's models share, in every file format.
struct Style {
  Activation activation = Activation::kSwiglu;
  bool layer_norm = false;         // otherwise RMS
  bool output_norms = false;       // each block's result is normed too
  bool scaled_embeddings = false;  // by the root of their width
  bool gains_from_one = false;     // a norm's file holds its gain less 1
  bool layer_scalars = false;      // each layer ends by scaling the residual
  // As Hugging Face stores them, where there are no files to say.
  bool fused_projections = false;
  bool fused_experts = false;
  // Parts of the usual Hugging Face tensor names, and what this family has in their place.
  std::vector<std::pair<std::string, std::string>> renames = {};
};

struct DecoderConfig {
  std::string architecture;
  Style style;
  Count vocabulary = 0;
  Count hidden = 0;
  std::vector<Layer> layers;
  Count trained_context = 0;    // 0 if not stated
  Count learned_positions = 0;  // rows of a position embedding
  // A second embedding, with this many values for each layer.
  Count layer_input = 0;
  Count layer_input_vocabulary = 0;
  double eps = 0;
  bool ffn_bias = false;
  bool tied_embeddings = false;
  double logit_cap = 0;  // 0 for none
  Rotary rotary;
  std::optional<Rotary> window_rotary;     // where windowed layers have their own
  ElementType dtype = ElementType::kBf16;  // of weights that no file holds
  ElementType state = ElementType::kF32;   // of recurrent layers
  std::optional<Quantization> quantization;
  std::vector<std::string> left_out;  // parts of the checkpoint that are not the text decoder
  std::string cannot_run;             // why it can only be counted; empty if it runs
};

// From a config.json, with transformers' defaults for the keys that it leaves out.
DecoderConfig config_from_hugging_face(const JsonValue& json);

// From GGUF metadata. Biases and tying are told by which tensors the file has.
DecoderConfig config_from_gguf(const JsonValue& metadata, const TensorFiles& files);

}  // namespace rooftree
