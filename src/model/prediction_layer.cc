#include "model/prediction_layer.h"

#include <algorithm>
#include <cstring>

#include "model/config_keys.h"
#include "model/decoder.h"

namespace rooftree {
namespace {

// The head is the model's own, and each matrix of the layer has the type of the model's last such.
void take_types_of(const Model& model, Model& drafter) {
  const DecoderStep whole = build_step(model, {});
  drafter.weights.reset();
  drafter.quant = model.quant.empty() ? name_of(whole.main_weight_type) : model.quant;
  auto& types = drafter.quant_types;
  for (const StoredTensor& tensor : whole.tensors) {
    const std::string& name = tensor.name;
    const std::size_t after_layer = name.find('.', std::strlen("blk."));
    types[gguf_layer_of(name) < 0 ? name : "blk.0" + name.substr(after_layer)] = tensor.type;
  }
  types["blk.0.nextn.eh_proj.weight"] = whole.main_weight_type;
}

}  // namespace

// It norms the last hidden state and the next token's embedding, and projects the two to one. Then
// come attention and a feed-forward block like the model's last, and the model's own head.
Model prediction_layer_of(const Model& model) {
  const DecoderConfig& whole = model.config;
  if (std::ranges::count(whole.left_out, kPredictionLayers) == 0)
    reject("the configuration of {} states no multi-token-prediction layers", model.source);
  Layer own;
  for (const Layer& layer : whole.layers) {
    if (std::holds_alternative<SelfAttention>(layer.mixer) ||
        std::holds_alternative<LatentAttention>(layer.mixer) ||
        std::holds_alternative<CompressedAttention>(layer.mixer))
      own.mixer = layer.mixer;
    if (layer.ffn == 0 && !layer.experts) continue;
    own.ffn = layer.ffn;
    own.experts = layer.experts;
  }
  if (auto* attention = std::get_if<SelfAttention>(&own.mixer)) attention->cache_of.reset();

  Model drafter;
  drafter.name = "the multi-token-prediction layer";
  drafter.source = model.source;
  drafter.purpose = Purpose::kCount;
  const bool has_own_types = model.files || !model.quant.empty();
  drafter.weights = has_own_types ? build_step(model, {}).main_weight_type : model.weights;
  DecoderConfig& config = drafter.config = whole;
  config.is_prediction_layer = true;
  config.layers = {own};
  config.after_layers.clear();
  config.before_layers = {{{"enorm", "nextn.enorm"}, SideWeight::kNorm, whole.hidden},
                          {{"hnorm", "nextn.hnorm"}, SideWeight::kNorm, whole.hidden},
                          {{"eh_proj", "nextn.eh_proj"},
                           SideWeight::kMatrix,
                           2 * whole.hidden,
                           whole.hidden,
                           1,
                           "input projection"}};
  if (model.has_gguf_layout()) take_types_of(model, drafter);
  return drafter;
}

}  // namespace rooftree
