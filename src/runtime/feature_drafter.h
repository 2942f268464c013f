#pragma once

#include "runtime/drafters.h"

namespace rooftree {

// The three parts of a block drafter's round. They share one list of buffers.
struct DrafterSteps {
  PlannedStep features;
  PlannedStep block;
  PlannedStep markov;  // the same calls for each draft in turn; none without that head
};

struct FeatureDrafterSetup {
  std::function<DrafterSteps(Count feature_rows)> builder;
  const WeightSource* weights = nullptr;
  Count drafts = 1;
  std::int32_t mask_token = 0;
  bool has_confidence = false;                      // otherwise a draft's probability stands for it
  std::vector<std::int32_t> tokens_of_logits = {};  // empty where they are the same
};

// DFlash and DSpark. Its history is the keys and values of the target's verified hidden states. A
// block is the last token and mask tokens; its rows lie past the history, and never join it.
class FeatureDrafter final : public Drafter {
 public:
  // Features wait until so many have come, or a block needs them, so that a pause costs little.
  static constexpr Count kMostWaiting = 16;

  // `target` outlives this, and lends its embedding and its head.
  FeatureDrafter(FeatureDrafterSetup setup, const Sequence& target, double confidence,
                 Device& device, const SimdKernels& simd, const Progress& progress);

  void start(Tokens /*prompt*/, const Progress& /*progress*/) override {}
  void observe(const Sequence& target, Range positions) override;
  void catch_up(Tokens /*history*/, double /*seconds*/) override { merge_waiting(); }
  Count propose(Tokens history, std::span<std::int32_t> drafts) override;
  Count steps() const override { return blocks_; }
  Count cache_bytes() const override;

  // Of the last block's drafts.
  std::span<const float> logits(Count draft) const {
    return std::span(logits_).subspan(draft * logit_count_, logit_count_);
  }
  double confidence(Count draft) const;

 private:
  Count end() const { return Count{held_.first()} + held_.size(); }
  void merge_waiting();
  void start_afresh_unless_at(Count position);
  // Whether the draft is confident enough. Its logits are then fetched.
  bool finish_draft(Count draft, std::int32_t previous);

  FeatureDrafterSetup setup_;
  Device& device_;
  const SimdKernels& simd_;
  double least_confidence_;
  std::optional<BufferSet> buffers_;
  std::vector<Step> feature_steps_;  // for 1, 2, ... rows
  std::optional<Step> block_;
  std::optional<Step> markov_;

  // Positions count from the start of the history. RoPE depends only on their differences, and so
  // nothing from before a gap can be seen.
  Count origin_ = 0;
  KvWindow held_{0};
  std::uint32_t window_ = 0;  // the longest of any layer
  Count waiting_ = 0;
  Count blocks_ = 0;

  Count feature_bytes_ = 0;  // of one row
  Count logit_count_ = 0;
  std::vector<std::int32_t> block_tokens_;
  std::vector<float> logits_;
  std::vector<float> confidences_;
  // In the device's memory.
  std::byte* features_ = nullptr;
  std::byte* tokens_ = nullptr;
  std::byte* previous_ = nullptr;
  const std::byte* device_logits_ = nullptr;
  const std::byte* device_confidences_ = nullptr;
};

}  // namespace rooftree
