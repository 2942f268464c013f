#include "runtime/drafters.h"

#include <bit>
#include <cmath>

namespace rooftree {
namespace {

constexpr Count kLongestMatch = 32;
constexpr double kLearningRate = 1.0 / 16;

struct Match {
  Count length = 0;
  Count next = 0;  // the position of the token that followed it
};

// The latest of the longest.
Match longest_match(Drafter::Tokens history) {
  const Count size = std::ssize(history);
  Match best;
  for (Count next = size - 1; next > best.length && best.length < kLongestMatch; --next) {
    Count length = 0;
    while (length < std::min(next, kLongestMatch) &&
           history[next - 1 - length] == history[size - 1 - length])
      ++length;
    if (length > best.length) best = {length, next};
  }
  return best;
}

SequenceSetup for_drafting(SequenceSetup setup) {
  setup.most_rows = ModelDrafter::kMostRows;
  setup.row_logits = false;
  return setup;
}

}  // namespace

std::optional<std::int32_t> confident_token(std::span<const float> logits, double confidence,
                                            const SimdKernels& simd) {
  const std::optional<std::int32_t> token = best_token(logits);
  if (!token || confidence == 0) return token;
  const float total = simd.logsumexp(
      {.type = ElementType::kF32, .count = std::ssize(logits), .a = std::as_bytes(logits).data()});
  return std::exp(logits[*token] - total) < confidence ? std::nullopt : token;
}

void LookupDrafter::start(Tokens prompt, const Progress& /*progress*/) {
  scored_ = std::ssize(prompt);
}

double& LookupDrafter::hit_rate(Count match_length) {
  const auto length = static_cast<unsigned>(match_length);
  return hit_rates_[length < 4 ? length - 1 : std::min<unsigned>(std::bit_width(length), 5)];
}

void LookupDrafter::catch_up(Tokens history, double /*seconds*/) {
  for (; scored_ < std::ssize(history); ++scored_) {
    const Match match = longest_match(history.first(scored_));
    if (match.length == 0) continue;
    double& rate = hit_rate(match.length);
    rate = std::lerp(rate, history[match.next] == history[scored_] ? 1.0 : 0.0, kLearningRate);
  }
}

Count LookupDrafter::propose(Tokens history, std::span<std::int32_t> drafts) {
  const Match match = longest_match(history);
  Count count = 0;
  for (; match.length > 0 && count < std::ssize(drafts); ++count) {
    if (hit_rate(match.length + count) < confidence_) break;
    // A match that ends near the end runs on into the drafts themselves.
    const Count past_end = match.next + count - std::ssize(history);
    drafts[count] = past_end < 0 ? history[match.next + count] : drafts[past_end];
  }
  return count;
}

ModelDrafter::ModelDrafter(SequenceSetup setup, Count target_vocabulary, double confidence,
                           Device& device, const SimdKernels& simd, const Progress& progress)
    : sequence_(for_drafting(std::move(setup)), device, simd, progress),
      shared_vocabulary_(std::min(target_vocabulary, sequence_.vocabulary())),
      confidence_(confidence),
      simd_(simd) {}

void ModelDrafter::start(Tokens prompt, const Progress& progress) {
  std::vector<std::int32_t> own;
  for (const std::int32_t token : prompt) own.push_back(known(token));
  sequence_.prefill(own, progress);
}

void ModelDrafter::append(Tokens tokens) {
  const Stopwatch time;
  std::array<std::int32_t, kMostRows> own{};
  for (std::size_t i = 0; i < tokens.size(); ++i) own[i] = known(tokens[i]);
  sequence_.write(std::span(own).first(tokens.size()));
  sequence_.merge(std::ssize(tokens));
  ++steps_;
  append_seconds_ = time.seconds();
}

// It leaves propose() between 1 and 8 tokens to run, the last of which gives the first draft. If
// time is short, it goes on from what it has with only the latest tokens.
void ModelDrafter::catch_up(Tokens history, double seconds) {
  const Tokens unseen = history.subspan(seen());
  const auto pending_end = pending_.begin() + std::exchange(pending_count_, 0);
  sequence_.merge(
      std::mismatch(pending_.begin(), pending_end, unseen.begin(), unseen.end() - 1).first -
      pending_.begin());
  const double steps = 1 + std::floor(seconds / std::max(append_seconds_, 1e-9));
  const auto missed = static_cast<double>(std::ssize(history) - seen());
  skipped_ += std::llround(std::max(0.0, missed - steps * kMostRows));
  while (std::ssize(history) - seen() > kMostRows) append(history.subspan(seen(), kMostRows));
}

Count ModelDrafter::propose(Tokens history, std::span<std::int32_t> drafts) {
  append(history.subspan(seen()));
  for (Count count = 0;; ++count) {
    const std::span<const float> logits = sequence_.last_logits().first(shared_vocabulary_);
    const std::optional<std::int32_t> token = confident_token(logits, confidence_, simd_);
    if (!token) return count;
    drafts[count] = *token;
    if (count + 1 == std::ssize(drafts)) return count + 1;
    pending_[pending_count_++] = *token;
    sequence_.write(drafts.subspan(count, 1));
    ++steps_;
  }
}

}  // namespace rooftree
