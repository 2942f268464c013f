#include "runtime/sequence.h"

#include <cmath>
#include <limits>

#include "base/format.h"

namespace rooftree {
namespace {

constexpr Count kLastPosition = std::numeric_limits<std::uint32_t>::max();

std::uint32_t narrowed(Count count) {
  return static_cast<std::uint32_t>(std::min(count, kLastPosition));
}

}  // namespace

Sequence::Sequence(SequenceSetup setup, Device& device, const SimdKernels& simd,
                   const Progress& progress)
    : setup_(std::move(setup)), device_(device), simd_(simd) {
  PlannedStep largest = setup_.builder({setup_.prompt_chunk, setup_.prompt_logits, true});
  std::vector<Buffer>& buffers = largest.workload.buffers;
  std::vector<PlannedStep> planned;
  for (Count rows = 1; rows <= setup_.most_rows; ++rows) {
    const Workload& workload =
        planned.emplace_back(setup_.builder({rows, setup_.row_logits})).workload;
    for (std::size_t i = 0; i < buffers.size(); ++i)
      buffers[i].spec.rows = std::max(buffers[i].spec.rows, workload.buffers[i].spec.rows);
  }
  require_memory(largest, device);
  find_rings(largest.workload);

  buffers_.emplace(device, buffers);
  fill_buffers(*buffers_, {.source = setup_.weights, .seed_cache = false}, progress);
  const int logits = largest.workload.find(kLogitsBuffer);
  vocabulary_ = buffers[logits].spec.cols;
  device_logits_ = buffers_->view({logits}).data;
  if (buffers_->is_on_gpu()) fetched_logits_.resize(buffers[logits].spec.elements());
  logits_ = buffers_->is_on_gpu() ? fetched_logits_.data()
                                  : reinterpret_cast<const float*>(device_logits_);
  tokens_ = buffers_->view({largest.workload.find(kTokensBuffer)}).data;
  if (std::ranges::count(buffers, kFeaturesBuffer, &Buffer::name) > 0)
    features_ = buffers_->view({largest.workload.find(kFeaturesBuffer)}).data;
  steps_.reserve(planned.size());
  for (PlannedStep& step : planned) steps_.emplace_back(std::move(step), *buffers_, simd);
}

void Sequence::find_rings(const Workload& workload) {
  for (const Call& call : workload.calls) {
    const auto* attention = std::get_if<Attention>(&call.op);
    if (attention == nullptr) continue;
    const Buffer& keys = workload.buffers[call.bindings[Attention::kKeys].buffer];
    const Ring ring{KvWindow(narrowed(keys.spec.rows / keys.slabs)),
                    narrowed(attention->window > 0 ? attention->window : kLastPosition)};
    if (std::none_of(rings_.begin(), rings_.end(),
                     [&](const Ring& other) { return other.window == ring.window; }))
      rings_.push_back(ring);
  }
}

void Sequence::prefill(std::span<const std::int32_t> prompt, const Progress& progress,
                       const std::function<void(Range)>& after_chunk) {
  const Count size = std::ssize(prompt);
  if (setup_.prompt_logits) {
    const Count bytes = product(size, vocabulary_, sizeof(float));
    if (!buffers_->is_on_gpu() && bytes > device_.available_bytes()) {
      reject("the prompt's logits take {}, which does not fit in memory beside the model",
             format_bytes(bytes));
    }
    prompt_logits_.reserve(size * vocabulary_);
  }
  std::optional<Step> step;
  for (Count at = 0; at < size; at += setup_.prompt_chunk) {
    progress("running the prompt", static_cast<double>(at) / static_cast<double>(size));
    const Count tokens = std::min(setup_.prompt_chunk, size - at);
    if (!step || tokens < setup_.prompt_chunk)
      step.emplace(setup_.builder({tokens, setup_.prompt_logits, true}), *buffers_, simd_);
    run(*step, prompt.subspan(at, tokens), setup_.prompt_logits);
    merge(tokens);
    if (after_chunk) after_chunk({at, at + tokens});
    if (setup_.prompt_logits)
      prompt_logits_.insert(prompt_logits_.end(), logits_, logits_ + tokens * vocabulary_);
  }
}

void Sequence::write(std::span<const std::int32_t> tokens) {
  run(steps_.at(tokens.size() - 1), tokens, setup_.row_logits);
}

void Sequence::run(Step& step, std::span<const std::int32_t> tokens, bool all_logits) {
  const Count rows = pending_ + std::ssize(tokens);
  for (Ring& ring : rings_) {
    ring.held.target_prefix(narrowed(length_), ring.window);
    if (ring.held.size() + rows > ring.held.capacity()) {
      reject("a cache of {} positions is too small for {} new rows after the {} that they need",
             ring.held.capacity(), rows, ring.held.size());
    }
  }
  device_.write(std::as_bytes(tokens), tokens_);
  step.seek(length_ + pending_);
  step.run();
  pending_ = rows;
  logit_rows_ = all_logits ? std::ssize(tokens) : 1;
  if (buffers_->is_on_gpu())
    device_.read(device_logits_, std::as_writable_bytes(
                                     std::span(fetched_logits_).first(logit_rows_ * vocabulary_)));
}

void Sequence::merge(Count rows) {
  pending_ = 0;
  if (rows == 0) return;
  for (Ring& ring : rings_) {
    if (!ring.held.merge(narrowed(length_), narrowed(rows), ring.window))
      reject("a sequence has at most {} positions", kLastPosition);
  }
  length_ += rows;
}

std::span<const float> Sequence::logits(Count row) const {
  return {logits_ + row * vocabulary_, static_cast<std::size_t>(vocabulary_)};
}

std::optional<std::int32_t> best_token(std::span<const float> logits) {
  float largest = -std::numeric_limits<float>::infinity();
  std::int32_t best = 0;
  for (std::int32_t id = 0; id < std::ssize(logits); ++id) {
    if (logits[id] <= largest) [[likely]]
      continue;
    if (!std::isfinite(logits[id])) return std::nullopt;
    largest = logits[id];
    best = id;
  }
  return best;
}

}  // namespace rooftree
