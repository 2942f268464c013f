#include <gmock/gmock.h>

#include <numeric>

#include "runtime/draft_pacer.h"
#include "runtime/drafters.h"

namespace rooftree {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

std::vector<std::int32_t> lookup(const std::vector<std::int32_t>& history, double confidence,
                                 std::size_t prompt_size = 0) {
  LookupDrafter drafter(confidence);
  drafter.start(std::span(history).first(prompt_size > 0 ? prompt_size : history.size()),
                no_progress);
  drafter.catch_up(history, INFINITY);
  std::vector<std::int32_t> drafts(3);
  drafts.resize(drafter.propose(history, drafts));
  return drafts;
}

TEST(LookupDrafter, ContinuesTheLongestMatchAndThenTheLatest) {
  EXPECT_THAT(lookup({1, 2, 5, 6, 7, 2, 8, 1, 2}, 0), ElementsAre(5, 6, 7));
  EXPECT_THAT(lookup({2, 5, 6, 2, 7, 8, 9, 2}, 0), ElementsAre(7, 8, 9));
  EXPECT_THAT(lookup({9, 4, 5, 4}, 0), ElementsAre(5, 4, 5));
  EXPECT_THAT(lookup({1, 2, 3}, 0), IsEmpty());
  EXPECT_THAT(lookup({1}, 0), IsEmpty());
}

TEST(LookupDrafter, TrustsAShortMatchOnlyOnceSuchMatchesHaveBeenRight) {
  EXPECT_THAT(lookup({1, 2, 3, 4, 5, 6, 7, 1, 2, 3, 4}, 0.7), ElementsAre(5, 6, 7));
  // Pairs of new tokens, and then the same pairs backwards: a match of one token is right in a
  // pair, and between pairs there is nothing to match.
  std::vector<std::int32_t> history(200);
  std::iota(history.begin(), history.end(), 0);
  for (std::int32_t first = 190; first >= 100; first -= 2)
    history.insert(history.end(), {1000 + first, first, first + 1});
  history.push_back(10);
  EXPECT_THAT(lookup(history, 0.7), IsEmpty());
  EXPECT_THAT(lookup(history, 0.7, 200), ElementsAre(11));
}

// A plain step takes 1 s, and a verify step of five drafts 1.25 s. Returns the steps that drafted.
Count drafting_steps(DraftPacer& pacer, Count steps, Count accepted, double draft_seconds) {
  Count drafted = 0;
  for (Count step = 0; step < steps; ++step) {
    const bool drafts = pacer.may_draft();
    drafted += drafts ? 1 : 0;
    pacer.record(drafts ? Round{true, 5, accepted, 0, draft_seconds, 1.25}
                        : Round{.target_seconds = 1});
  }
  return drafted;
}

TEST(DraftPacer, KeepsDraftingWhileItPays) {
  DraftPacer pacer;
  EXPECT_EQ(drafting_steps(pacer, 1000, 1, 0.5), 999);
}

// Each try loses 1 s, and each step allows 1/128 s. So three tries pass the debt of 2 s, and then
// one comes every 128 steps.
TEST(DraftPacer, BacksOffFromWrongOrSlowDraftsAndComesBack) {
  for (const auto& [accepted, draft_seconds] : {std::pair(0, 0.75), std::pair(5, 5.75)}) {
    DraftPacer pacer;
    EXPECT_EQ(drafting_steps(pacer, 40, accepted, draft_seconds), 3);
    EXPECT_EQ(drafting_steps(pacer, 12800, accepted, draft_seconds), 100);
    EXPECT_NEAR(drafting_steps(pacer, 149, 3, 0.75), 60, 1);
    // The credit of 8 s and the debt then last for 11 tries.
    EXPECT_EQ(drafting_steps(pacer, 40, accepted, draft_seconds), 11);
  }
}

TEST(DraftPacer, ChargesCatchingUpAndAllowsForItAfterAPause) {
  DraftPacer pacer;
  pacer.record({.target_seconds = 1});
  pacer.record({.asked = true, .catch_up_seconds = 4, .target_seconds = 1});
  EXPECT_EQ(drafting_steps(pacer, 150, 0, 0), 0);
  EXPECT_DOUBLE_EQ(pacer.catch_up_seconds(), 150.0 / 256);
}

}  // namespace
}  // namespace rooftree
