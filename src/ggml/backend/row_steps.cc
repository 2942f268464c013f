// The steps that work on one row at a time.

#include <algorithm>
#include <cmath>
#include <string_view>

#include "ggml/backend/step.h"

namespace rooftree::ggml {
namespace {

using enum ElementType;
using RowFunction = SimdKernels::RowFunction SimdKernels::*;

// body(place), for the place of each row.
template <class Body>
void for_each_place(const Workplace& place, const Rows& rows, Count values_each, const Body& body) {
  place.executor.for_items(rows.count(), values_each, [&](Range range) {
    for (Count row = range.begin; row < range.end; ++row) body(rows.place_of(row));
  });
}

// y = function(a, b), where b may be absent, or have fewer rows.
Step rowwise_step(RowFunction function, const Rows& a, const std::optional<Rows>& b, const Rows& y,
                  float constant) {
  return {[=](const Workplace& place) {
    for_each_place(place, y, y.size[0], [&](const std::array<Count, 3>& row) {
      (place.simd.*function)({.type = kF32,
                              .count = y.size[0],
                              .a = a.at(row),
                              .b = b ? b->at(row) : nullptr,
                              .y = y.at(row),
                              .constant = constant});
    });
    return true;
  }};
}

bool is_binary_on_rows(const Tensor& node) {
  return is_all_f32(node, 2) && node.src[1]->ne[0] == node.ne[0];
}

std::optional<Step> binary_step(const Tensor& node, RowFunction function) {
  if (!is_binary_on_rows(node)) return std::nullopt;
  return rowwise_step(function, Rows(*node.src[0]), Rows(*node.src[1]), Rows(node), 1);
}

// With one source, the gate and the other factor are the halves of its rows.
std::optional<Step> gate_step(const Tensor& node, RowFunction function) {
  if (!is_all_f32(node, 2)) return std::nullopt;
  Rows gate(*node.src[0]);
  Rows up(node.src[1] != nullptr ? *node.src[1] : *node.src[0]);
  const bool is_swapped = node.op_params[1] != 0;
  if (node.src[1] == nullptr) (is_swapped ? gate : up).data += node.ne[0] * sizeof(float);
  return rowwise_step(function, gate, up, Rows(node), 0);
}

}  // namespace

std::optional<Step> add_step(const Site& site) { return binary_step(site.node, &SimdKernels::add); }

std::optional<Step> multiply_step(const Site& site) {
  return binary_step(site.node, &SimdKernels::multiply);
}

std::optional<Step> swiglu_step(const Site& site) {
  return gate_step(site.node, &SimdKernels::swiglu);
}

std::optional<Step> silu_step(const Site& site) {
  if (!is_all_f32(site.node, 1)) return std::nullopt;
  return rowwise_step(&SimdKernels::swiglu, Rows(*site.node.src[0]), std::nullopt, Rows(site.node),
                      0);
}

std::optional<Step> geglu_step(const Site& site) {
  return gate_step(site.node, &SimdKernels::geglu);
}

// A gain that is then multiplied in place is fused, since nothing can read the values in between.
std::optional<Step> rms_norm_step(const Site& site) {
  const Tensor& node = site.node;
  if (!is_all_f32(node, 1)) return std::nullopt;
  const Tensor* next = site.next;
  const bool has_gain = next != nullptr &&
                        Ggml::get().op_description(next) == std::string_view("MUL") &&
                        next->src[0] == &node && next->data == node.data && next->nb == node.nb &&
                        next->src[1]->data != node.data && is_binary_on_rows(*next);
  Step step = rowwise_step(&SimdKernels::rms_norm, Rows(*node.src[0]),
                           has_gain ? std::optional(Rows(*next->src[1])) : std::nullopt, Rows(node),
                           float_parameter(node, 0));
  step.nodes = has_gain ? 2 : 1;
  return step;
}

// x [head_dim, heads, tokens], positions [tokens], and optionally a divisor for each frequency.
std::optional<Step> rope_step(const Site& site) {
  enum Parameter { kDims = 1, kMode, kBase = 5, kScale, kYarnMix, kMagnitude, kSections = 11 };
  enum Mode { kNeighbours = 0, kHalves = 2 };
  const Tensor& node = site.node;
  const Count dims = node.op_params[kDims];
  const int mode = node.op_params[kMode];
  const auto has_heads_in_a_row = [](const Tensor& of) {
    return has_rows_of(of, kF32) && of.nb[1] == of.ne[0] * sizeof(float);
  };
  if (!has_heads_in_a_row(node) || !has_heads_in_a_row(*node.src[0]) || has_sources_from(node, 3) ||
      (mode != kNeighbours && mode != kHalves) || dims > kMaxRopeDim ||
      float_parameter(node, kYarnMix) != 0 || float_parameter(node, kMagnitude) != 1 ||
      std::any_of(node.op_params.begin() + kSections, node.op_params.end(),
                  [](std::int32_t value) { return value != 0; }))
    return std::nullopt;

  std::vector<float> frequencies(dims / 2);
  for (Count pair = 0; pair < dims / 2; ++pair) {
    const double exponent = -2 * static_cast<double>(pair) / static_cast<double>(dims);
    frequencies[pair] = static_cast<float>(float_parameter(node, kScale) *
                                           std::pow(float_parameter(node, kBase), exponent));
  }
  const auto* positions = static_cast<const std::int32_t*>(node.src[1]->data);
  const auto* divisors =
      node.src[2] != nullptr ? static_cast<const float*>(node.src[2]->data) : nullptr;
  const Rows x(*node.src[0]);
  Rows tokens(node);
  tokens.size[1] = 1;
  return Step{[=](const Workplace& place) {
    std::array<float, kMaxRopeDim / 2> divided;
    for (Count pair = 0; divisors != nullptr && pair < dims / 2; ++pair)
      divided[pair] = frequencies[pair] / divisors[pair];
    for_each_place(place, tokens, x.size[0] * x.size[1], [&](const std::array<Count, 3>& token) {
      place.simd.rope({.type = kF32,
                       .x = x.at(token),
                       .y = tokens.at(token),
                       .frequencies = divisors != nullptr ? divided.data() : frequencies.data(),
                       .heads = x.size[1],
                       .head_dim = x.size[0],
                       .dims = dims,
                       .position = positions[token[1]],
                       .neighbours = mode == kNeighbours,
                       .bypass_cache = false});
    });
    return true;
  }};
}

// Rounds each row of x into the row of the cache that its index names.
std::optional<Step> set_rows_step(const Site& site) {
  const Tensor& node = site.node;
  const std::optional<ElementType> stored = element_type_of(node);
  const bool is_wide = has_rows_of(*node.src[1], kI64);
  if (!stored || !is_float(*stored) || !has_rows_of(node, *stored) ||
      !has_rows_of(*node.src[0], kF32) || (!is_wide && !has_rows_of(*node.src[1], kI32)))
    return std::nullopt;
  return Step{[type = *stored, is_wide, x = Rows(*node.src[0]), indices = Rows(*node.src[1]),
               cache = Rows(node)](const Workplace& place) {
    std::atomic<bool> is_valid = true;
    for_each_place(place, x, x.size[0], [&](const std::array<Count, 3>& row) {
      const std::byte* list = indices.at({row[1], row[2], 0});
      const Count cell = is_wide ? reinterpret_cast<const std::int64_t*>(list)[row[0]]
                                 : reinterpret_cast<const std::int32_t*>(list)[row[0]];
      if (cell < 0 || cell >= cache.size[1]) return is_valid.store(false);
      place.simd.store_as(type, reinterpret_cast<const float*>(x.at(row)), x.size[0],
                          cache.at({cell, row[1], row[2]}), cache.step[0]);
    });
    return is_valid.load();
  }};
}

}  // namespace rooftree::ggml
