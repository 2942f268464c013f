#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "model/quantization.h"
#include "model/rotary.h"
#include "model/tensor_files.h"
#include "model/tensor_names.h"

// A text decoder, whichever file described it.
namespace rooftree {

// Sparse attention: a small side network chooses the keys that each query sees.
struct KeyChoice {
  Count top_k = 0;  // 0 for dense attention
  Count heads = 0;  // 0 if the layer reuses an earlier layer's choice
  Count head_dim = 0;

  bool operator==(const KeyChoice&) const = default;
};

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
  Count value_dim = 0;            // 0 is head_dim
  Count chunk = 0;                // as in Attention
  Count gates_per_head = 0;       // of a gate that has its own projection
  bool norms_span_heads = false;  // a qk_norm is over all the heads at once
  bool norms_lack_gains = false;  // a qk_norm has no weights
  KeyChoice choice = {};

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
  bool is_turned = true;  // otherwise the rotary part is cached as it is
  bool gated = false;
  KeyChoice choice = {};
};

// DeepSeek V4's. One cached vector is both key and value. A query sees a window of those, and one
// compressed vector for every `compress` positions.
struct CompressedAttention {
  Count heads = 0;
  Count head_dim = 0;
  Count rotary_dim = 0;
  Count q_rank = 0;
  Count output_groups = 0;
  Count output_rank = 0;  // of each group
  Count window = 0;
  Count compress = 0;     // 0 sees the window alone
  KeyChoice choice = {};  // among the compressed vectors
};

// Kimi Delta Attention: the gated delta rule, with a decay for each key dimension.
struct KimiDelta {
  Count heads = 0;
  Count head_dim = 0;
  Count conv_width = 0;
  bool has_full_rank_gate = false;
};

// LFM2's: a short convolution between two gates.
struct ShortConv {
  Count width = 0;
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
  bool latent_norm = false;

  bool operator==(const Experts&) const = default;
};

// A weight outside the usual blocks, whose cost follows from its shape: each token meets it once.
struct SideWeight {
  enum Kind { kMatrix, kNorm, kValues };

  Weight weight;
  Kind kind = kValues;
  Count cols = 0;
  Count rows = 1;    // of a matrix
  Count copies = 1;  // of a matrix
  const char* label = "residual mix";
};

// A mixer, then a feed-forward block. Either may be absent. With both `ffn` and `experts`, their
// results are added.
struct Layer {
  std::variant<std::monostate, SelfAttention, LatentAttention, CompressedAttention, DeltaNet,
               KimiDelta, Mamba, ShortConv>
      mixer;
  Count ffn = 0;
  std::optional<Experts> experts = {};
  std::optional<Mamba> parallel_mixer = {};  // on the same input as `mixer`
  std::vector<SideWeight> side_weights = {};
};

// DFlash and DSpark. Such a drafter attends to its target's hidden states, and drafts a block of
// tokens in one pass. DSpark then corrects each draft by the token before it.
struct BlockDrafting {
  // Whose inputs it reads. The number of the target's layers stands for the last one's output.
  std::vector<Count> target_layers;
  Count target_depth = 0;  // 0 if it is not stated
  Count block = 0;         // the most rows of one pass
  // The row of the last accepted token gives the first draft, and not the row after it.
  bool drafts_from_seed = false;
  bool is_causal = false;  // within the block
  Count mask_token = 0;
  Count markov_rank = 0;  // 0 without that head
  bool has_confidence = false;
  Count draft_vocabulary = 0;  // the rows of a head of its own; 0 where it uses its target's
  double embedding_scale = 1;

  Count most_drafts() const { return drafts_from_seed ? block : block - 1; }
  Count rows_for(Count drafts) const { return drafts_from_seed ? drafts : drafts + 1; }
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
  bool input_norms = true;
  bool norms_beside_experts = false;  // a dense block and experts side by side each have norms
  // As Hugging Face stores them, where there are no files to say.
  bool fused_projections = false;
  bool fused_experts = false;
  // Parts of the usual Hugging Face tensor names, and what this family has in their place.
  std::vector<std::pair<std::string, std::string>> renames = {};
};

struct DecoderConfig {
  std::string architecture;
  std::string gguf_architecture;  // llama.cpp's names for it, parted by bars
  Style style;
  Count vocabulary = 0;
  Count hidden = 0;
  std::vector<Layer> layers;
  std::vector<SideWeight> before_layers;
  std::vector<SideWeight> after_layers;
  Count prediction_layers = 0;  // for multi-token prediction; they are not among `layers`
  std::optional<BlockDrafting> drafting;
  bool is_prediction_layer = false;  // of another model, whose embedding and head it shares
  Count trained_context = 0;         // 0 if not stated
  Count learned_positions = 0;       // rows of a position embedding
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
  // Why the config's quantization is not understood. The model then needs a type from the user.
  std::string unknown_quantization;
  std::vector<std::string> left_out;  // parts of the checkpoint that are not the text decoder
  std::string cannot_run;             // why it can only be counted; empty if it runs
  // How far the model's files are held to this description.
  enum Files {
    kExact,     // every weight must be there
    kFlexible,  // norms and biases may be absent
    kInferred,  // the same, but it was all worked out from them, so none may be left unexplained
    kNotRead,   // the names of their tensors are not known
  } files = kExact;
};

// Sets `quantization`, or else `unknown_quantization`.
void read_quantization(const JsonValue& settings, DecoderConfig& config);

// From a config.json, with transformers' defaults for the keys that it leaves out.
DecoderConfig config_from_hugging_face(const JsonValue& json);

// From GGUF metadata. Biases and tying are told by which tensors the file has.
DecoderConfig config_from_gguf(const JsonValue& metadata, const TensorFiles& files);

}  // namespace rooftree
