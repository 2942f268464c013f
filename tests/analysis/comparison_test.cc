#include "analysis/comparison.h"

#include <gtest/gtest.h>

#include <cmath>
#include <map>

#include "analysis/gate.h"
#include "base/random.h"

namespace rooftree {
namespace {

TEST(Intervals, QuantilesAreThoseOfTheTables) {
  EXPECT_NEAR(student_quantile(0.05, 1), 12.706, 1e-3);
  EXPECT_NEAR(student_quantile(0.05, 10), 2.228, 1e-3);
  EXPECT_NEAR(student_quantile(0.005, 2), 14.089, 1e-3);
  EXPECT_NEAR(student_quantile(0.005, 5), 4.773, 1e-3);
  EXPECT_NEAR(student_quantile(0.001, 120), 3.373, 1e-3);
}

TEST(Intervals, WorkedExamples) {
  const auto times = [](std::vector<double> logarithms) {
    for (double& value : logarithms) value = std::exp(value);
    return logarithms;
  };
  // A mean of 0.3 and a standard error of sqrt(0.025 / 5); t is 2.776 for 4 degrees, 2.306 for 8.
  const std::vector<double> spread = times({0.1, 0.2, 0.3, 0.4, 0.5});
  EXPECT_NEAR(std::log(paired_interval(times({0, 0, 0, 0, 0}), spread, 0.05)->high),
              0.3 + 2.776 * 0.070711, 1e-4);
  EXPECT_NEAR(std::log(unpaired_interval(spread, spread, 0.05)->low), -2.306 * 0.1, 1e-4);
  // Trimmed to 3..8. Winsorized, the squares are 42.5: sqrt(42.5 / 30), and t is 2.571 for 5
  // degrees.
  const auto trimmed =
      paired_interval(std::vector(10, 1.0), times({1, 2, 3, 4, 5, 6, 7, 8, 9, 99}), 0.05);
  EXPECT_NEAR(std::log(trimmed->low), 5.5 - 2.571 * 1.19024, 1e-3);
  EXPECT_FALSE(paired_interval({1, 1, 1, 1}, {2, 2, 2, 2}, 0.05).has_value());
}

// A machine whose speed wanders by 2x, with 3% of noise, a disturbed run in twenty, and a cost for
// running straight after the other side.
class DriftingMachine {
 public:
  explicit DriftingMachine(std::uint32_t seed) : seed_(seed) {}

  Comparison compare(double ratio, int rows = 1) {
    const auto run = [&](int side) {
      level_ = std::clamp(level_ + 0.004 + 0.05 * (uniform() - 0.5), 0.0, std::log(2));
      if (uniform() < 0.01) level_ = 0;
      const double order = std::exchange(last_side_, side) == side ? 0 : 0.01;
      Timings timings;
      for (int row = 0; row < rows; ++row) {
        const double noise =
            0.06 * (uniform() + uniform() + uniform() - 1.5) + (uniform() < 0.05 ? uniform() : 0);
        timings.rows.push_back(
            {std::to_string(row),
             "",
             {std::exp(level_ + order + noise) * (side == 1 && row == 0 ? ratio : 1)}});
      }
      ++runs_;
      return timings;
    };
    return compare_interleaved(
        {.run = run, .has_time = [&] { return runs_ < 200; }, .seed = seed_, .threshold = 0.03});
  }

 private:
  double uniform() { return random_bits(random_bits(1, seed_), draws_++) * 0x1p-32; }

  std::uint32_t seed_;
  std::uint32_t draws_ = 0;
  double level_ = 0;
  int last_side_ = 0;
  int runs_ = 0;
};

std::map<Verdict, int> verdicts_of(double ratio, int rows, int trials) {
  std::map<Verdict, int> counts;
  for (int seed = 0; seed < trials; ++seed)
    ++counts[DriftingMachine(seed).compare(ratio, rows).verdict()];
  return counts;
}

TEST(Interleaving, DriftIsNoDifference) {
  for (const int rows : {1, 12}) {
    auto counts = verdicts_of(1, rows, 1000);
    EXPECT_LE(counts[Verdict::kSlower] + counts[Verdict::kFaster], 5) << rows << " rows";
    EXPECT_GT(counts[Verdict::kSame],
              rows == 1 ? 500 : 0);  // twelve seldom all settle in 100 pairs
  }
}

TEST(Interleaving, TenPercentIsCaught) {
  EXPECT_GE(verdicts_of(1.1, 1, 500)[Verdict::kSlower], 495);
  EXPECT_GE(verdicts_of(1.1, 12, 200)[Verdict::kSlower], 198);
  EXPECT_GE(verdicts_of(0.9, 1, 500)[Verdict::kFaster], 495);
}

TEST(Interleaving, IntervalsCoverTheTrueRatioThoughItStopsEarly) {
  int misses = 0;
  for (int seed = 0; seed < 4000; ++seed) {
    const RatioInterval interval = *DriftingMachine(seed).compare(1.05).rows[0].interval;
    misses += interval.low > 1.05 || interval.high < 1.05 ? 1 : 0;
  }
  EXPECT_LE(misses, 20);
}

TEST(Interleaving, TheOrderIsBalancedAndRandom) {
  std::string order;
  const auto run = [&](int side) {
    order += "AB"[side];
    return Timings{"", {{"row", "", {1.0 + random_bits(0, order.size()) % 100}}}};
  };
  compare_interleaved(
      {.run = run, .has_time = [&] { return order.size() < 80; }, .threshold = 0.03});
  std::map<std::string, int> blocks;
  for (std::size_t at = 2; at < order.size(); at += 4) ++blocks[order.substr(at, 4)];
  EXPECT_EQ(blocks.size(), 2U);
  EXPECT_EQ(blocks["ABBA"] + blocks["BAAB"], 20);
}

TEST(Gate, ASpeedUpHasToClearItsLimitAndTheThreshold) {
  const auto outcome = [](double low, double high, double wanted) {
    Policy policy;
    policy.min_speedup = wanted;
    return speedup_outcome({1 / std::sqrt(low * high), 1 / high, 1 / low}, policy);
  };
  EXPECT_EQ(outcome(1.02, 1.2, 1), Outcome::kPass);
  EXPECT_EQ(outcome(0.99, 1.2, 1), Outcome::kInconclusive);
  EXPECT_EQ(outcome(1.01, 1.02, 1), Outcome::kFail);
  EXPECT_EQ(outcome(1.3, 1.6, 1.5), Outcome::kInconclusive);
  EXPECT_EQ(outcome(1.3, 1.4, 1.5), Outcome::kFail);
  EXPECT_EQ(outcome(0.98, 1.0, 0.97), Outcome::kPass);
  EXPECT_EQ(outcome(0.9, 0.96, 0.97), Outcome::kFail);
}

}  // namespace
}  // namespace rooftree
