#include "model/decoder.h"

#include <cmath>

#include "model/blocks/builder.h"

namespace rooftree {
namespace {

using namespace blocks;

constexpr Weight kFfnNorm{"post_attention_layernorm", "ffn_norm|post_attention_norm"};

constexpr Weight kLayerInputs{"embed_tokens_per_layer", "per_layer_token_embd", false};
constexpr Weight kLayerInputsProjection{"per_layer_model_projection", "per_layer_model_proj",
                                        false};
constexpr Weight kLayerInputsNorm{"per_layer_projection_norm", "per_layer_proj_norm", false};
constexpr Weight kLayerInputGate{"per_layer_input_gate", "inp_gate"};
constexpr Weight kLayerInputOutput{"per_layer_projection", "proj"};
constexpr Weight kLayerInputResultNorm{"post_per_layer_input_norm", "post_norm"};

class Decoder {
 public:
  Decoder(const Model& model, const StepShape& shape)
      : b_(model, shape),
        config_(model.config),
        residual_{b_.activations("residual", b_.rows, config_.hidden)},
        normed_(b_.activations("normed", b_.rows, config_.hidden)),
        update_(b_.activations("update", b_.rows, config_.hidden)),
        ids_(b_.add({.name = std::string(kTokensBuffer),
                     .role = Role::kTokenIds,
                     .spec = {ElementType::kI32, b_.rows, 1},
                     .ids = {config_.vocabulary}})) {}

  DecoderStep build() && {
    const Matrix table =
        look_up(weights::kEmbedding, config_.vocabulary, config_.hidden, residual_.buffer);
    b_.sum_over_devices(residual_.buffer);
    if (config_.learned_positions > 0) {
      look_up(weights::kPositions, config_.learned_positions, config_.hidden, update_);
      add(update_, residual_, config_.hidden, {});
    }
    if (config_.layer_input > 0) make_layer_inputs();
    add_side_weights(b_, config_.before_layers);
    add_leftover_weights(b_, -1, "altup_proj");  // it makes the streams of every token
    for (const Layer& layer : config_.layers) {
      // Layers that read another's cache come last, and leave nothing for later tokens.
      const auto* attention = std::get_if<SelfAttention>(&layer.mixer);
      if (attention != nullptr && attention->cache_of && drops_rows_early()) keep_last_tokens();
      b_.step.weight_bytes_before.push_back(b_.own_weight_bytes());
      capture();
      add_layer(layer);
      ++b_.layer;
    }
    b_.step.weight_bytes_before.push_back(b_.own_weight_bytes());
    capture();
    add_head(table);
    add_side_weights(b_, config_.after_layers);
    add_leftover_weights(b_, -1);
    return std::move(b_).finish();
  }

 private:
  Matrix look_up(const Weight& weight, Count entries, Count cols, int y) {
    const Matrix table =
        b_.matrix(weight, b_.divided(entries), unsplit(cols), MatrixKind::kEmbedding);
    b_.call("embedding",
            Embedding{b_.rows, table.spec.rows, cols, table.spec.type, b_.dtype,
                      config_.style.scaled_embeddings
                          ? std::sqrt(static_cast<double>(
                                &weight == &kLayerInputs ? config_.layer_input : cols))
                          : 1},
            {{ids_}, {table.buffer}, {y}});
    return table;
  }

  bool drops_rows_early() const {
    return !b_.shape.all_logits && b_.shape.ragged.empty() && b_.shape.captured_layers.empty();
  }

  // (x + x) / 2 is an exact copy, by an operator that every device has.
  void capture() {
    const std::vector<Count>& layers = b_.shape.captured_layers;
    const Count hidden = config_.hidden;
    for (Count i = 0; i < std::ssize(layers); ++i) {
      if (layers[i] != b_.layer) continue;
      const int features = b_.activations(kFeaturesBuffer, b_.rows, std::ssize(layers) * hidden);
      b_.call("capture", Add{{{b_.rows, hidden, b_.dtype}}, true},
              {residual_, residual_, b_.columns(features, i * hidden, hidden), {b_.scalar(0.5F)}});
    }
  }

  void keep_last_tokens() {
    const Count tokens = b_.shape.tokens;
    if (tokens == 1) return b_.keep_last_tokens();
    for (Binding* rows : {&residual_, &layer_inputs_}) {
      const Count cols = b_.step.workload.buffers[rows->buffer].spec.cols;
      *rows = {rows->buffer, product(tokens - 1, cols), cols, product(tokens, cols)};
    }
    b_.keep_last_tokens();
  }

  void add(int part, Binding total, Count cols, std::optional<int> scale) {
    std::vector<Binding> bindings{total, {part}, total};
    if (scale) bindings.push_back({*scale});
    b_.call("residual add", Add{{{b_.rows, cols, b_.dtype}}, scale.has_value()},
            std::move(bindings));
  }

  void norm(const Weight& weight, Binding x, int y) {
    b_.norm("rms norm", weight, b_.rows, config_.hidden, x, {y});
  }

  void end_block(const Weight& result_norm, bool ends_layer = false) {
    if (config_.style.output_norms) norm(result_norm, {update_}, update_);
    add(update_, residual_, config_.hidden,
        ends_layer && config_.style.layer_scalars ? std::optional(b_.scalar(weights::kLayerScalar))
                                                  : std::nullopt);
  }

  void add_layer(const Layer& layer) {
    const bool has_mixer = !std::holds_alternative<std::monostate>(layer.mixer);
    std::visit(
        [&](const auto& mixer) {
          if constexpr (requires { add_mixer(b_, mixer, 0, 0); }) {
            if (config_.style.input_norms) norm(weights::kInputNorm, residual_, normed_);
            add_mixer(b_, mixer, normed_, update_);
            if (layer.parallel_mixer) {
              add(update_, residual_, config_.hidden, {});
              add_mixer(b_, *layer.parallel_mixer, normed_, update_);
            }
            b_.sum_over_devices(update_);
            end_block(weights::kMixerResultNorm);
          }
        },
        layer.mixer);
    // As in llama.cpp: after the last attention, only the rows that give logits matter.
    if (&layer == &config_.layers.back() && drops_rows_early()) keep_last_tokens();
    if (layer.ffn > 0 || layer.experts) {
      const Weight& own_norm = config_.style.output_norms ? weights::kFfnInputNorm : kFfnNorm;
      if (config_.style.input_norms) {
        norm(has_mixer || b_.table.has(own_norm, b_.layer, false) ? own_norm : weights::kInputNorm,
             residual_, normed_);
      }
      add_feed_forward(b_, layer, residual_, normed_, update_);
      // The all-to-all that returns the experts' results sums them too.
      if (!layer.experts || !b_.dispatches_tokens()) b_.sum_over_devices(update_);
      end_block(weights::kFfnResultNorm, config_.layer_input == 0);
    }
    if (config_.layer_input > 0) add_layer_input();
    add_side_weights(b_, layer.side_weights);
    add_leftover_weights(b_, b_.layer);
  }

  void make_layer_inputs() {
    const Count layers = std::ssize(config_.layers);
    const Count width = product(layers, config_.layer_input);
    layer_inputs_ = {b_.activations("layer inputs", b_.rows, width)};
    const int projected = b_.activations("projected layer inputs", b_.rows, width);
    look_up(kLayerInputs, config_.layer_input_vocabulary, width, layer_inputs_.buffer);
    b_.project("layer", residual_, config_.hidden,
               {{kLayerInputsProjection, unsplit(width), "input"}}, false, projected);
    b_.norm("rms norm", kLayerInputsNorm, product(b_.rows, layers), config_.layer_input,
            {projected}, {projected}, 1 / std::sqrt(static_cast<double>(config_.hidden)));
    add(projected, layer_inputs_, width, b_.scalar(std::sqrt(0.5F)));
    layer_inputs_ = b_.columns(layer_inputs_.buffer, 0, width);
  }

  void add_layer_input() {
    const Count width = config_.layer_input;
    const int gate = b_.activations("layer input gate", b_.rows, width);
    const Binding own{layer_inputs_.buffer, layer_inputs_.offset + b_.layer * width, width,
                      layer_inputs_.stride};
    b_.project("layer", residual_, config_.hidden, {{kLayerInputGate, unsplit(width), "input"}},
               false, gate);
    b_.call("geglu", Geglu{{{b_.rows, width, b_.dtype}}}, {{gate}, own, {gate}});
    b_.project_back("layer input", {gate}, unsplit(width), kLayerInputOutput, config_.hidden, false,
                    update_);
    end_block(kLayerInputResultNorm, true);
  }

  void add_head(Matrix table) {
    const Count hidden = config_.hidden;
    if (!b_.shape.all_logits) keep_last_tokens();
    const Count rows = b_.rows;
    norm(weights::kFinalNorm, residual_, normed_);
    const Split vocabulary = b_.divided(config_.vocabulary);
    if (!config_.tied_embeddings)
      table = b_.matrix(weights::kHead, vocabulary, unsplit(hidden), MatrixKind::kHead);
    const int logits = b_.activations(kLogitsBuffer, rows, vocabulary.own);
    b_.multiply("output head", rows, {normed_}, table, std::nullopt, {logits});
    if (config_.logit_cap > 0)
      b_.call("softcap", Softcap{{{rows, vocabulary.own, b_.dtype}}, config_.logit_cap},
              {{logits}, {logits}});
    if (b_.shape.layout && b_.shape.devices > 1)
      b_.call("all_gather", AllGather{{rows, vocabulary.own, b_.shape.devices, b_.dtype}},
              {{logits}, {b_.activations("gathered logits", rows, vocabulary.whole)}});
  }

  Builder b_;
  const DecoderConfig& config_;
  // Buffers that every layer uses.
  Binding residual_;
  int normed_;
  int update_;
  int ids_;
  Binding layer_inputs_;  // every layer's, side by side
};

}  // namespace

void StepShape::set_sequences(std::vector<Sequences> groups) {
  ragged = std::move(groups);
  batch = 0;
  tokens = capacity = 1;
  for (const Sequences& group : ragged) {
    batch = sum(batch, group.batch);
    capacity = std::max(capacity, sum(group.position, group.tokens));
  }
  position = capacity - 1;
}

std::vector<Sequences> StepShape::sequences() const {
  return ragged.empty() ? std::vector<Sequences>{{batch, tokens, position}} : ragged;
}

Count StepShape::rows() const {
  Count count = 0;
  for (const Sequences& group : sequences()) count = sum(count, product(group.batch, group.tokens));
  return count;
}

Count StepShape::bytes_in(const CacheGrowth& cache) const {
  Count bytes = 0;
  for (const Sequences& group : sequences())
    bytes = sum(bytes, product(group.batch, cache.bytes_at(sum(group.position, group.tokens))));
  return bytes;
}

DecoderStep build_step(const Model& model, const StepShape& shape) {
  return in_context(model.source, [&] {
    if (!model.config.unknown_quantization.empty() && !model.weights && model.quant.empty())
      reject("{}. Give --weights to count it as a type that you name",
             model.config.unknown_quantization);
    if (model.config.drafting)
      reject(
          "is a DFlash or DSpark drafter, which needs its target's hidden states. Give the target, "
          "with this as --draft");
    return Decoder(model, shape).build();
  });
}

}  // namespace rooftree
