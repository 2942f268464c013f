// What a serving engine's annotation says of one step.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ops/attention.h"

namespace rooftree {

// Sums over some of a step's requests. With q new tokens and k keys in a request, they are the sums
// of q, k, q x q and q x k.
struct Requests {
  Count count = 0;
  Count tokens = 0;
  std::optional<Count> keys = {};
  std::optional<Count> tokens_squared = {};
  std::optional<Count> tokens_by_keys = {};
};

inline constexpr const char* kUnnamedStep = "graph replay";  // in a trace without annotations

struct StepWork {
  Requests prompts = {};
  Requests decodes = {};
  std::string other = {};  // the name of a kind of step whose work is not given

  bool is_known() const { return requests() > 0; }
  Count requests() const { return prompts.count + decodes.count; }
  Count tokens() const { return prompts.tokens + decodes.tokens; }
  // A prompt whose keys are not given is taken to have no earlier ones.
  bool has_keys() const { return decodes.count == 0 || decodes.keys; }
  Count mean_context() const;
  std::string phase() const;
  // "decode, context 1025, batch 32".
  std::string title() const;
  // Steps with one key are repeats of each other.
  std::string key() const;
  // Groups of mean lengths that have the same sums.
  std::vector<Sequences> sequences() const;
};

// Nothing unless `name` is the annotation of a step of vLLM, SGLang or TensorRT-LLM.
std::optional<StepWork> parse_step_annotation(std::string_view name);

}  // namespace rooftree
