#include <array>

#include "model/blocks/attention_parts.h"

namespace rooftree::blocks {
namespace {

constexpr Weight kDeltaQkv{"linear_attn.in_proj_qkv", "attn_qkv"};
constexpr Weight kDeltaGate{"linear_attn.in_proj_z", "attn_gate"};
constexpr Weight kDeltaBeta{"linear_attn.in_proj_b", "ssm_beta"};
constexpr Weight kDeltaAlpha{"linear_attn.in_proj_a", "ssm_alpha"};
constexpr Weight kDeltaQkvAndGate{"linear_attn.in_proj_qkvz", "attn_qkv_gate|ssm_in"};
constexpr Weight kDeltaBetaAndAlpha{"linear_attn.in_proj_ba", "ssm_beta_alpha|ssm_ba"};
constexpr Weight kMambaInput{"mixer.in_proj", "ssm_in"};
constexpr Weight kMambaSkip{"mixer.D", "ssm_d"};
constexpr Weight kConv{"linear_attn.conv1d", "ssm_conv1d"};
constexpr Weight kStepBias{"linear_attn.dt_bias", "ssm_dt.bias"};
constexpr Weight kDecay{"linear_attn.A_log", "ssm_a"};
constexpr Weight kNorm{"linear_attn.norm", "ssm_norm"};
constexpr Weight kRecurrentOutput{"linear_attn.out_proj", "ssm_out"};
constexpr Weight kKimiDecayDown{"self_attn.f_a_proj", "ssm_f_a"};
constexpr Weight kKimiDecayUp{"self_attn.f_b_proj", "ssm_f_b"};
constexpr Weight kKimiGateDown{"self_attn.g_a_proj", "ssm_g_a"};
constexpr Weight kKimiGateUp{"self_attn.g_b_proj", "ssm_g_b"};
constexpr Weight kKimiGate{"self_attn.g_proj", "ssm_g"};
constexpr Weight kKimiBeta{"self_attn.b_proj", "ssm_beta"};
constexpr std::array<Weight, 3> kKimiConvs{{{"self_attn.q_conv1d", "ssm_conv1d_q"},
                                            {"self_attn.k_conv1d", "ssm_conv1d_k"},
                                            {"self_attn.v_conv1d", "ssm_conv1d_v"}}};
constexpr Weight kShortInput{"conv.in_proj", "shortconv.in_proj"};
constexpr Weight kShortTaps{"conv.conv", "shortconv.conv"};
constexpr Weight kShortOutput{"conv.out_proj", "shortconv.out_proj"};

Recurrence recurrence_of(const Builder& b) {
  return {b.rows / b.shape.batch, b.shape.batch, b.config.state, b.dtype};
}

void convolve(Builder& b, const Weight& weight, Split channels, Count width, bool bias,
              int values) {
  const int taps = b.vector(weight, product(channels.whole, width));
  if (bias) b.table.vector(weight, b.layer, channels.whole, true);
  const CausalConv own{recurrence_of(b), channels.own, width, bias};
  const int state =
      b.state(CausalConv{recurrence_of(b), channels.whole, width}.state_spec(), own.state_spec());
  b.call("causal conv", own, {{values}, {taps}, {state}, {state}, {values}});
}

// Returns the buffer of the result, gated by another part of `values`.
template <class Scan>
int scan(Builder& b, const char* label, const Scan& whole, const Scan& own, Count heads,
         Count step_biases, Count width, int values) {
  const int learned = b.vectors(Role::kGain, {b.table.vector(kStepBias, b.layer, step_biases),
                                              b.table.vector(kDecay, b.layer, heads)});
  const int state = b.state(whole.state_spec(), own.state_spec());
  const int result = b.activations("scanned", b.rows, width);
  b.call(label, own, {{values}, {learned}, {state}, {state}, {result}});
  b.call("recurrent gate", Swiglu{{{b.rows, width, b.dtype}}}, {{values}, {result}, {result}});
  return result;
}

}  // namespace

void add_mixer(Builder& b, const DeltaNet& net, int x, int y) {
  const Split value_heads = b.divided(net.value_heads);
  const Split key_heads = b.groups_for(value_heads, net.key_heads);
  const Split width = value_heads * net.value_dim;
  const Split channels = key_heads * (2 * net.key_dim) + width;
  const int values =
      b.activations("recurrent input", b.rows, (channels + width + value_heads * 2).own);
  std::vector<Projection> parts{{kDeltaQkv, channels, "qkv"}, {kDeltaGate, width, "z"}};
  if (!b.table.has(kDeltaQkv, b.layer, true) && b.table.has(kDeltaQkvAndGate, b.layer, false)) {
    parts = {{kDeltaQkvAndGate, channels + width, "qkv, z"}};
  }
  if (b.table.has(kDeltaBetaAndAlpha, b.layer, false)) {
    parts.push_back({kDeltaBetaAndAlpha, value_heads * 2, "b, a"});
  } else {
    parts.insert(parts.end(), {{kDeltaBeta, value_heads, "b"}, {kDeltaAlpha, value_heads, "a"}});
  }
  b.project("linear attn", {x}, b.config.hidden, parts, false, values);
  convolve(b, kConv, channels, net.conv_width, false, values);
  const DeltaRule whole{recurrence_of(b), key_heads.whole, value_heads.whole, net.key_dim,
                        net.value_dim};
  const DeltaRule own{recurrence_of(b), key_heads.own, value_heads.own, net.key_dim, net.value_dim};
  const int result =
      scan(b, "delta rule", whole, own, net.value_heads, net.value_heads, width.own, values);
  b.norm("recurrent norm", kNorm, product(b.rows, value_heads.own), net.value_dim, {result},
         {result});
  b.project_back("linear attn output", {result}, width, kRecurrentOutput, b.config.hidden, false,
                 y);
}

// The decays' own bytes are not counted: the operator has one for each head.
void add_mixer(Builder& b, const KimiDelta& delta, int x, int y) {
  const Split heads = b.divided(delta.heads);
  const Count dim = delta.head_dim;
  const Split width = heads * dim;
  const int values = b.activations("recurrent input", b.rows, (width * 5 + heads).own + 2 * dim);
  std::vector<Projection> parts{{kQ, width, "q"}, {kK, width, "k"}, {kV, width, "v"}};
  if (b.table.has(kQkv, b.layer, false)) parts = {{kQkv, width * 3, "q, k, v"}};
  parts.insert(parts.end(),
               {{kKimiBeta, heads, "b"},
                {kKimiDecayDown, unsplit(dim), "decay"},
                delta.has_full_rank_gate ? Projection{kKimiGate, width, "gate"}
                                         : Projection{kKimiGateDown, unsplit(dim), "gate"}});
  b.project("linear attn", {x}, b.config.hidden, parts, false, values);
  parts = {{kKimiDecayUp, width, "decay up"}};
  if (!delta.has_full_rank_gate) parts.push_back({kKimiGateUp, width, "gate up"});
  b.project("linear attn", {values}, dim, parts, false, values);
  for (const Weight& taps : kKimiConvs) convolve(b, taps, width, delta.conv_width, false, values);
  const DeltaRule whole{recurrence_of(b), heads.whole, heads.whole, dim, dim};
  const DeltaRule own{recurrence_of(b), heads.own, heads.own, dim, dim};
  const int result = scan(b, "delta rule", whole, own, delta.heads, width.whole, width.own, values);
  b.norm("recurrent norm", kNorm, product(b.rows, heads.own), dim, {result}, {result});
  b.project_back("linear attn output", {result}, width, kOutput, b.config.hidden, false, y);
}

void add_mixer(Builder& b, const ShortConv& conv, int x, int y) {
  const Split width = b.divided(b.config.hidden);
  const int values = b.activations("recurrent input", b.rows, (width * 3).own);
  const Count count = product(b.rows, width.own);
  const auto gate = [&] {
    b.call("conv gate",
           Pointwise{count, 1, b.dtype, {count, b.dtype}, {count, b.dtype}, {0, b.dtype}},
           {{values}, {values}, {values}, {values}});
  };
  b.project("conv", {x}, b.config.hidden, {{kShortInput, width * 3, "input"}}, conv.bias, values);
  gate();
  convolve(b, kShortTaps, width, conv.width, conv.bias, values);
  gate();
  b.project_back("conv output", {values}, width, kShortOutput, b.config.hidden, conv.bias, y);
}

void add_mixer(Builder& b, const Mamba& mamba, int x, int y) {
  const Split heads = b.divided(mamba.heads);
  const Split groups = b.groups_for(heads, mamba.groups);
  const Split width = heads * mamba.head_dim;
  const Split channels = width + groups * (2 * mamba.state_dim);
  const int values = b.activations("recurrent input", b.rows, (width + channels + heads).own);
  b.project("mamba", {x}, b.config.hidden, {{kMambaInput, width + channels + heads, "input"}},
            mamba.bias, values);
  convolve(b, kConv, channels, mamba.conv_width, mamba.conv_bias, values);
  b.table.vector(kMambaSkip, b.layer, mamba.heads);
  const MambaScan whole{recurrence_of(b), heads.whole, mamba.head_dim, mamba.state_dim,
                        groups.whole};
  const MambaScan own{recurrence_of(b), heads.own, mamba.head_dim, mamba.state_dim, groups.own};
  const int result = scan(b, "mamba scan", whole, own, mamba.heads, mamba.heads, width.own, values);
  b.call("recurrent norm", RmsNorm{b.rows, width.own, b.dtype, b.config.eps},
         {{result}, {b.vector(kNorm, width.whole)}, {result}});
  b.project_back("mamba output", {result}, width, kRecurrentOutput, b.config.hidden, mamba.bias, y);
}

}  // namespace rooftree::blocks
