#include "runtime/generator.h"

namespace rooftree {
namespace {

std::int32_t token_at(Count position, std::span<const float> logits) {
  if (const auto token = best_token(logits)) return *token;
  throw CheckError(
      fmt::format("the logits after position {} are not finite: the weights are damaged, or a "
                  "value overflowed f16 (try --kv f32)",
                  position - 1));
}

}  // namespace

Generator::Generator(Sequence& target, std::span<const std::int32_t> prompt, Count new_tokens,
                     const DraftSettings& drafting)
    : target_(target),
      drafting_(drafting),
      prompt_size_(std::ssize(prompt)),
      final_size_(prompt_size_ + new_tokens) {
  history_.reserve(final_size_);
  history_.assign(prompt.begin(), prompt.end());
}

void Generator::prefill(const Progress& progress) {
  target_.prefill(history_, progress, [&](Range positions) {
    if (drafting_.drafter != nullptr) drafting_.drafter->observe(target_, positions);
  });
  if (drafting_.drafter != nullptr) drafting_.drafter->start(history_, progress);
  const std::int32_t first = token_at(prompt_size_, target_.last_logits());
  if (tokens_left() > 0) history_.push_back(first);
}

void Generator::draft(std::span<std::int32_t> drafts, Round& round) {
  round.asked = drafting_.drafter != nullptr && !drafts.empty() &&
                (!drafting_.backs_off || pacer_.may_draft());
  if (!round.asked) return;
  const Stopwatch catching_up;
  drafting_.drafter->catch_up(history_, drafting_.backs_off ? pacer_.catch_up_seconds() : INFINITY);
  round.catch_up_seconds = catching_up.seconds();
  const Stopwatch proposing;
  round.drafts = drafting_.drafter->propose(history_, drafts);
  round.draft_seconds = proposing.seconds();
}

Round Generator::step() {
  Round round;
  std::array<std::int32_t, kMostDrafts + 1> rows{history_.back()};
  draft(std::span(rows).subspan(1, std::min(drafting_.most_drafts, tokens_left() - 1)), round);

  const Stopwatch verifying;
  // The rows that the last step accepted have waited until now, for replay_plainly().
  target_.merge(std::ssize(history_) - 1 - target_.length());
  target_.write(std::span(rows).first(round.drafts + 1));
  for (;; ++round.accepted) {
    history_.push_back(token_at(std::ssize(history_), target_.logits(round.accepted)));
    if (round.accepted == round.drafts || history_.back() != rows[round.accepted + 1]) break;
  }
  round.target_seconds = verifying.seconds();
  if (drafting_.drafter != nullptr) {
    const Stopwatch observing;
    drafting_.drafter->observe(target_, {target_.length(), target_.length() + 1 + round.accepted});
    round.observe_seconds = observing.seconds();
  }
  pacer_.record(round);
  return round;
}

double Generator::replay_plainly() {
  const Stopwatch time;
  target_.merge(0);
  for (Count position = target_.length() + 1; position < std::ssize(history_); ++position) {
    target_.write(std::span(history_).subspan(position - 1, 1));
    if (const auto token = token_at(position, target_.last_logits()); token != history_[position]) {
      throw CheckError(fmt::format("at position {}, drafting gave token {} and plain decoding {}",
                                   position, history_[position], token));
    }
  }
  return time.seconds();
}

}  // namespace rooftree
