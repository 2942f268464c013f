#include "model/weight_table.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/convert.h"
#include "base/format.h"
#include "base/numbers.h"
#include "base/text.h"
#include "model/drafter_config.h"

namespace rooftree {
namespace {

using namespace std::string_view_literals;

constexpr std::array kWeightEndings{".weight"sv, ""sv, ".qweight"sv, ".weight_packed"sv,
                                    "_blocks"sv};
constexpr std::array kBiasEndings{".bias"sv, "_bias"sv};

// In `from`, ^ is the name's start and $ its end.
std::string renamed(const std::string& module, const Style& style) {
  std::string name = "^" + module + "$";
  for (const auto& [from, to] : style.renames) {
    if (const std::size_t at = name.find(from); at != std::string::npos)
      name.replace(at, from.size(), to);
  }
  std::erase_if(name, [](char c) { return c == '^' || c == '$'; });
  return name;
}

Count elements_of(const std::vector<Count>& shape) {
  Count elements = 1;
  for (const Count size : shape) elements = product(elements, size);
  return elements;
}

}  // namespace

SourceRows WeightTensor::of_expert(Count expert) const {
  constexpr std::string_view kFirst = ".experts.0.";
  const std::size_t at = name.find(kFirst);
  if (at == std::string::npos) return {name, {expert * spec.rows, (expert + 1) * spec.rows}};
  return {std::string(name).replace(at, kFirst.size(), fmt::format(".experts.{}.", expert))};
}

void WeightTable::check_other_experts(const Stored& first, Count experts) const {
  for (Count expert = 1; expert < experts; ++expert) {
    const std::string name = WeightTensor{first.name, {}}.of_expert(expert).tensor;
    const TensorEntry* entry = model_.files->find(name);
    if (entry == nullptr) reject("tensor '{}' is missing", name);
    if (entry->shape != first.entry->shape || entry->type != first.entry->type)
      reject("tensor '{}' differs in shape or type from '{}'", name, first.name);
  }
}

std::optional<std::string> WeightTable::constant(const Weight& weight, Count layer) {
  if (!has(weight, layer, false)) return std::nullopt;
  const Stored stored = take(weight, layer, kWeightEndings);
  check(stored, {1});
  return stored.name;
}

std::vector<std::string> WeightTable::modules_of(const Weight& weight, Count layer,
                                                 bool generic) const {
  const bool gguf = model_.naming == Naming::kGguf;
  const std::string prefix =
      weight.in_layer ? fmt::format("{}.{}.", gguf ? "blk" : "layers", layer) : "";
  std::vector<std::string> modules;
  for (const std::string& name : split(gguf ? weight.gguf : weight.hugging_face, "|")) {
    modules.push_back(renamed(prefix + name, model_.config.style));
    if (generic && modules.back() != prefix + name) modules.push_back(prefix + name);
  }
  return modules;
}

std::optional<WeightTable::Stored> WeightTable::find(
    const Weight& weight, Count layer, std::span<const std::string_view> endings) const {
  for (const std::string& module : modules_of(weight, layer, true)) {
    for (const std::string_view ending : endings) {
      const auto found = model_.stored_names.find(module + std::string(ending));
      if (found != model_.stored_names.end())
        return Stored{module, found->second, model_.files->find(found->second)};
    }
  }
  return std::nullopt;
}

bool WeightTable::has(const Weight& weight, Count layer, bool usual) const {
  return model_.files ? find(weight, layer, kWeightEndings).has_value() : usual;
}

bool WeightTable::has_bias(const Weight& weight, Count layer, bool usual) const {
  return model_.files ? find(weight, layer, kBiasEndings).has_value() : usual;
}

bool WeightTable::is_left_out(const Weight& weight, Count layer, bool bias) const {
  return model_.config.files != DecoderConfig::kExact &&
         !(bias ? has_bias(weight, layer, true) : has(weight, layer, true));
}

std::vector<std::string> WeightTable::unused(Count layer) const {
  std::vector<std::string> names;
  if (model_.naming != Naming::kGguf || model_.purpose == Purpose::kRun) return names;
  const std::string prefix = layer < 0 ? "" : fmt::format("blk.{}.", layer);
  for (auto at = model_.stored_names.lower_bound(prefix);
       at != model_.stored_names.end() && at->first.starts_with(prefix); ++at) {
    if (gguf_layer_of(at->first) == layer && !used_.contains(at->first))
      names.push_back(at->second);
  }
  return names;
}

void WeightTable::pass_over(const Weight& weight, Count layer) {
  if (model_.purpose == Purpose::kRun) return;
  if (has(weight, layer, false)) take(weight, layer, kWeightEndings);
  if (has_bias(weight, layer, false)) take(weight, layer, kBiasEndings);
}

std::string WeightTable::gguf_name(const Weight& weight, Count layer,
                                   std::string_view ending) const {
  const std::string_view stem = weight.gguf.substr(0, weight.gguf.find('|'));
  return weight.in_layer ? fmt::format("blk.{}.{}{}", layer, stem, ending)
                         : fmt::format("{}{}", stem, ending);
}

Scheme WeightTable::converted(Scheme stored, const std::string& gguf_name, MatrixKind kind) const {
  if (!model_.quant.empty()) {
    if (const auto type = model_.quant_types.find(gguf_name); type != model_.quant_types.end())
      return {type->second};
    if (model_.files) return stored;
    // As llama.cpp's converter writes them.
    const bool is_f32 = kind == MatrixKind::kRouter || gguf_name.starts_with("position_embd");
    return {is_f32 ? ElementType::kF32 : ElementType::kF16};
  }
  if (!model_.weights || kind == MatrixKind::kRouter || kind == MatrixKind::kMixing ||
      (!is_float(stored.type) && model_.files))
    return stored;
  // Engines multiply such weights by activations of the same width.
  return {*model_.weights,
          narrow_unit(*model_.weights) == "fp8" || *model_.weights == ElementType::kNvfp4};
}

WeightTable::Stored WeightTable::take(const Weight& weight, Count layer,
                                      std::span<const std::string_view> endings) {
  std::optional<Stored> stored = find(weight, layer, endings);
  if (!stored) {
    const bool prefixed =
        model_.naming == Naming::kHuggingFace && weight.hugging_face != weights::kHead.hugging_face;
    reject("tensor '{}{}{}' is missing", prefixed ? "model." : "",
           modules_of(weight, layer, false).front(), endings.front());
  }
  used_.insert(without_prefixes(stored->name));
  used_modules_.insert(stored->module);
  return *std::move(stored);
}

// Some files transpose a matrix or add dimensions of 1, which changes no count.
void WeightTable::check(const Stored& stored, const std::vector<Count>& shape) const {
  const TensorEntry& entry = *stored.entry;
  const bool run = model_.purpose == Purpose::kRun;
  // llama-quantize writes a matrix of one row as a vector.
  const bool is_one_row = entry.shape.size() == 1 && shape == std::vector{Count{1}, entry.shape[0]};
  if (run ? entry.shape != shape && !is_one_row : elements_of(entry.shape) != elements_of(shape)) {
    reject("tensor '{}' is [{}], but the model's configuration makes it [{}]", stored.name,
           fmt::join(entry.shape, ", "), fmt::join(shape, ", "));
  }
  if (run && !is_convertible(entry.type)) {
    reject("tensor '{}' is {}, which no kernel runs; they run {}", stored.name, name_of(entry.type),
           kernel_weight_names());
  }
}

WeightTensor WeightTable::matrix(const Weight& weight, Count layer, const std::vector<Count>& shape,
                                 MatrixKind kind) {
  const Count cols = shape.back();
  const Count copies = shape.size() > 2 ? shape.front() : 1;
  const std::vector<std::string> modules = modules_of(weight, layer, false);
  const std::optional<Quantization>& quantization = model_.config.quantization;
  std::optional<Scheme> scheme = quantization && model_.quant.empty()
                                     ? quantization->scheme_of(modules, kind, cols)
                                     : std::nullopt;
  std::string name = modules.front();
  if (model_.files) {
    const Stored stored = take(weight, layer, kWeightEndings);
    name = stored.name;
    // Packed codes have shapes of their own, which the quantization's settings explain.
    if (quantization && !is_float(stored.entry->type)) {
      if (!scheme) scheme = quantization->usual_scheme();
      if (!scheme)
        reject("tensor '{}' is {}, but the model's configuration leaves it in floats", name,
               name_of(stored.entry->type));
    } else {
      const bool one_expert = stored.module.find("experts.0.") != std::string::npos;
      check(stored, {shape.begin() + (one_expert ? 1 : 0), shape.end()});
      if (one_expert && model_.purpose == Purpose::kRun) check_other_experts(stored, copies);
      scheme = {stored.entry->type};
    }
  }
  const bool is_gguf_file = model_.files && model_.naming == Naming::kGguf;
  const std::string in_gguf = is_gguf_file ? name : gguf_name(weight, layer, ".weight");
  scheme = converted(scheme.value_or(Scheme{model_.config.dtype}), in_gguf, kind);

  if (const Count block = info(scheme->type).block_values; model_.weights && cols % block != 0) {
    reject(
        "--weights {}: tensor '{}' has rows of {} values, which is no whole number of blocks of "
        "{}; try q4_0 or q8_0{}",
        name_of(scheme->type), name, cols, block,
        model_.purpose == Purpose::kCount ? ", or --quant, which falls back as llama-quantize does"
                                          : "");
  }

  WeightTensor tensor{
      name, {scheme->type, shape[shape.size() - 2], cols}, scheme->narrow, scheme->fp8_inputs};
  tensor.index = tensors_.size();
  in_context(fmt::format("tensor '{}'", name), [&] {
    parameters_ = sum(parameters_, elements_of(shape));
    tensors_.push_back(
        {in_gguf, scheme->type, cols, elements_of(shape), product(copies, tensor.spec.bytes())});
    bytes_ = sum(bytes_, tensors_.back().bytes);
  });
  values_by_type_[tensor.spec.type] += elements_of(shape);
  return tensor;
}

WeightTensor WeightTable::vector(const Weight& weight, Count layer, Count size, bool bias) {
  WeightTensor tensor{std::string(weight.hugging_face), {ElementType::kF32, 1, size}};
  ElementType type = model_.quant.empty() ? model_.config.dtype : ElementType::kF32;
  if (model_.files) {
    const Stored stored = take(
        weight, layer, bias ? std::span<const std::string_view>(kBiasEndings) : kWeightEndings);
    check(stored, {size});
    tensor.name = stored.name;
    type = stored.entry->type;
  }
  parameters_ = sum(parameters_, size);
  const bool is_gguf_file = model_.files && model_.naming == Naming::kGguf;
  tensors_.push_back(
      {is_gguf_file ? tensor.name : gguf_name(weight, layer, bias ? ".bias" : ".weight"), type, 0,
       size, TensorSpec{type, 1, size}.bytes()});
  bytes_ = sum(bytes_, tensors_.back().bytes);
  return tensor;
}

bool WeightTable::is_known(const std::string& name) const {
  // Old checkpoints keep rotary tables, and some keep a copy of a tied head.
  if (used_.contains(name) || name == "lm_head.weight" || name == kGgufRopeDivisors ||
      name.ends_with("rotary_emb.inv_freq") || (model_.config.drafting && name == kDraftTokenTable))
    return true;
  for (const char* part : {"vision", "visual", "audio", "multi_modal", "mm_projector"}) {
    if (!model_.config.left_out.empty() && name.find(part) != std::string::npos) return true;
  }
  if (model_.purpose == Purpose::kRun) return false;

  const std::size_t last =
      name.find_last_of(name.ends_with("_scales") || name.ends_with("_scale_inv") ? "._" : ".");
  if (!name.ends_with(".bias") && used_modules_.contains(name.substr(0, last))) return true;
  // Masks, tables and scalars, and the parts that are not the text decoder.
  for (const char* part :
       {"scale_inv", ".weight.", ".k_scale", ".v_scale", "exp_probs_b_vl", "tid2eid", ".attn.bias",
        ".masked_bias", "rope_factors", "layer_scalar", "layer_output_scale", "vision", "visual",
        "audio", "multi_modal", "mm_projector", "mtp."}) {
    if (name.find(part) != std::string::npos) return true;
  }
  const std::vector<std::string> parts = split(name, ".");
  return !model_.config.left_out.empty() && parts.size() > 2 &&
         leading_count_or(parts[1], 0) >= std::ssize(model_.config.layers);
}

std::optional<Warning> WeightTable::check_all_used() const {
  std::vector<std::string> unknown;
  for (const auto& [name, stored] : model_.stored_names) {
    if (!is_known(name)) unknown.push_back(stored);
  }
  if (unknown.empty()) return std::nullopt;
  if (model_.config.files == DecoderConfig::kInferred) {
    reject("the architecture '{}' is not supported, and the role of its tensor '{}' is not known",
           model_.config.architecture, unknown.front());
  }
  const std::string complaint =
      fmt::format("'{}' has no place in the {} model that the configuration describes",
                  unknown.front(), model_.config.architecture);
  if (model_.purpose == Purpose::kRun) reject("tensor {}", complaint);
  return Warning{"uncounted_tensors", fmt::format("Tensor {}. The counts leave out {}.", complaint,
                                                  counted(std::ssize(unknown), "such tensor"))};
}

ElementType WeightTable::main_type() const {
  return std::max_element(values_by_type_.begin(), values_by_type_.end(),
                          [](const auto& a, const auto& b) { return a.second < b.second; })
      ->first;
}

}  // namespace rooftree
