#pragma once

#include <array>

#include "runtime/sequence.h"

namespace rooftree {

// With the token before them they make 8 rows, which is the most for which results are
// batch-invariant.
inline constexpr Count kMostDrafts = 7;

// Guesses how a sequence goes on. From one call to the next, `history` only grows.
class Drafter {
 public:
  using Tokens = std::span<const std::int32_t>;

  virtual ~Drafter() = default;
  virtual void start(Tokens prompt, const Progress& progress) = 0;
  // The target's last rows began with `positions`, and those are verified. This follows each chunk
  // of the prompt and each step, also while drafting pauses.
  virtual void observe(const Sequence& /*target*/, Range /*positions*/) {}
  // Takes in what was decoded without it, or as much as it can in about `seconds`. It comes before
  // each propose().
  virtual void catch_up(Tokens history, double seconds) = 0;
  // Fills `drafts` for as long as it is confident, and returns how many.
  virtual Count propose(Tokens history, std::span<std::int32_t> drafts) = 0;
  // That its own model has run since the prompt.
  virtual Count steps() const { return 0; }
  virtual Count cache_bytes() const { return 0; }
};

// Continues the longest earlier match of the sequence's end. Its confidence is how often a match of
// that length was right lately, which it learns from every token, drafted or not.
class LookupDrafter final : public Drafter {
 public:
  explicit LookupDrafter(double confidence) : confidence_(confidence) {}

  void start(Tokens prompt, const Progress& progress) override;
  void catch_up(Tokens history, double seconds) override;
  Count propose(Tokens history, std::span<std::int32_t> drafts) override;

 private:
  double& hit_rate(Count match_length);

  double confidence_;
  Count scored_ = 0;  // tokens of the history
  // For matches of 1, 2, 3, 4 to 7, 8 to 15, and 16 tokens or more. These are the first guesses.
  std::array<double, 6> hit_rates_{0.3, 0.5, 0.65, 0.78, 0.88, 0.93};
};

// Greedy decoding by a smaller model, with caches of its own. Its confidence is the probability
// that it gives its token.
class ModelDrafter final : public Drafter {
 public:
  // The target's vocabulary may be padded to another size.
  ModelDrafter(SequenceSetup setup, Count target_vocabulary, double confidence, Device& device,
               const SimdKernels& simd, const Progress& progress);

  void start(Tokens prompt, const Progress& progress) override;
  void catch_up(Tokens history, double seconds) override;
  Count propose(Tokens history, std::span<std::int32_t> drafts) override;
  Count steps() const override { return steps_; }
  Count cache_bytes() const override { return sequence_.cache_bytes(); }

  static constexpr Count kMostRows = kMostDrafts + 1;

 private:
  std::int32_t known(std::int32_t token) const {
    return token < sequence_.vocabulary() ? token : 0;
  }
  Count seen() const { return sequence_.length() + skipped_; }
  void append(Tokens tokens);

  Sequence sequence_;
  Count shared_vocabulary_;
  double confidence_;
  const SimdKernels& simd_;
  std::array<std::int32_t, kMostDrafts> pending_{};  // the drafts that it has run
  Count pending_count_ = 0;
  Count steps_ = 0;
  Count skipped_ = 0;          // tokens of the history that it had no time for
  double append_seconds_ = 0;  // of the latest
};

// The likeliest token, unless its probability is below `confidence` or the logits are not finite.
std::optional<std::int32_t> confident_token(std::span<const float> logits, double confidence,
                                            const SimdKernels& simd);

}  // namespace rooftree
