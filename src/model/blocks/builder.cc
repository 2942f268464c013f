#include "model/blocks/builder.h"

#include <algorithm>

namespace rooftree::blocks {

Builder::Builder(const Model& model, const StepShape& step_shape)
    : config(model.config),
      shape(step_shape),
      dtype(shape.dtype),
      rows(shape.rows()),
      has_gguf_layout(model.has_gguf_layout()),
      table(model),
      loads_(model.files != nullptr && model.purpose == Purpose::kRun) {}

Split Builder::groups_for(Split heads, Count groups) {
  const Count run = heads.whole / groups;
  Count needed = 1;
  for (Count first = 0; first < heads.whole; first += heads.own) {
    needed =
        std::max(needed, (std::min(heads.whole, first + heads.own) - 1) / run - first / run + 1);
  }
  while (heads.own % needed != 0) ++needed;
  if (step.warnings.empty() && heads.whole % shape.devices != 0) {
    step.warnings.push_back(
        {"uneven_split", fmt::format("{} heads do not divide among {} devices; the busiest has {}.",
                                     heads.whole, shape.devices, heads.own)});
  }
  return {groups, needed};
}

Sequences Builder::new_tokens() const {
  return shape.ragged.empty() ? Sequences{shape.batch, shape.tokens, shape.position}
                              : Sequences{1, rows, 0};
}

void Builder::keep_last_tokens() {
  first_token_ += shape.tokens - 1;
  shape.position += shape.tokens - 1;
  shape.tokens = 1;
  rows = shape.batch;
}

int Builder::add(Buffer buffer) {
  step.workload.buffers.push_back(std::move(buffer));
  return static_cast<int>(step.workload.buffers.size()) - 1;
}

// The rows are no part of the key, so that a model's steps have the same buffers.
int Builder::activations(std::string_view name, Count row_count, Count cols) {
  const auto [entry, is_new] = shared_.try_emplace({std::string(name), cols});
  if (is_new) entry->second = add({std::string(name), Role::kActivation, {dtype, row_count, cols}});
  return entry->second;
}

Binding Builder::columns(int buffer, Count first, Count width) const {
  return {buffer, first, width, step.workload.buffers[buffer].spec.cols};
}

int Builder::scalar(float value) {
  return add({.name = "scalar",
              .role = Role::kGain,
              .spec = {ElementType::kF32, 1, 1},
              .constant = {value}});
}

int Builder::scalar(const Weight& weight) {
  const std::optional<std::string> name = table.constant(weight, layer);
  return name ? vectors(Role::kGain, {{*name, {ElementType::kF32, 1, 1}}}) : scalar(1.F);
}

int Builder::frequencies(Count rotary_dim, bool windowed) {
  const bool has_own = windowed && config.window_rotary;
  const auto [entry, is_new] =
      shared_.try_emplace({has_own ? "window frequencies" : "frequencies", rotary_dim});
  if (is_new) {
    entry->second = add(
        {.name = "frequencies",
         .role = Role::kFrequencies,
         .spec = {ElementType::kF32, 1, rotary_dim / 2},
         .constant = (has_own ? *config.window_rotary : config.rotary).frequencies(rotary_dim)});
  }
  return entry->second;
}

void Builder::count_cache(Split bytes_per_position, Count window) {
  step.kv_cache_bytes =
      sum(step.kv_cache_bytes, shape.bytes_in({bytes_per_position.whole, window}));
  std::vector<CacheGrowth>& caches = step.device_caches;
  auto same = std::find_if(caches.begin(), caches.end(),
                           [&](const CacheGrowth& one) { return one.window == window; });
  if (same == caches.end()) same = caches.insert(same, {0, window});
  same->bytes_per_position = sum(same->bytes_per_position, bytes_per_position.own);
  step.layer_memory[layer].caches.push_back({bytes_per_position.own, window});
}

int Builder::side_cache(Count dim, Count positions_each) {
  const Count bytes = in_context("the cache", [&] { return TensorSpec{shape.kv, 1, dim}.bytes(); });
  count_cache(unsplit(ceil_div(bytes, positions_each)), 0);
  return add({fmt::format("side keys.{}", layer),
              Role::kKeys,
              {shape.kv, product(shape.batch, ceil_div(shape.capacity, positions_each)), dim},
              shape.batch});
}

int Builder::cache(Role role, Split heads, Count dim, Count window) {
  const Count head_bytes = in_context("the cache", [&] {
    return TensorSpec{shape.kv, 1, dim}.bytes();
  });
  count_cache(heads * head_bytes, window);
  const Count slabs = product(shape.batch, heads.own);
  const Count ring = round_up(sum(window, shape.ring_spare.value_or(shape.tokens)), kRingMultiple);
  const Count capacity = window > 0 ? std::min(ring, shape.capacity) : shape.capacity;
  return caches_[{layer, role}] =
             add({fmt::format("{}.{}", role == Role::kKeys ? "keys" : "values", layer),
                  role,
                  {shape.kv, product(slabs, capacity), dim},
                  slabs});
}

std::pair<int, int> Builder::cache_of(Count owner) const {
  return {caches_.at({owner, Role::kKeys}), caches_.at({owner, Role::kValues})};
}

int Builder::state(const TensorSpec& whole, const TensorSpec& own) {
  step.state_bytes = sum(step.state_bytes, whole.bytes());
  step.device_state_bytes = sum(step.device_state_bytes, own.bytes());
  step.layer_memory[layer].state_bytes = sum(step.layer_memory[layer].state_bytes, own.bytes());
  return add({fmt::format("state.{}", layer), Role::kState, own});
}

int Builder::vectors(Role role, const std::vector<WeightTensor>& tensors) {
  Buffer buffer{tensors.front().name, role, {ElementType::kF32, 1, 0}};
  for (const WeightTensor& tensor : tensors) {
    buffer.spec.cols = sum(buffer.spec.cols, tensor.spec.cols);
    if (loads_) buffer.sources.push_back({tensor.name});
  }
  return add(std::move(buffer));
}

int Builder::vector(const Weight& weight, Count size, bool bias) {
  return vectors(bias ? Role::kBias : Role::kGain, {table.vector(weight, layer, size, bias)});
}

Matrix Builder::matrix(const std::vector<WeightTensor>& tensors, const std::vector<TensorSpec>& own,
                       Split copies) {
  Buffer buffer{
      tensors.front().name, Role::kMatrix, {own.front().type, 0, own.front().cols}, copies.own};
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    buffer.spec.rows = sum(buffer.spec.rows, own[i].rows);
    step.tensors_of_matrix[static_cast<int>(step.workload.buffers.size())].push_back(
        tensors[i].index);
    bytes_elsewhere_ += copies.whole * tensors[i].spec.bytes() - copies.own * own[i].bytes();
  }
  for (Count copy = 0; loads_ && copy < copies.whole; ++copy) {
    for (const WeightTensor& tensor : tensors) buffer.sources.push_back(tensor.of_expert(copy));
  }
  const TensorSpec each = buffer.spec;
  buffer.spec.rows = product(copies.own, each.rows);
  return {add(std::move(buffer)), each, tensors.front().narrow,
          tensors.front().fp8_inputs ? std::optional(ElementType::kF8E4m3) : std::nullopt};
}

Matrix Builder::matrix(const Weight& weight, Split row_count, Split cols, MatrixKind kind,
                       Split copies) {
  std::vector<Count> sizes{row_count.whole, cols.whole};
  if (kind == MatrixKind::kExperts || copies.whole > 1) sizes.insert(sizes.begin(), copies.whole);
  const WeightTensor tensor = table.matrix(weight, layer, sizes, kind);
  TensorSpec own{tensor.spec.type, row_count.own, cols.own};
  // A cut may not pass through a block. Cutting the other way gives a device as many weights.
  const Count parts = kind == MatrixKind::kExperts ? devices_per_expert() : shape.devices;
  if (cols.own % info(own.type).block_values != 0)
    own = {own.type, ceil_div(row_count.whole, parts), cols.whole};
  return matrix({tensor}, {own}, copies);
}

void Builder::call(std::string label, const Op& op, std::vector<Binding> bindings) {
  validate(op);
  step.workload.calls.push_back({std::move(label), op, std::move(bindings), first_token_});
  step.layer_of_call.push_back(layer);
}

void Builder::sum_over_devices(int x) {
  if (!shape.layout || shape.devices == 1) return;
  call("all_reduce", AllReduce{{rows, config.hidden, shape.devices, dtype}}, {{x}, {x}});
}

void Builder::norm(std::string label, const Weight& weight, Count row_count, Count cols, Binding x,
                   Binding y, double input_scale, double gain_scale) {
  if (table.is_left_out(weight, layer)) return;
  const int gain = vector(weight, cols);
  step.workload.buffers[gain].factor = static_cast<float>(gain_scale);
  step.workload.buffers[gain].addend = config.style.gains_from_one ? 1 : 0;
  if (config.files == DecoderConfig::kExact ? config.style.layer_norm
                                            : table.has_bias(weight, layer, false)) {
    return call("layer norm", LayerNorm{row_count, cols, dtype},
                {x, {gain}, {vector(weight, cols, true)}, y});
  }
  call(std::move(label), RmsNorm{row_count, cols, dtype, config.eps / (input_scale * input_scale)},
       {x, {gain}, y});
}

void Builder::multiply(std::string_view label, Count row_count, Binding x, const Matrix& weights,
                       std::optional<int> bias, Binding y, Count batch) {
  std::vector<Binding> bindings{x, {weights.buffer}, y};
  if (bias) bindings.push_back({*bias});
  call(fmt::format("{} {}", label, name_of(weights.spec.type)),
       Matmul{.m = row_count,
              .n = weights.spec.rows,
              .k = weights.spec.cols,
              .batch = batch,
              .bias = bias.has_value(),
              .weights = weights.spec.type,
              .dtype = dtype,
              .narrow = weights.narrow,
              .x_type = weights.x_type},
       std::move(bindings));
}

void Builder::project(std::string_view block, Binding x, Count k,
                      const std::vector<Projection>& parts, bool bias, int y) {
  std::vector<WeightTensor> matrices;
  matrices.reserve(parts.size());
  for (const Projection& part : parts)
    matrices.push_back(table.matrix(part.weight, layer, {part.rows.whole, k}, part.kind));
  const auto has_bias = [&](std::size_t part) {
    return bias && !table.is_left_out(parts[part].weight, layer, true);
  };
  Count first_col = 0;
  for (std::size_t begin = 0, end = 0; begin < parts.size(); begin = end) {
    std::string label(block);
    std::vector<WeightTensor> stacked;
    std::vector<TensorSpec> own;
    std::vector<WeightTensor> biases;
    for (; end < parts.size() && matrices[end].spec.type == matrices[begin].spec.type &&
           matrices[end].narrow == matrices[begin].narrow && has_bias(end) == has_bias(begin);
         ++end) {
      label += fmt::format("{} {}", end == begin ? "" : ",", parts[end].label);
      stacked.push_back(matrices[end]);
      own.push_back({matrices[end].spec.type, parts[end].rows.own, k});
      if (has_bias(end))
        biases.push_back(table.vector(parts[end].weight, layer, parts[end].rows.whole, true));
    }
    const Matrix weights = matrix(stacked, own);
    multiply(label, rows, x, weights,
             has_bias(begin) ? std::optional(vectors(Role::kBias, biases)) : std::nullopt,
             columns(y, first_col, weights.spec.rows));
    first_col += weights.spec.rows;
  }
}

void Builder::project_back(std::string_view label, Binding x, Split k, const Weight& weight,
                           Count n, bool bias, int y) {
  const Matrix weights = matrix(weight, unsplit(n), k, MatrixKind::kLinear);
  bias = bias && !table.is_left_out(weight, layer, true);
  multiply(label, rows, x, weights, bias ? std::optional(vector(weight, n, true)) : std::nullopt,
           columns(y, 0, n));
}

DecoderStep Builder::finish() && {
  if (const auto warning = table.check_all_used()) step.warnings.push_back(*warning);
  step.parameters = table.parameters();
  step.active_parameters = table.parameters() - idle_parameters;
  step.weight_bytes = table.bytes();
  step.device_weight_bytes = own_weight_bytes();
  step.tensors = table.tensors();
  step.main_weight_type = table.main_type();
  return std::move(step);
}

}  // namespace rooftree::blocks
