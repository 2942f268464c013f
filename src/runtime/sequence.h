#pragma once

#include <rooftree/kv_window.h>

#include <functional>
#include <optional>

#include "runtime/fill.h"
#include "runtime/step.h"

namespace rooftree {

struct StepRequest {
  Count tokens = 1;
  bool all_logits = false;  // otherwise the last token's
  bool is_prompt = false;
};
// Every step that it builds has the same list of buffers, and the same caches.
using StepBuilder = std::function<PlannedStep(const StepRequest&)>;

// The most tokens of a prompt that run at once. It bounds the activations, and the rings.
inline constexpr Count kPromptChunk = 512;

struct SequenceSetup {
  StepBuilder builder;
  const WeightSource* weights = nullptr;  // null for seeded ones
  Count prompt_chunk = kPromptChunk;
  bool prompt_logits = false;  // for every token of the prompt
  Count most_rows = 1;         // of one write()
  bool row_logits = true;      // for every row of a write(), and not the last alone
};

// One model at work on one sequence. Rows that are written stay pending, past the end of every
// cache's window, until they are merged.
class Sequence {
 public:
  // Checks that the memory is there, then loads the weights.
  Sequence(SequenceSetup setup, Device& device, const SimdKernels& simd, const Progress& progress);

  Count vocabulary() const { return vocabulary_; }
  Count length() const { return length_; }  // without the pending rows
  Count cache_bytes() const {
    return buffer_bytes(buffers_->buffers(), device_.description()).kv_cache;
  }

  const BufferSet& buffers() const { return *buffers_; }
  // The device's memory with the hidden states of the last rows that ran; null if none are
  // captured.
  const std::byte* features() const { return features_; }

  // Runs and merges `prompt`. `after_chunk` gets the positions that have just run.
  void prefill(std::span<const std::int32_t> prompt, const Progress& progress,
               const std::function<void(Range)>& after_chunk = {});
  // [prompt tokens, vocabulary], if the setup asked for them.
  std::span<const float> prompt_logits() const { return prompt_logits_; }

  // Runs `tokens` after the pending rows. Allocates nothing. Throws InputError if they would
  // overwrite a row that is still needed.
  void write(std::span<const std::int32_t> tokens);
  // Keeps the first `rows` pending rows, and forgets the others.
  void merge(Count rows);

  // What follows a row of the last write, or its last row or the prompt.
  std::span<const float> logits(Count row) const;
  std::span<const float> last_logits() const { return logits(logit_rows_ - 1); }

 private:
  // The caches of the layers that have one window.
  struct Ring {
    KvWindow held;
    std::uint32_t window;  // the largest value for layers that see everything
  };

  void find_rings(const Workload& workload);
  void run(Step& step, std::span<const std::int32_t> tokens, bool all_logits);

  SequenceSetup setup_;
  Device& device_;
  const SimdKernels& simd_;
  std::optional<BufferSet> buffers_;
  std::vector<Step> steps_;  // for 1, 2, ... rows
  std::vector<Ring> rings_;
  std::byte* tokens_ = nullptr;
  const std::byte* features_ = nullptr;
  const std::byte* device_logits_ = nullptr;
  std::vector<float> fetched_logits_;  // from a GPU
  const float* logits_ = nullptr;
  Count vocabulary_ = 0;
  Count length_ = 0;
  Count pending_ = 0;
  Count logit_rows_ = 0;
  std::vector<float> prompt_logits_;
};

// The first of the largest. Nothing if a logit is NaN or infinitely large.
std::optional<std::int32_t> best_token(std::span<const float> logits);

}  // namespace rooftree
