#include "tasks/counting.h"

#include <fmt/ranges.h>

#include <cstring>

#include "base/interruption.h"

namespace rooftree {
namespace {

// The layers in which a tensor has one type share a pattern: "blk.(0|1|5).attn_v.weight".
std::vector<std::pair<std::string, std::string>> types_by_pattern(
    const std::vector<StoredTensor>& tensors) {
  std::map<std::string, std::string> patterns;
  std::map<std::pair<std::string, ElementType>, std::vector<Count>> layers;
  for (const StoredTensor& tensor : tensors) {
    if (tensor.cols == 0) continue;
    if (const Count layer = gguf_layer_of(tensor.name); layer >= 0) {
      layers[{tensor.name.substr(tensor.name.find('.', std::strlen("blk."))), tensor.type}]
          .push_back(layer);
    } else {
      patterns[tensor.name] = name_of(tensor.type);
    }
  }
  for (const auto& [key, list] : layers)
    patterns[fmt::format("blk.({}){}", fmt::join(list, "|"), key.first)] = name_of(key.second);
  return {patterns.begin(), patterns.end()};
}

}  // namespace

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
          .left_out = model.config.left_out,
          .quant = model.quant,
          .tensor_types =
              types_by_pattern(model.quant.empty() ? std::vector<StoredTensor>() : step.tensors)};
}

std::vector<Warning> model_warnings(const Model& model, const DecoderStep& step, Count context) {
  std::vector<Warning> warnings = model.warnings;
  warnings.insert(warnings.end(), step.warnings.begin(), step.warnings.end());
  if (!model.files && model.purpose == Purpose::kRun) {
    warnings.push_back({"random_weights",
                        "The weights are random. That does not affect the times, but the outputs "
                        "are meaningless."});
  }
  if (model.weights && *model.weights != step.main_weight_type) {
    warnings.push_back(
        {"weights_not_converted",
         fmt::format(
             "--weights {} converts float weights only; the file's {} weights stay as they are.",
             name_of(*model.weights), name_of(step.main_weight_type))});
  }
  if (model.config.trained_context > 0 && context > model.config.trained_context) {
    warnings.push_back(
        {"past_trained_context",
         fmt::format("The model was trained for a context of {} tokens, and this one is longer.",
                     model.config.trained_context)});
  }
  return warnings;
}

Profile count_steps(const Model& model, const StepShape& last, Count steps) {
  return count_steps(model, build_step(model, last), last, steps);
}

Profile count_steps(const Model& model, const DecoderStep& step, const StepShape& last,
                    Count steps) {
  stop_if_interrupted();
  const Count context = last.position + last.tokens;
  Profile profile;
  profile.source = ProfileSource::kCounted;
  profile.engine = "any engine";
  profile.cache_state = "steady";
  profile.devices = last.layout ? last.layout->devices() : last.devices;
  profile.layout = last.layout;
  profile.model = summary_of(model, step, last);
  profile.warnings = model_warnings(model, step, context);
  std::vector<std::size_t> row_of_call;
  profile.rows = rows_of(step.workload, row_of_call);
  if (steps > 1) profile.rows = rows_of_run(profile.rows, steps);

  Count cache_bytes = 0;
  profile.caches = step.device_caches;
  for (CacheGrowth& cache : profile.caches) {
    // Drafts lie beside the window until they are accepted.
    if (cache.window > 0 && last.all_logits) cache.window += last.tokens - 1;
    cache_bytes = sum(cache_bytes, last.bytes_in(cache));
  }
  Count activation_bytes = 0;
  for (const Buffer& buffer : step.workload.buffers) {
    if (buffer.role == Role::kActivation)
      activation_bytes = sum(activation_bytes, buffer.spec.bytes());
  }
  profile.planned_memory = {{"weights", step.device_weight_bytes},
                            {"kv_cache", cache_bytes},
                            {"recurrent_state", step.device_state_bytes},
                            {"activations", activation_bytes}};
  return profile;
}

}  // namespace rooftree
