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
};

// Decides when drafting pays. It keeps a balance, in plain steps, of what drafts have saved less
// what they have cost. A loss starts a pause, and each further loss one twice as long. Catching up
// is not charged: a long pause would make its own end look like a loss.
class DraftPacer {
 public:
  // The first step is plain, to learn what one costs.
  bool may_draft() const { return plain_seconds_ > 0 && pause_left_ == 0; }

  void record(const Round& round) {
    const double seconds = std::max(round.target_seconds, 1e-9);
    if (plain_seconds_ == 0) plain_seconds_ = seconds;
    plain_seconds_ = round.drafts > 0 ? std::min(plain_seconds_, seconds)
                                      : std::lerp(plain_seconds_, seconds, 0.25);
    if (!round.asked) {
      pause_left_ = std::max<Count>(0, pause_left_ - 1);
      return;
    }
    const double extra_seconds =
        round.draft_seconds + (round.drafts > 0 ? seconds - plain_seconds_ : 0);
    balance_ += static_cast<double>(round.accepted) - extra_seconds / plain_seconds_;
    if (balance_ >= kMostCredit) {
      balance_ = kMostCredit;
      next_pause_ = kShortestPause;
    } else if (balance_ <= -kMostDebt) {
      balance_ = 0;
      pause_left_ = next_pause_;
      next_pause_ = std::min(2 * next_pause_, kLongestPause);
    }
  }

 private:
  static constexpr double kMostCredit = 8;
  static constexpr double kMostDebt = 2;
  static constexpr Count kShortestPause = 16;  // steps
  static constexpr Count kLongestPause = 256;

  double plain_seconds_ = 0;
  double balance_ = 0;
  Count pause_left_ = 0;
  Count next_pause_ = kShortestPause;
};

}  // namespace rooftree
