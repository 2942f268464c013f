// The inner loops of the layers that keep a state: the short convolution and the gated delta rule.

#include "kernels/cpu/simd/rows.h"

namespace rooftree::ROOFTREE_ISA {
namespace {

// The convolution copies a block of inputs to the stack, where lanes are channels.
constexpr Count kBlockChannels = 32;
constexpr Count kBlockTokens = 64;
using BlockRow = std::array<float, kBlockChannels>;

HWY_INLINE void gather(const StridedRows& from, Range tokens, Range channels, BlockRow* to) {
  const Count count = channels.end - channels.begin;
  const float* first = from.data + channels.begin * from.channel_step;
  const Count step = from.channel_step;
  for (Count t = tokens.begin; t < tokens.end; ++t, ++to) {
    const float* row = first + t * from.token_step;
    if (step == 1) {
      std::memcpy(to, row, count * sizeof(float));
      continue;
    }
    _Pragma("GCC unroll 8") for (Count c = 0; c < count; ++c)(*to)[c] = row[c * step];
  }
}

HWY_INLINE void convolve_block(const ConvArgs& args, Range channels) {
  const Count count = channels.end - channels.begin;
  const Count earlier = args.width - 1;
  std::array<BlockRow, kMostConvWidth> taps;
  std::array<BlockRow, kMostConvWidth + kBlockTokens> window;
  gather({args.taps, 1, args.width}, {0, args.width}, channels, taps.data());
  gather(args.history, {0, earlier}, channels, window.data());
  for (Count first = 0; first < args.tokens; first += kBlockTokens) {
    const Count tokens = least(kBlockTokens, args.tokens - first);
    gather(args.x, {first, first + tokens}, channels, &window[earlier]);
    for (Count t = 0; t < tokens; ++t) {
      for_each_vector(count, [&](Count at, Count left) {
        Floats sum = args.bias != nullptr ? load_first(args.bias + channels.begin + at, left)
                                          : hn::Zero(kFloats);
        for (Count i = 0; i < args.width; ++i)
          sum =
              hn::MulAdd(load_first(&taps[i][at], left), load_first(&window[t + i][at], left), sum);
        if (args.applies_silu) sum = hn::Div(sum, hn::Add(splat(1), exponential(hn::Neg(sum))));
        store_first(sum, args.y + (first + t) * args.y_step + channels.begin + at, left);
      });
    }
    std::memmove(window.data(), &window[tokens], earlier * sizeof(BlockRow));
  }
  for (Count t = 0; args.new_history != nullptr && t < earlier; ++t) {
    for (Count c = 0; c < count; ++c)
      args.new_history[t * args.history.token_step +
                       (channels.begin + c) * args.history.channel_step] = window[t][c];
  }
}

// What all values of a token share.
struct TokenFactors {
  float q, k;     // that scale them
  float k_dot_q;  // as scaled
};

HWY_INLINE TokenFactors factors_of(const DeltaArgs& args, const DeltaToken& token) {
  const auto dot = [&](const float* a, const float* b) {
    return sum_over(args.key_dim, [&](Floats total, Count at, Count left) {
      return hn::MulAdd(load_first(a + at, left), load_first(b + at, left), total);
    });
  };
  const auto to_unit = [&](const float* x) {
    return args.normalizes ? 1 / __builtin_sqrtf(dot(x, x) + 1e-6F) : 1;
  };
  const float q = to_unit(token.q) * args.y_scale;
  const float k = to_unit(token.k);
  return {q, k, dot(token.k, token.q) * q * k};
}

// One token, on the state's rows of kRows values. Both dot products are taken with the old state,
// since y = decay * S^T q + delta * (k . q). Eight chains of sums cover the FMA's latency.
template <Count kRows>
HWY_INLINE void update_rows(Count key_dim, const DeltaToken& token, TokenFactors factors,
                            Count value, const float* from, float* to) {
  Tile<Floats, kRows, 2> dots;
  for_each_cell<kRows, 2>([&](Count r, Count i) { dots[r][i] = hn::Zero(kFloats); });
  for_each_vector(key_dim, [&](Count at, Count left) {
    const std::array<Floats, 2> k_and_q{load_first(token.k + at, left),
                                        load_first(token.q + at, left)};
    for_each_cell<kRows, 1>([&](Count r, Count /*only*/) {
      const Floats state = pinned(load_first(from + r * key_dim + at, left));
      for (Count i = 0; i < 2; ++i) dots[r][i] = hn::MulAdd(state, k_and_q[i], dots[r][i]);
    });
  });
  std::array<Floats, kRows> gains;
  for_each_cell<kRows, 1>([&](Count r, Count /*only*/) {
    const float delta =
        token.beta * (token.v[value + r] - token.decay * factors.k * sum_of(dots[r][0]));
    token.y[value + r] = token.decay * factors.q * sum_of(dots[r][1]) + delta * factors.k_dot_q;
    gains[r] = splat(delta * factors.k);
  });
  const Floats decay = splat(token.decay);
  const float* keys = token.k;
  for_each_vector(key_dim, [&](Count at, Count left) {
    const Floats k = load_first(keys + at, left);
    for_each_cell<kRows, 1>([&](Count r, Count /*only*/) {
      store_first(
          hn::MulAdd(gains[r], k, hn::Mul(decay, load_first(from + r * key_dim + at, left))),
          to + r * key_dim + at, left);
    });
  });
}

}  // namespace

void convolve(const ConvArgs& args) {
  for (Count first = args.channels.begin; first < args.channels.end; first += kBlockChannels)
    convolve_block(args, {first, least(args.channels.end, first + kBlockChannels)});
}

// The rows of a group stay in L1 for all the tokens. A group has several tiles, so that one's sums
// across lanes overlap with the next one's work.
void delta_rule(const DeltaArgs& args) {
  constexpr Count kTileRows = 4;
  constexpr Count kGroupValues = 4 * kTileRows;
  const Count key_dim = args.key_dim;
  std::array<TokenFactors, kMostDeltaTokens> factors;
  for (Count t = 0; t < args.token_count; ++t) factors[t] = factors_of(args, args.tokens[t]);
  for (Count first = args.values.begin; first < args.values.end; first += kGroupValues) {
    const Count end = least(args.values.end, first + kGroupValues);
    for (Count t = 0; t < args.token_count; ++t) {
      const float* from = t == 0 ? args.state : args.new_state;
      Count value = first;
      for (; value + kTileRows <= end; value += kTileRows)
        update_rows<kTileRows>(key_dim, args.tokens[t], factors[t], value, from + value * key_dim,
                               args.new_state + value * key_dim);
      for (; value < end; ++value)
        update_rows<1>(key_dim, args.tokens[t], factors[t], value, from + value * key_dim,
                       args.new_state + value * key_dim);
    }
  }
}

}  // namespace rooftree::ROOFTREE_ISA
