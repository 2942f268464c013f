#include "base/half.h"
#include "kernels/each_isa.h"
#include "kernels/each_target.h"
#include "support/kernel_types.h"

namespace rooftree {
namespace {

class SameBits : public EachIsa {};
class RowsAlone : public EachTarget {};

TEST_P(SameBits, OnAnyThreadCount) {
  const std::vector<std::pair<std::string, int>> cases{
      {"matmul m=1 n=330 k=512 weights=q4_0", Matmul::kY},
      {"matmul m=3 n=330 k=300 weights=bf16", Matmul::kY},
      {"matmul m=50 n=130 k=512 weights=q6_K", Matmul::kY},
      {"attention tokens=1700 q_heads=4 kv_heads=2 head_dim=32", Attention::kOut},
      {"attention tokens=90 queries=90 q_heads=4 kv_heads=2 head_dim=32", Attention::kOut},
      {"masked_attention tokens=700 q_heads=12 kv_heads=4 head_dim=256", MaskedAttention::kOut},
      {"masked_attention tokens=90 q_heads=6 kv_heads=1 head_dim=32 alibi=8 sinks=1",
       MaskedAttention::kOut},
      {"gather_matmul m=30 n=200 k=256 experts=3 top_k=2 weights=q4_K", GatherMatmul::kY},
      {"delta_rule tokens=20 key_heads=1 value_heads=3 key_dim=64 value_dim=50", Recurrence::kY},
      {"causal_conv tokens=70 channels=300", Recurrence::kY},
      {"softmax rows=70 cols=300", 1},
      {"rms_norm rows=70 cols=300", RmsNorm::kY},
      {"rope tokens=70 heads=5 head_dim=64", Rope::kY}};
  for (const auto& [spec, output] : cases) {
    std::vector<std::vector<std::uint32_t>> results;
    for (const int threads : {1, 2, 3, 5}) {
      CpuDevice device(threads);
      results.push_back(SingleCall(spec, device, kernels()).bits_after_run(output));
      EXPECT_EQ(results.back(), results.front()) << spec << " on " << threads << " threads";
    }
  }
}

// 23 panels, the last one partial, leave the last round short for most counts of streams.
TEST_P(SameBits, OnAnyNumberOfStreams) {
  CpuDevice device(1);
  for (const char* type : kWeightTypes) {
    for (const int m : {1, 2, 3, 4}) {
      const auto spec = fmt::format("matmul m={} n=710 k=256 bias=1 weights={}", m, type);
      const auto tiled = SingleCall(spec, device, kernels(), {"tiled"}).bits_after_run(Matmul::kY);
      for (const Count streams : {1, 2, 9, 100}) {
        SingleCall call(spec, device, kernels(), {"gemv_rows", {{"streams", streams}}});
        EXPECT_EQ(call.bits_after_run(Matmul::kY), tiled) << spec << " in " << streams;
      }
    }
  }
}

// Seeded rows do not depend on how many there are, so a smaller product is a larger one's start.
TEST_P(SameBits, ForARowInAnyBatchAndKernel) {
  CpuDevice device(2);
  for (const char* type : kWeightTypes) {
    const auto spec = [&](int m) {
      return fmt::format("matmul m={} n=100 k=512 bias=1 weights={}", m, type);
    };
    const auto tiled = SingleCall(spec(20), device, kernels(), {"tiled", {{"depth_block", 256}}})
                           .bits_after_run(Matmul::kY);
    for (int m = 1; m <= 8; ++m) {
      const auto few = SingleCall(spec(m), device, kernels()).bits_after_run(Matmul::kY);
      EXPECT_TRUE(std::equal(few.begin(), few.end(), tiled.begin())) << spec(m);
    }
  }
}

TEST_P(SameBits, WithOrWithoutNarrowUpToEightRows) {
  CpuDevice device(1);
  for (const char* type : {"bf16", "q4_K"}) {
    for (const char* kernel : {"gemv_rows", "tiled"}) {
      const std::string spec = fmt::format("matmul m=8 n=40 k=512 weights={}", type);
      EXPECT_EQ(
          SingleCall(spec + " narrow=1", device, kernels(), {kernel}).bits_after_run(Matmul::kY),
          SingleCall(spec, device, kernels(), {kernel}).bits_after_run(Matmul::kY));
    }
  }
}

TEST_P(SameBits, ForARowAloneInSplitKOrSixteenBits) {
  CpuDevice device(2);
  for (const auto& [form, kernel] : {std::pair("weights=f16", "split_k"),
                                     {"weights=q4_K", "split_k"},
                                     {"dtype=bf16", "gemv_rows"}}) {
    std::vector<std::vector<float>> firsts;
    for (const int m : {1, 8}) {
      SingleCall call(fmt::format("matmul m={} n=100 k=2048 {}", m, form), device, kernels(),
                      {kernel});
      call.step().run();
      firsts.push_back(call.row(Matmul::kY, 0));
    }
    EXPECT_EQ(firsts[0], firsts[1]) << form;
  }
}

TEST_P(SameBits, ForAnAddAndANormTogetherOrApart) {
  CpuDevice device(1);
  SingleCall both("add_rms_norm rows=1 cols=333 dtype=bf16", device, kernels());
  SingleCall norm("rms_norm rows=1 cols=333 dtype=bf16", device, kernels());
  both.step().run();
  std::copy_n(both.view(AddRmsNorm::kSum).data, 2 * 333, norm.view(RmsNorm::kX).data);
  norm.step().run();
  EXPECT_EQ(both.row(AddRmsNorm::kY, 0), norm.row(RmsNorm::kY, 0));
}

TEST_P(RowsAlone, HaveTheBitsThatTheyHaveInAMatmulOfEight) {
  for (const char* type : weight_types()) {
    const auto spec = [&](int m) {
      return fmt::format("matmul m={} n=20 k=1280 weights={}", m, type);
    };
    SingleCall together(spec(8), device(), kernels());
    const auto all = together.bits_after_run(Matmul::kY);
    SingleCall alone(spec(1), device(), kernels());
    for (const Count row : {0, 3, 7}) {
      std::copy_n(&together.values(Matmul::kX)[row * 1280], 1280, alone.values(Matmul::kX).begin());
      const auto one = alone.bits_after_run(Matmul::kY);
      EXPECT_TRUE(std::equal(one.begin(), one.end(), all.begin() + row * 20))
          << type << ", row " << row;
    }
  }
}

TEST_P(RowsAlone, HaveTheBitsThatTheyHaveAmongEightQueries) {
  constexpr Count kWidth = Count{6} * 40;
  // The queries straddle a block, a stripe, or the start of the window.
  for (const auto& [tokens, window] : {std::pair(68, 0), {1027, 0}, {1100, 585}, {9, 3}}) {
    const auto spec = fmt::format("attention tokens={} q_heads=6 kv_heads=2 head_dim=40 window={}",
                                  tokens, window);
    SingleCall together(spec + " queries=8", device(), kernels());
    const auto all = together.bits_after_run(Attention::kOut);
    SingleCall alone(spec, device(), kernels());
    for (Count query = 0; query < 8; ++query) {
      std::copy_n(&together.values(Attention::kQ)[query * kWidth], kWidth,
                  alone.values(Attention::kQ).begin());
      alone.step().seek(tokens - 8 + query);
      const auto one = alone.bits_after_run(Attention::kOut);
      EXPECT_TRUE(std::equal(one.begin(), one.end(), all.begin() + query * kWidth))
          << spec << ", query " << query;
    }
  }
}

TEST_P(SameBits, WhenRowsBypassTheCache) {
  CpuDevice device(2);
  DeviceDescription small = device.description();
  small.caches = {{"L1", 64, 64}};
  for (const char* spec :
       {"rms_norm rows=9 cols=72", "layer_norm rows=9 cols=64", "softmax rows=9 cols=72",
        "softmax rows=2 cols=8304", "add_rms_norm rows=9 cols=64", "swiglu rows=9 cols=72",
        "rope tokens=9 heads=2 head_dim=72",
        "rope tokens=9 heads=2 head_dim=64 pairs=neighbours"}) {
    SingleCall call(plan_step(parse_op(spec), small), device, kernels());
    EXPECT_EQ(call.step().plan(0).settings.size(), 1U);
    EXPECT_TRUE(call.verify().verification.passed) << spec;
    const int last = static_cast<int>(call.step().views(0).size()) - 1;
    EXPECT_EQ(call.bits_after_run(last), SingleCall(spec, device, kernels()).bits_after_run(last))
        << spec;
  }
}

TEST_P(SameBits, AsScalarRoundingWhenStoringKeys) {
  std::vector<float> values{0.F,      -0.F,       65504.F,        65519.9F,    65520.F, -1e30F,
                            0x1p-25F, 0x1.8p-24F, 1.00048828125F, 1.00390625F, INFINITY};
  for (std::uint32_t bits = 0x32000000; bits < 0x48000000; bits += 0x1F001)
    values.push_back(std::bit_cast<float>(bits));
  std::vector<std::uint16_t> stored(values.size());
  for (const ElementType type : {ElementType::kF16, ElementType::kBf16}) {
    kernels().store_as(type, values.data(), std::ssize(values),
                       reinterpret_cast<std::byte*>(stored.data()), 2);
    for (std::size_t i = 0; i < values.size(); ++i) {
      ASSERT_EQ(stored[i],
                type == ElementType::kF16 ? float_to_f16(values[i]) : float_to_bf16(values[i]))
          << values[i];
    }
  }
}

RUN_ON_EACH_ISA(SameBits);
RUN_ON_EACH_TARGET(RowsAlone);

}  // namespace
}  // namespace rooftree
