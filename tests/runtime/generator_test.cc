#include "runtime/generator.h"

#include <gtest/gtest.h>

#include "base/random.h"
#include "runtime/heap_count.h"
#include "runtime/small_models.h"
#include "support/kernel_types.h"
#include "support/refusal.h"

namespace rooftree {
namespace {

constexpr std::array kPrompt{3, 14, 15, 92, 65, 35, 89, 79, 32, 38, 46};
constexpr Count kNoWrap = 2000;

// Knows the answer, and spoils each draft with the given chance.
class ScriptedDrafter final : public Drafter {
 public:
  ScriptedDrafter(Tokens answer, std::uint32_t percent_wrong)
      : answer_(answer), percent_wrong_(percent_wrong) {}

  void start(Tokens /*prompt*/, const Progress& /*progress*/) override {}
  void catch_up(Tokens /*history*/, double /*seconds*/) override {}
  Count propose(Tokens history, std::span<std::int32_t> drafts) override {
    const Count count = std::min<Count>(std::ssize(drafts), random_bits(1, draws_++) % 10);
    for (Count i = 0; i < count; ++i) {
      const int error = random_bits(1, draws_++) % 100 < percent_wrong_ ? 1 : 0;
      drafts[i] = (answer_[history.size() - kPrompt.size() + i] + error) % kSmallVocabulary;
    }
    return count;
  }

 private:
  Tokens answer_;
  std::uint32_t percent_wrong_;
  std::uint32_t draws_ = 0;
};

// Seeded models repeat themselves, so the logits show more than the tokens do.
struct Decoded {
  std::vector<std::int32_t> tokens;
  std::vector<float> logits;  // of every step's accepted rows
  Count drafts = 0;
  Count accepted = 0;
};

Decoded decode(SequenceSetup setup, CpuDevice& device, Count tokens, Drafter* drafter = nullptr) {
  Sequence target(std::move(setup), device, best_kernels(), no_progress);
  Generator generator(target, kPrompt, tokens, {drafter, kMostDrafts, false});
  generator.prefill(no_progress);
  Decoded decoded;
  while (generator.tokens_left() > 0) {
    const Round round = generator.step();
    decoded.drafts += round.drafts;
    decoded.accepted += round.accepted;
    for (Count row = 0; row <= round.accepted; ++row)
      decoded.logits.insert(decoded.logits.end(), target.logits(row).begin(),
                            target.logits(row).end());
  }
  decoded.tokens.assign(generator.tokens().begin(), generator.tokens().end());
  return decoded;
}

// Plain decoding, on one thread and a cache that never wraps, is the yardstick.
void expect_drafts_change_nothing(const Model& model, ElementType kv, Count tokens, int threads) {
  CpuDevice one_thread(1);
  const Decoded plain = decode(small_setup(model, one_thread, kNoWrap, kv), one_thread, tokens);
  CpuDevice device(threads);
  for (const std::uint32_t percent_wrong : {20, 100}) {
    ScriptedDrafter drafter(plain.tokens, percent_wrong);
    const Decoded drafted =
        decode(small_setup(model, device, kMostDrafts, kv), device, tokens, &drafter);
    EXPECT_EQ(drafted.tokens, plain.tokens);
    EXPECT_TRUE(drafted.logits == plain.logits) << percent_wrong << "% wrong";
    EXPECT_GT(drafted.drafts, drafted.accepted);
    EXPECT_EQ(drafted.accepted > 0, percent_wrong < 100);
  }
}

TEST(Speculation, ChangesNoBitForAnyWeightType) {
  for (const char* type : kWeightTypes) {
    SCOPED_TRACE(type);
    expect_drafts_change_nothing(small_model(kMixedModel, parse_element_type(type)),
                                 ElementType::kF16, 70, 2);
  }
}

TEST(Speculation, ChangesNoBitOnAnyThreadCount) {
  for (const int threads : {1, 2, 3}) {
    SCOPED_TRACE(threads);
    for (const char* keys : {kFullModel, kExpertModel})
      expect_drafts_change_nothing(small_model(keys, ElementType::kQ4_0), ElementType::kBf16, 70,
                                   threads);
  }
}

// The ring is exactly the window and the drafts. The positions reach a second partition's stripe.
TEST(Speculation, ChangesNoBitOverManyWraps) {
  for (const ElementType kv : {ElementType::kF32, ElementType::kQ8_0})
    expect_drafts_change_nothing(small_model(kWindowedModel, ElementType::kQ8_0), kv, 650, 2);
}

TEST(Sequence, RefusesRowsThatWouldOverwriteHistory) {
  CpuDevice device(1);
  const Model model = small_model(kWindowedModel, ElementType::kQ4_0);
  Sequence sequence(small_setup(model, device), device, best_kernels(), no_progress);
  sequence.prefill(std::vector(70, 1), no_progress);
  sequence.write(std::span(kPrompt).first(8));
  EXPECT_REFUSED(sequence.write(std::span(kPrompt).first(1)),
                 "64 positions is too small for 9 new rows after the 56");
}

// A model that drafts for itself is wrong only if its own cache is.
TEST(ModelDrafter, KeepsItsHistoryWholeThroughRejectionsAndPauses) {
  CpuDevice device(2);
  const Model model = small_model(kWindowedModel, ElementType::kQ8_0);
  Sequence follower(small_setup(model, device, kNoWrap), device, best_kernels(), no_progress);
  ModelDrafter drafter(small_setup(model, device), kSmallVocabulary, 0, device, best_kernels(),
                       no_progress);
  std::vector history(kPrompt.begin(), kPrompt.end());
  follower.prefill(history, no_progress);
  drafter.start(history, no_progress);
  std::uint32_t draws = 0;
  const auto below = [&](std::uint32_t limit) {
    return static_cast<int>(random_bits(2, draws++) % limit);
  };
  const auto append = [&](std::int32_t token) {
    history.push_back(token);
    follower.write(std::span(history).last(1));
    follower.merge(1);
  };
  while (history.size() < 600) {
    for (int missed = below(4) == 0 ? below(90) : 0; missed >= 0; --missed)
      append(below(kSmallVocabulary));
    std::array<std::int32_t, kMostDrafts> drafts{};
    drafter.catch_up(history, INFINITY);
    ASSERT_EQ(drafter.propose(history, drafts), kMostDrafts);
    for (int i = 0, accepted = below(kMostDrafts + 1); i < accepted; ++i) {
      ASSERT_EQ(drafts[i], best_token(follower.last_logits())) << "at " << history.size();
      append(drafts[i]);
    }
  }
}

TEST(ModelDrafter, SkipsWhatItHasNoTimeToCatchUpOn) {
  CpuDevice device(2);
  const Model model = small_model(kWindowedModel, ElementType::kQ8_0);
  ModelDrafter drafter(small_setup(model, device), kSmallVocabulary, 0, device, best_kernels(),
                       no_progress);
  std::vector history(kPrompt.begin(), kPrompt.end());
  drafter.start(history, no_progress);
  for (int i = 0; i < 100; ++i) history.push_back(i % kSmallVocabulary);
  drafter.catch_up(history, 0);
  std::array<std::int32_t, 1> draft{};
  ASSERT_EQ(drafter.propose(history, draft), 1);

  history.erase(history.begin() + kPrompt.size(), history.end() - 8);  // one step's rows
  Sequence follower(small_setup(model, device, kNoWrap), device, best_kernels(), no_progress);
  follower.prefill(history, no_progress);
  EXPECT_EQ(draft[0], best_token(follower.last_logits()));
}

TEST(Generator, DecodingAllocatesNothing) {
  CpuDevice device(2);
  for (const char* type : kWeightTypes) {
    const Model model = small_model(kMixedModel, parse_element_type(type));
    const long at_start = heap_allocations();
    Sequence target(small_setup(model, device), device, best_kernels(), no_progress);
    ModelDrafter drafter(small_setup(model, device), kSmallVocabulary, 0, device, best_kernels(),
                         no_progress);
    Generator generator(target, kPrompt, 40, {&drafter, 4, false});
    generator.prefill(no_progress);
    const long before = heap_allocations();
    ASSERT_GT(before, at_start) << "the counter does not work";
    while (generator.tokens_left() > 0) {
      generator.step();
      generator.replay_plainly();
    }
    EXPECT_EQ(heap_allocations(), before) << type;
  }
}

// The logits of each sequence's last token, for `ids` of [batch, tokens].
std::vector<float> last_logits(const std::vector<std::int32_t>& ids, Count batch) {
  CpuDevice device(2);
  const Count tokens = std::ssize(ids) / batch;
  const Workload workload = build_step(small_model(kFullModel, ElementType::kQ4_0),
                                       {.batch = batch, .tokens = tokens, .capacity = tokens})
                                .workload;
  BufferSet buffers(device, workload.buffers);
  fill_buffers(buffers);
  std::copy(ids.begin(), ids.end(),
            buffers.view({workload.find(kTokensBuffer)}).as<std::int32_t>());
  Step(plan_step(workload, device.description()), buffers, best_kernels()).run();
  const float* logits = buffers.view({workload.find(kLogitsBuffer)}).as<float>();
  return {logits, logits + batch * kSmallVocabulary};
}

TEST(Step, SequencesOfABatchDoNotMix) {
  std::vector<float> apart = last_logits({1, 2, 3, 4, 5, 6, 7, 8, 9}, 1);
  const std::vector<float> second = last_logits({9, 8, 7, 6, 5, 4, 3, 2, 1}, 1);
  ASSERT_NE(apart, second);
  apart.insert(apart.end(), second.begin(), second.end());
  EXPECT_EQ(last_logits({1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 8, 7, 6, 5, 4, 3, 2, 1}, 2), apart);
}

}  // namespace
}  // namespace rooftree
