#include "runtime/feature_drafter.h"

#include <cmath>

namespace rooftree {

FeatureDrafter::FeatureDrafter(FeatureDrafterSetup setup, const Sequence& target, double confidence,
                               Device& device, const SimdKernels& simd, const Progress& progress)
    : setup_(std::move(setup)), device_(device), simd_(simd), least_confidence_(confidence) {
  DrafterSteps largest = setup_.builder(kMostWaiting);
  const Workload workload = largest.block.workload;
  require_memory(largest.block, device);
  buffers_.emplace(device, workload.buffers);
  buffers_->borrow_from(target.buffers());
  fill_buffers(*buffers_, {.source = setup_.weights, .seed_cache = false}, progress);

  Count capacity = 0;
  for (const Call& call : workload.calls) {
    const auto* attention = std::get_if<Attention>(&call.op);
    if (attention == nullptr) continue;
    const Count own = buffers_->view(call.bindings[Attention::kKeys]).capacity;
    capacity = std::max(capacity, own);
    window_ = std::max(
        window_,
        static_cast<std::uint32_t>(attention->window > 0 ? std::min(own, attention->window) : own));
  }
  held_ = KvWindow(static_cast<std::uint32_t>(capacity));

  const auto spec_named = [&](std::string_view name) {
    return workload.buffers[workload.find(name)].spec;
  };
  const auto memory = [&](std::string_view name) {
    return buffers_->view({workload.find(name)}).data;
  };
  features_ = memory(kFeaturesBuffer);
  feature_bytes_ = spec_named(kFeaturesBuffer).row_bytes();
  tokens_ = memory(kTokensBuffer);
  block_tokens_.assign(spec_named(kTokensBuffer).rows, setup_.mask_token);
  device_logits_ = memory(kDraftLogitsBuffer);
  logit_count_ = spec_named(kDraftLogitsBuffer).cols;
  logits_.resize(setup_.drafts * logit_count_);
  confidences_.resize(setup_.drafts);

  feature_steps_.reserve(kMostWaiting);
  for (Count rows = 1; rows <= kMostWaiting; ++rows)
    feature_steps_.emplace_back(setup_.builder(rows).features, *buffers_, simd);
  block_.emplace(std::move(largest.block), *buffers_, simd);
  if (largest.markov.plans.empty()) return;
  markov_.emplace(std::move(largest.markov), *buffers_, simd);
  previous_ = memory(kPreviousTokensBuffer);
  device_confidences_ = memory(kConfidencesBuffer);
}

Count FeatureDrafter::cache_bytes() const {
  return buffer_bytes(buffers_->buffers(), device_.description()).kv_cache;
}

double FeatureDrafter::confidence(Count draft) const {
  return 1 / (1 + std::exp(-static_cast<double>(confidences_[draft])));
}

void FeatureDrafter::start_afresh_unless_at(Count position) {
  if (origin_ + end() + waiting_ == position) return;
  held_.reset();
  waiting_ = 0;
  origin_ = position;
}

void FeatureDrafter::observe(const Sequence& target, Range positions) {
  start_afresh_unless_at(positions.begin);
  for (Count done = 0; done < positions.size();) {
    const Count rows = std::min(kMostWaiting - waiting_, positions.size() - done);
    device_.copy(target.features() + done * feature_bytes_, features_ + waiting_ * feature_bytes_,
                 rows * feature_bytes_);
    waiting_ += rows;
    done += rows;
    if (waiting_ == kMostWaiting) merge_waiting();
  }
}

void FeatureDrafter::merge_waiting() {
  if (waiting_ == 0) return;
  Step& step = feature_steps_[waiting_ - 1];
  step.seek(end());
  step.run();
  held_.merge(static_cast<std::uint32_t>(end()),
              static_cast<std::uint32_t>(std::exchange(waiting_, 0)), window_);
}

bool FeatureDrafter::finish_draft(Count draft, std::int32_t previous) {
  if (markov_) {
    const std::size_t calls = markov_->calls().size() / setup_.drafts;
    const std::size_t head = (draft + 1) * calls - 1;
    device_.write(std::as_bytes(std::span(&previous, 1)), previous_ + draft * sizeof previous);
    for (std::size_t call = draft * calls; call < head; ++call) markov_->run_call(call);
    if (setup_.has_confidence) {
      device_.read(device_confidences_ + draft * sizeof(float),
                   std::as_writable_bytes(std::span(confidences_).subspan(draft, 1)));
      if (!(confidence(draft) >= least_confidence_)) return false;
    }
    markov_->run_call(head);
  }
  const Count first = draft * logit_count_;
  device_.read(device_logits_ + first * sizeof(float),
               std::as_writable_bytes(std::span(logits_).subspan(first, logit_count_)));
  return true;
}

// The last token has not been through the target, so its position is the first without a feature.
Count FeatureDrafter::propose(Tokens history, std::span<std::int32_t> drafts) {
  start_afresh_unless_at(std::ssize(history) - 1);
  merge_waiting();
  std::int32_t previous = block_tokens_.front() = history.back();
  device_.write(std::as_bytes(std::span(block_tokens_)), tokens_);
  block_->seek(end());
  block_->run();
  ++blocks_;
  const Count most = std::min(setup_.drafts, std::ssize(drafts));
  for (Count count = 0; count < most; ++count) {
    if (!finish_draft(count, previous)) return count;
    const std::optional<std::int32_t> best =
        confident_token(logits(count), setup_.has_confidence ? 0 : least_confidence_, simd_);
    if (!best) return count;
    drafts[count] = previous =
        setup_.tokens_of_logits.empty() ? *best : setup_.tokens_of_logits[*best];
  }
  return most;
}

}  // namespace rooftree
