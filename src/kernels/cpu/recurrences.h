#pragma once

#include <algorithm>
#include <array>

#include "base/executor.h"
#include "kernels/cpu/simd_kernels.h"

// How the recurrences are shared among threads, for our own operands and for ggml's.
namespace rooftree::cpu {

// args_of(sequence) gives all but the channels.
template <class ArgsOf>
void convolve_sequences(Executor& executor, const SimdKernels& simd, Count sequences,
                        Count channels, Count tokens, const ArgsOf& args_of) {
  constexpr Count kChannelsEach = 64;  // whole cache lines of y
  const Count parts = ceil_div(channels, kChannelsEach);
  executor.for_items(sequences * parts, kChannelsEach * (tokens + 3), [&](Range items) {
    for (Count item = items.begin; item < items.end; ++item) {
      ConvArgs args = args_of(item / parts);
      args.channels = {item % parts * kChannelsEach,
                       std::min(channels, (item % parts + 1) * kChannelsEach)};
      simd.convolve(args);
    }
  });
}

// `all` has the states of every head, [head][value][key_dim], and the values of one. Heads are
// counted through the sequences, and token_of(head, token) gives a DeltaToken. Each row of a state
// is independent of the others, so the threads divide the rows, however few heads there are.
template <class TokenOf>
void scan_heads(Executor& executor, const SimdKernels& simd, const DeltaArgs& all, Count heads,
                Count tokens, const TokenOf& token_of) {
  constexpr Count kValuesEach = 16;
  const Count value_dim = all.values.end;
  const Count parts = ceil_div(value_dim, kValuesEach);
  executor.for_items(heads * parts, kValuesEach * all.key_dim * tokens, [&](Range items) {
    for (Count head = items.begin / parts; head * parts < items.end; ++head) {
      std::array<DeltaToken, kMostDeltaTokens> some;
      DeltaArgs args = all;
      args.state += head * value_dim * all.key_dim;
      args.new_state += head * value_dim * all.key_dim;
      args.values = {std::max<Count>(0, items.begin - head * parts) * kValuesEach,
                     std::min(value_dim, (items.end - head * parts) * kValuesEach)};
      args.tokens = some.data();
      for (Count first = 0; first < tokens; first += kMostDeltaTokens) {
        args.token_count = std::min(kMostDeltaTokens, tokens - first);
        for (Count t = 0; t < args.token_count; ++t) some[t] = token_of(head, first + t);
        simd.delta_rule(args);
        args.state = args.new_state;
      }
    }
  });
}

}  // namespace rooftree::cpu
