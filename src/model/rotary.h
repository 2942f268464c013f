#pragma once

#include <vector>

#include "base/count.h"

namespace rooftree {

// A model's rotary position embedding, with the scalings that stretch it to longer contexts.
struct Rotary {
  enum class Scaling { kNone, kLinear, kLlama3, kYarn };

  double base = 10000;
  bool neighbours = false;  // see Rope
  Scaling scaling = Scaling::kNone;
  double factor = 1;
  double original_context = 0;
  // Pairs that turn more than `fast_turns` times over the original context keep their frequency,
  // those that turn less than `slow_turns` times are divided by `factor`, and the rest are blended.
  double slow_turns = 1;
  double fast_turns = 32;
  bool whole_pair_ramp = true;  // YaRN's blend starts and ends on whole pairs
  double magnitude = 1;         // of the turned queries and keys
  double turned_share = 1;      // of the pairs; the later ones have the frequency 0
  std::vector<float> divisors;  // per pair, if a GGUF file gives them

  // Radians per position, for each pair.
  std::vector<float> frequencies(Count head_dim) const;
};

// YaRN's magnitude for a stretch of `factor`.
double yarn_magnitude(double factor, double weight = 1);

}  // namespace rooftree
