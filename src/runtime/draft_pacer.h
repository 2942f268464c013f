#pragma once

#include <algorithm>
#include <cmath>

#include "base/count.h"

namespace rooftree {

// One step of the target model, with the drafting before it.
struct Round {
  bool asked = false;  // the drafter was
  Count drafts = 0;
  Count accepted = 0;
  double catch_up_seconds = 0;
  double draft_seconds = 0;
  double target_seconds = 0;
  double observe_seconds = 0;  // which a pause does not save

  double drafter_seconds() const { return catch_up_seconds + draft_seconds + observe_seconds; }
};

// Decides when drafting pays. It keeps a balance, in plain steps, of what drafts have saved less
// what they have cost, and pauses while that is too far in debt. Every step adds a small allowance,
// which ends a pause, and which bounds the cost of a drafter that never pays.
class DraftPacer {
 public:
  // The first step is plain, to learn what one costs.
  bool may_draft() const { return plain_seconds_ > 0 && balance_ > -kMostDebt; }
  // What the drafter may spend on the tokens that it has missed.
  double catch_up_seconds() const {
    return kCatchUpShare * plain_seconds_ * static_cast<double>(steps_missed_);
  }

  void record(const Round& round) {
    const double seconds = std::max(round.target_seconds, 1e-9);
    if (plain_seconds_ == 0) plain_seconds_ = seconds;
    plain_seconds_ = round.drafts > 0 ? std::min(plain_seconds_, seconds)
                                      : std::lerp(plain_seconds_, seconds, 0.25);
    steps_missed_ = round.asked ? 0 : steps_missed_ + 1;
    const double extra_seconds = round.catch_up_seconds + round.draft_seconds +
                                 (round.drafts > 0 ? seconds - plain_seconds_ : 0);
    // One step that the system interrupts must not end drafting for good.
    const double cost = std::min(kMostCharged, extra_seconds / plain_seconds_);
    balance_ =
        std::min(kMostCredit, balance_ + kAllowance + static_cast<double>(round.accepted) - cost);
  }

 private:
  static constexpr double kAllowance = 1.0 / 128;
  static constexpr double kCatchUpShare = kAllowance / 2;
  static constexpr double kMostCredit = 8;
  static constexpr double kMostDebt = 2;
  static constexpr double kMostCharged = 16;

  double plain_seconds_ = 0;
  double balance_ = 0;
  Count steps_missed_ = 0;
};

}  // namespace rooftree
