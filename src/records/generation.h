#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/count.h"
#include "base/error.h"
#include "base/warning.h"

namespace rooftree {

// What speculation did in one run.
struct Drafting {
  // One place in a draft. A draft counts as tested only if those before it were accepted.
  struct Place {
    Count proposed = 0;
    Count tested = 0;
    Count accepted = 0;
  };

  std::string drafter;  // "lookup", or a model's name
  double confidence = 0;
  std::vector<Place> places = {};           // as many as --draft-tokens
  std::vector<Count> steps_by_drafts = {};  // of the target, with 0, 1, ... drafts
  Count backed_off_steps = 0;
  Count drafter_steps = 0;
  Count kv_cache_bytes = 0;  // as allocated for the drafter
  // The parts of Generation::decode_seconds.
  double draft_seconds = 0;
  double verify_seconds = 0;
  double undrafted_seconds = 0;
  std::optional<double> plain_seconds = {};  // for the same tokens, one at a time
  std::optional<double> predicted_speedup = {};

  Count total(Count Place::*field) const {
    Count all = 0;
    for (const Place& place : places) all += place.*field;
    return all;
  }
  Count target_steps() const {
    Count all = 0;
    for (const Count steps : steps_by_drafts) all += steps;
    return all;
  }
};

struct Generation {
  std::string model;
  std::string isa;
  int threads = 1;
  Count kv_cache_bytes = 0;  // as allocated for the target
  Count prompt_tokens = 0;
  double prompt_seconds = 0;
  std::vector<std::int32_t> tokens;
  // For the steps after the prompt's, which gives the first token.
  double decode_seconds = 0;
  std::optional<Drafting> drafting;
  std::vector<Warning> warnings;
};

}  // namespace rooftree
