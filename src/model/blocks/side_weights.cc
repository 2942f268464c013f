#include <algorithm>
#include <array>
#include <cstring>

#include "model/blocks/builder.h"

namespace rooftree::blocks {
namespace {

// These mix the several residual streams of DeepSeek V4, Kimi K3 and Gemma 3n.
constexpr auto kSideMatrices = std::to_array<std::string_view>(
    {"hc_attn_fn", "hc_ffn_fn", "output_hc_fn", "altup_proj", "altup_unembd_proj", "altup_router",
     "altup_correct_coef", "altup_predict_coef", "laurel_l", "laurel_r"});
constexpr auto kSideValues = std::to_array<std::string_view>(
    {"hc_attn_base", "hc_attn_scale", "hc_ffn_base", "hc_ffn_scale", "output_hc_base",
     "output_hc_scale", "attn_res_score", "ffn_res_score", "output_res_score",
     "altup_correct_scale", "exp_probs_b"});

std::optional<SideWeight::Kind> kind_of(std::string_view stem) {
  if (std::ranges::count(kSideMatrices, stem) > 0) return SideWeight::kMatrix;
  if (std::ranges::count(kSideValues, stem) > 0) return SideWeight::kValues;
  if (stem.ends_with("_norm") || stem == "attn_norm_2" || stem == "ffn_norm_exps")
    return SideWeight::kNorm;
  return std::nullopt;
}

void apply_values(Builder& b, const char* label, int values, Count cols) {
  const int side = b.activations("side", b.rows, cols);
  const Count count = product(b.rows, cols);
  b.call(label, Pointwise{count, 1, b.dtype, {count, b.dtype}, {cols, b.dtype}, {0, b.dtype}},
         {{side}, {values}, {side}, {side}});
}

}  // namespace

void add_side_weights(Builder& b, const std::vector<SideWeight>& weights) {
  for (const SideWeight& side : weights) {
    if (side.kind == SideWeight::kValues) {
      apply_values(b, side.label, b.vector(side.weight, side.cols), side.cols);
      continue;
    }
    const int x = b.activations("side", b.rows, side.cols);
    if (side.kind == SideWeight::kNorm) {
      b.norm("rms norm", side.weight, b.rows, side.cols, {x}, {x});
      continue;
    }
    const Matrix matrix = b.matrix(side.weight, unsplit(side.rows), unsplit(side.cols),
                                   MatrixKind::kMixing, unsplit(side.copies));
    b.multiply(side.label, b.rows, {x}, matrix, {},
               {b.activations("side", b.rows, product(side.copies, side.rows))}, side.copies);
  }
}

void add_leftover_weights(Builder& b, Count layer, std::string_view only) {
  const std::size_t prefix = layer < 0 ? 0 : fmt::formatted_size("blk.{}.", layer);
  for (const std::string_view name : b.table.unused(layer)) {
    std::string_view stem = name.substr(prefix);
    if (stem.ends_with(".weight")) stem.remove_suffix(std::strlen(".weight"));
    const std::optional<SideWeight::Kind> kind = kind_of(stem);
    if (!kind || (!only.empty() && stem != only)) continue;
    const TensorEntry& entry = b.table.entry(std::string(name));
    SideWeight side{{{}, stem, layer >= 0}, *kind, entry.spec().elements()};
    if (side.cols == 0) continue;
    if (kind == SideWeight::kMatrix) {
      side.cols = entry.spec().cols;
      side.copies = entry.shape.size() > 2 ? entry.shape.front() : 1;
      side.rows = entry.spec().rows / side.copies;
    }
    add_side_weights(b, {side});
  }
  if (!only.empty()) return;
  for (const std::string& name : b.table.unused(layer)) {
    const std::string module = name.substr(0, name.rfind('.'));
    const Count size = b.table.entry(name).spec().elements();
    if (!name.ends_with(".bias") || !b.table.has_used_module(module) || size == 0) continue;
    const Weight weight{{}, std::string_view(module).substr(prefix), layer >= 0};
    apply_values(b, "bias add", b.vector(weight, size, true), size);
  }
}

}  // namespace rooftree::blocks
