// Both masked attention kernels against the float64 reference, on every instruction set.
#include <random>

#include "base/half.h"
#include "kernels/each_isa.h"

namespace rooftree {
namespace {

class MaskedConformance : public EachIsa {
 protected:
  // edit(call) may replace the seeded mask and list of cells.
  template <class Edit>
  void check_both_kernels(const std::string& spec, const Edit& edit) {
    for (const char* kernel : {"per_query", "tiled"}) {
      if (kernel == std::string("tiled") && std::get<MaskedAttention>(parse_op(spec)).queries < 4)
        continue;
      SingleCall call(spec, device_, kernels(), {kernel});
      edit(call);
      const CallCheck result = call.verify();
      EXPECT_TRUE(result.verification.passed)
          << spec << " on " << kernel << ": error is "
          << result.verification.worst_error.value_or(NAN) << " of its bound";
    }
  }

  Count pick(Count low, Count high) {
    return low + static_cast<Count>(random_() % (high - low + 1));
  }

  CpuDevice device_{2};

 private:
  std::mt19937 random_{11};
};

TEST_P(MaskedConformance, WindowsAtBlockEdges) {
  for (const char* kv : {"f32", "f16", "bf16", "q8_0", "q4_0"}) {
    for (const int seen : {1, 15, 16, 17, 64, 65, 300}) {
      check_both_kernels(fmt::format("masked_attention tokens=300 seen={} queries=5 q_heads=6 "
                                     "kv_heads=2 head_dim=64 kv={}",
                                     seen, kv),
                         [](SingleCall&) {});
    }
  }
  for (const char* shape : {"queries=101 q_heads=2 kv_heads=2 head_dim=80 value_dim=16",
                            "queries=4 q_heads=37 kv_heads=1 head_dim=576 value_dim=512",
                            "q_heads=32 kv_heads=32 head_dim=64 batch=2",
                            "queries=9 q_heads=2 kv_heads=1 head_dim=16 scale=300"})
    check_both_kernels(fmt::format("masked_attention tokens=130 seen=70 {}", shape),
                       [](SingleCall&) {});
}

TEST_P(MaskedConformance, ArbitraryMasksInEveryForm) {
  constexpr std::array kTypes{"f16", "q8_0", "bf16", "f32"};
  for (int i = 0; i < 32; ++i) {
    const Count tokens = pick(1, 200);
    const Count queries = pick(1, i % 2 == 0 ? 3 : 40);
    const Count batch = pick(1, 3);
    const Count kv_heads = pick(1, 3);
    const Count cells = i % 3 == 0 ? tokens + pick(0, 50) : 0;
    const std::array sizes{kv_heads * pick(1, 7), 32 * pick(1, 3), 32 * pick(1, 3)};
    const std::string spec = fmt::format(
        "masked_attention tokens={} queries={} batch={} kv_heads={} cells={} q_heads={} "
        "head_dim={} "
        "value_dim={} kv={} value_type={} sinks={} softcap={} alibi={}",
        tokens, queries, batch, kv_heads, cells, sizes[0], sizes[1], sizes[2], kTypes[i / 2 % 4],
        kTypes[i / 8], i % 5 < 2, i % 7 < 3 ? 1.5 : 0, i % 11 < 4 ? 8 : 0);
    check_both_kernels(spec, [&](SingleCall& call) {
      auto* mask = call.view(MaskedAttention::kMask).as<std::uint16_t>();
      for (Count row = 0; row < batch * queries; ++row) {
        const Count hidden_of_four = pick(0, 4);  // some rows see everything, and some nothing
        for (Count column = 0; column < tokens; ++column)
          *mask++ = pick(0, 3) < hidden_of_four ? MaskedAttention::kHidden
                                                : float_to_f16(static_cast<float>(pick(-8, 2)) / 4);
      }
      for (Count entry = 3; cells > 0 && entry < batch * tokens; entry += 7)
        call.view(MaskedAttention::kCells).as<std::int32_t>()[entry] = -1;
    });
  }
}

// A cache's unused cells hold whatever was there before.
TEST_P(MaskedConformance, HiddenCellsAreNeverRead) {
  check_both_kernels(
      "masked_attention tokens=100 seen=30 queries=6 q_heads=2 kv_heads=1 head_dim=16 kv=f32",
      [](SingleCall& call) {
        for (const int operand : {MaskedAttention::kKeys, MaskedAttention::kValues})
          std::fill(call.values(operand).begin() + Count{35} * 16, call.values(operand).end(), NAN);
      });
}

// With q = 0, the weights are e^(slope * mask). The three heads' slopes are 2^-1, 2^-2 and 2^-0.5.
TEST_P(MaskedConformance, AlibiMatchesAWorkedExample) {
  SingleCall call("masked_attention tokens=2 q_heads=3 kv_heads=1 head_dim=16 kv=f32 alibi=2",
                  device_, kernels());
  std::fill_n(call.values(MaskedAttention::kQ).begin(), 48, 0.F);
  std::fill_n(call.values(MaskedAttention::kValues).begin(), 16, 1.F);
  std::fill_n(call.values(MaskedAttention::kValues).begin() + 16, 16, 0.F);
  call.view(MaskedAttention::kMask).as<std::uint16_t>()[1] = float_to_f16(-4);
  call.run();
  EXPECT_NEAR(call.row(MaskedAttention::kOut, 0)[0], 0.880797, 1e-6);  // 1 / (1 + e^-2)
  EXPECT_NEAR(call.row(MaskedAttention::kOut, 1)[0], 0.731059, 1e-6);  // 1 / (1 + e^-1)
  EXPECT_NEAR(call.row(MaskedAttention::kOut, 2)[0], 0.944193, 1e-6);  // 1 / (1 + e^-2.828)
}

TEST_P(MaskedConformance, ResultsDoNotDependOnTheThreadCount) {
  for (const char* queries : {"1", "50"}) {
    const std::string spec = fmt::format(
        "masked_attention tokens=400 seen=333 queries={} q_heads=6 kv_heads=2 head_dim=32",
        queries);
    const auto bits_on = [&](int threads) {
      CpuDevice device(threads);
      return SingleCall(spec, device, kernels()).bits_after_run(MaskedAttention::kOut);
    };
    EXPECT_EQ(bits_on(1), bits_on(3)) << spec;
  }
}

RUN_ON_EACH_ISA(MaskedConformance);

}  // namespace
}  // namespace rooftree
