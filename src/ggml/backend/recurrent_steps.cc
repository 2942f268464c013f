// The steps of layers that keep a state.

#include <cmath>
#include <string_view>

#include "ggml/backend/step.h"
#include "kernels/cpu/recurrences.h"

namespace rooftree::ggml {
namespace {

float* floats_at(const Rows& rows, const std::array<Count, 3>& place) {
  return reinterpret_cast<float*>(rows.at(place));
}

}  // namespace

// x [width - 1 + tokens, channels, sequences] begins with the state. The taps are [width,
// channels], and the result [channels, tokens, sequences]. A SiLU that follows in place is fused.
std::optional<Step> convolution_step(const Site& site) {
  const Tensor& node = site.node;
  if (!is_all_f32(node, 2)) return std::nullopt;
  const Rows x(*node.src[0]);
  const Rows taps(*node.src[1]);
  const Rows y(node);
  const Count width = taps.size[0];
  if (width > kMostConvWidth || !taps.is_dense()) return std::nullopt;
  const Tensor* next = site.next;
  const bool has_silu = next != nullptr &&
                        Ggml::get().op_description(next) == std::string_view("SILU") &&
                        next->src[0] == &node && next->data == node.data && next->nb == node.nb;
  const auto run = [=](const Workplace& place) {
    cpu::convolve_sequences(place.executor, place.simd, y.size[2], y.size[0], y.size[1],
                            [&](Count sequence) {
                              const float* first = floats_at(x, {0, sequence, 0});
                              return ConvArgs{.history = {first, 1, x.step[1] / kFloat},
                                              .x = {first + width - 1, 1, x.step[1] / kFloat},
                                              .taps = floats_at(taps, {}),
                                              .bias = nullptr,
                                              .y = floats_at(y, {0, sequence, 0}),
                                              .y_step = y.step[1] / kFloat,
                                              .new_history = nullptr,
                                              .channels = {},
                                              .tokens = y.size[1],
                                              .width = width,
                                              .applies_silu = has_silu};
                            });
    return true;
  };
  return Step{.run = run, .nodes = has_silu ? 2 : 1};
}

// q, k and v are [dim, heads, tokens, sequences], and so are the decay's logarithm and beta with
// dim 1. The result is y, in the shape of v, and then the new state. ggml keeps the forms with a
// decay for each key dimension, or with snapshots of earlier states.
std::optional<Step> delta_rule_step(const Site& site) {
  enum SourceIndex { kQ, kK, kV, kLogDecay, kBeta, kState, kSources };
  const Tensor& node = site.node;
  if (!is_all_f32(node, kSources) || node.src[kState] == nullptr) return std::nullopt;
  const Rows q(*node.src[kQ]), k(*node.src[kK]), v(*node.src[kV]);
  const Rows log_decay(*node.src[kLogDecay]), beta(*node.src[kBeta]), state(*node.src[kState]),
      result(node);
  const Count dim = v.size[0], heads = v.size[1], tokens = v.size[2], sequences = v.size[3];
  const Count y_values = dim * v.count();
  const Count state_values = dim * dim * heads * sequences;
  if (q.size[0] != dim || k.size[0] != dim || q.size[3] != sequences || k.size[3] != sequences ||
      log_decay.size[0] != 1 || state.size[0] * state.count() != state_values ||
      !state.is_dense() || result.size[0] * result.count() != y_values + state_values ||
      !result.is_dense())
    return std::nullopt;
  float* y = floats_at(result, {});
  const DeltaArgs all{.state = floats_at(state, {}),
                      .new_state = y + y_values,
                      .key_dim = dim,
                      .values = {0, dim},
                      .tokens = nullptr,
                      .token_count = 0,
                      .normalizes = false,
                      .y_scale = 1 / std::sqrt(static_cast<float>(dim))};
  return Step{[=](const Workplace& place) {
    cpu::scan_heads(place.executor, place.simd, all, sequences * heads, tokens,
                    [&](Count index, Count token) {
                      const std::array at{index % heads, token, index / heads};
                      return DeltaToken{floats_at(q, at),
                                        floats_at(k, at),
                                        floats_at(v, at),
                                        y + ((at[2] * tokens + token) * heads + at[0]) * dim,
                                        std::exp(*floats_at(log_decay, at)),
                                        *floats_at(beta, at)};
                    });
    return true;
  }};
}

}  // namespace rooftree::ggml
