// Every kernel x case x device x instruction set against the float64 reference. A new kernel joins
// by itself.
#include <random>

#include "base/half.h"
#include "kernels/each_target.h"
#include "support/kernel_types.h"

namespace rooftree {
namespace {

class Conformance : public EachTarget {
 protected:
  void check(const std::string& spec, const KernelChoice& choice) {
    SingleCall call(spec, device(), kernels(), choice);
    const CallCheck result = call.verify();
    EXPECT_TRUE(result.verification.passed)
        << spec << " on " << choice.kernel << ": error is "
        << result.verification.worst_error.value_or(NAN) << " of its bound";
    EXPECT_LE(result.scratch_touched_bytes, call.step().plan(0).scratch_bytes()) << spec;
  }

  bool is_refused(const std::string& spec, const std::string& kernel) {
    return std::holds_alternative<Refusal>(
        plan_op(parse_op(spec), device().description(), {kernel}));
  }

  void check_every_kernel(const std::string& spec) {
    int ran = 0;
    for (const std::string& kernel : kernels_of(parse_op(spec), device().description())) {
      if (is_refused(spec, kernel)) continue;
      check(spec, {kernel});
      ++ran;
    }
    EXPECT_GT(ran, 0) << spec;
  }

  Count draw(Count low, Count high) {
    return low + static_cast<Count>(random_() % (high - low + 1));
  }

 private:
  std::mt19937 random_{7};
};

TEST_P(Conformance, MatmulsAtTileEdges) {
  for (const char* type : weight_types()) {
    const Count block = block_of(type);
    for (const int m : {1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 13, 25}) {
      check_every_kernel(fmt::format("matmul m={} n=97 k={} weights={} bias={}", m,
                                     block * (block == 1 ? 37 : 2), type, m % 2));
    }
    for (const int n : {1, 15, 31, 32, 33, 64, 160, 193}) {
      check_every_kernel(fmt::format("matmul m=1 n={} k={} weights={} bias=1", n, block, type));
    }
    check_every_kernel(fmt::format("matmul m=2 n=40 k=256 batch=3 bias=1 weights={}", type));
    check(fmt::format("matmul m=30 n=70 k=768 bias=1 weights={}", type),
          {"tiled", on_cpu() ? Tuning{{"row_block", 12}, {"depth_block", 256}} : Tuning()});
    check_every_kernel(fmt::format("matmul m={} n=65 k=1280 weights={}", on_cpu() ? 1 : 65, type));
    check_every_kernel(fmt::format("matmul m=5 n=17 k=2304 weights={}", type));
  }
  if (on_cpu())
    check("matmul m=200 n=70 k=64 weights=q4_0 bias=1", {"tiled", {{"row_block", 204}}});
}

TEST_P(Conformance, MatmulsOfSeededShapes) {
  for (int i = 0; i < 45; ++i) {
    const char* type = weight_types()[i % weight_types().size()];
    const Count block = block_of(type);
    const Count m = draw(1, 30);
    const Count n = draw(1, 140);
    check_every_kernel(fmt::format("matmul m={} n={} k={} weights={} dtype={} bias={}", m, n,
                                   block * draw(1, 512 / block), type, kFloatTypes[i / 15], i % 2));
  }
}

TEST_P(Conformance, MatmulsThatMayRoundAsLlamaCppDoes) {
  if (!on_cpu()) return check("matmul m=9 n=33 k=256 weights=q4_K narrow=1", {});
  for (const char* type : {"bf16", "q2_K", "q3_K", "q4_K", "q5_K", "q6_K", "iq4_xs"}) {
    for (const int m : {9, 10, 11, 12, 13, 20, 26})
      check_every_kernel(
          fmt::format("matmul m={} n=97 k=1280 weights={} bias=1 narrow=1", m, type));
    const std::string spec = fmt::format("matmul m=30 n=70 k=768 weights={} narrow=1", type);
    check(spec, {"tiled", {{"row_block", 12}, {"depth_block", 111}}});
    check(spec + " dtype=f16", {});
    check(fmt::format("gather_matmul m=40 n=70 k=512 experts=9 top_k=2 weights={} narrow=1", type),
          {});
  }
  check_every_kernel("matmul m=13 n=33 k=37 weights=bf16 narrow=1");
}

// With whole-number activations that reach 127, rounding to 8 bits or to bf16 loses nothing. The
// result must then be as close as f32 sums allow, which is a thousand times tighter than the
// general bound. The tensor-core kernels multiply the weights as bf16 has them.
TEST_P(Conformance, QuantizedMatmulsAreExactOnTheGrid) {
  constexpr int kNarrowRows = 17;
  std::vector<std::pair<int, std::string>> forms{{1, "gemv_rows"}, {5, "gemv_rows"}, {14, "tiled"}};
  if (on_cpu()) forms.emplace_back(kNarrowRows, "tiled");
  if (GetParam() == "cuda") forms.insert(forms.end(), {{14, "mma"}, {14, "cublas"}});
  for (const char* type : weight_types()) {
    if (block_of(type) == 1) continue;
    for (const auto& [m, kernel] : forms) {
      const std::string spec =
          fmt::format("matmul m={} n=35 k=512 weights={} narrow={:d}", m, type, m == kNarrowRows);
      if (kernel != "tiled" && m > kMostGemvRows && is_refused(spec, kernel)) continue;
      SingleCall call(spec, device(), kernels(), {kernel});
      const std::span<float> x = call.values(Matmul::kX);
      for (std::size_t i = 0; i < x.size(); ++i) {
        // The first row is all 127, the most that the 16-bit sums ever hold.
        x[i] = static_cast<float>(i < 512 || i % 32 == 5 ? 127 : draw(-127, 127));
      }
      call.run();
      for (Count index = 0; index < Count{m} * 35; ++index) {
        std::vector<float> w = call.row(Matmul::kWeights, index % 35);
        if (kernel == "mma" || kernel == "cublas") {
          for (float& weight : w) weight = bf16_to_float(float_to_bf16(weight));
        }
        double exact = 0;
        double magnitude = 0;
        for (Count i = 0; i < 512; ++i) {
          exact += double{w[i]} * x[index / 35 * 512 + i];
          magnitude += std::abs(double{w[i]} * x[index / 35 * 512 + i]);
        }
        ASSERT_NEAR(call.values(Matmul::kY)[index], exact, 1e-6 * magnitude)
            << spec << " on " << kernel;
      }
    }
  }
}

// Rows that are long enough for the loops without bounds tests, and for several slices or warps.
TEST_P(Conformance, GpuMatmulsOfEverySetting) {
  if (on_cpu()) return check_every_kernel("matmul m=1 n=19 k=4352 weights=q4_0");
  for (const char* type : weight_types()) {
    for (const int m : {1, 3})
      check(fmt::format("matmul m={} n=19 k=4352 weights={}", m, type), {});
  }
  check("matmul m=2 n=19 k=2056 dtype=bf16", {});
  const std::string spec = "matmul m=37 n=290 k=512 batch=2 bias=1 weights=q4_K";
  for (const Count warps : {1, 2, 3, 6}) {
    if (!is_refused(spec, "mma")) check(spec, {"mma", {{"depth_warps", warps}}});
  }
  if (!is_refused(spec, "cublas")) check(spec, {"cublas", {{"slice_rows", 99}}});
}

TEST_P(Conformance, ZeroAndNanActivationsSurviveRounding) {
  SingleCall call("matmul m=2 n=3 k=64 weights=q4_0", device(), kernels());
  std::fill_n(call.values(Matmul::kX).begin(), 64, 0.F);
  call.values(Matmul::kX)[70] = NAN;
  call.run();
  EXPECT_EQ(call.row(Matmul::kY, 0), std::vector<float>(3, 0.F));
  EXPECT_TRUE(std::isnan(call.row(Matmul::kY, 1)[2]));
}

TEST_P(Conformance, AttentionAtBlockEdges) {
  for (const char* kv : kFloatTypes) {
    for (const int tokens : {1, 63, 64, 65, 513, 1100}) {
      check_every_kernel(
          fmt::format("attention tokens={} q_heads=6 kv_heads=2 head_dim=32 kv={}", tokens, kv));
    }
    check_every_kernel(
        fmt::format("attention tokens=130 queries=130 q_heads=3 kv_heads=1 head_dim=24 kv={}", kv));
    check_every_kernel(fmt::format(
        "attention tokens=70 queries=8 q_heads=14 kv_heads=1 head_dim=8 batch=2 kv={}", kv));
    check_every_kernel(fmt::format(
        "attention tokens=70 q_heads=2 kv_heads=2 head_dim=256 value_dim=200 kv={}", kv));
  }
  check_every_kernel("attention tokens=3 queries=20 q_heads=2 kv_heads=1 head_dim=5 causal=0");
  for (const int window : {3, 70})
    check_every_kernel(fmt::format(
        "attention tokens=130 queries=8 q_heads=4 kv_heads=2 head_dim=32 causal=0 window={}",
        window));
  check_every_kernel("attention tokens=100 queries=100 q_heads=2 kv_heads=1 head_dim=16 window=1");
  check_every_kernel("attention tokens=1100 queries=11 q_heads=2 kv_heads=1 head_dim=16");
  for (const int partitions : {1, 3, 9, 17, 64}) {
    check("attention tokens=2100 queries=3 q_heads=2 kv_heads=1 head_dim=16 window=1300",
          {"split_kv", {{"partitions", partitions}}});
  }
}

TEST_P(Conformance, AttentionOfSeededShapes) {
  for (int i = 0; i < 30; ++i) {
    const Count queries = draw(1, i % 2 == 0 ? 8 : 40);
    const Count kv_heads = draw(1, 3);
    const std::array sizes{queries + draw(0, 700), kv_heads * draw(1, 7), draw(1, 40), draw(1, 90),
                           i % 3 == 0 ? draw(1, 200) : 0};
    check_every_kernel(
        fmt::format("attention queries={} kv_heads={} tokens={} q_heads={} head_dim={} "
                    "value_dim={} window={} kv={}",
                    queries, kv_heads, sizes[0], sizes[1], sizes[2], sizes[3], sizes[4],
                    kFloatTypes[i / 3 % 3]));
  }
}

// Where there are tensor cores, another tile than theirs chooses the portable kernel.
TEST_P(Conformance, AttentionOverSixteenBitsInBothForms) {
  for (const char* kv : {"f16", "bf16"}) {
    for (const char* shape :
         {"queries=2 q_heads=3 head_dim=128", "queries=5 q_heads=7 head_dim=128 dtype=bf16",
          "queries=19 q_heads=4 head_dim=128", "queries=9 q_heads=2 head_dim=256 dtype=f16",
          "queries=9 q_heads=2 head_dim=256 dtype=bf16"}) {
      const std::string spec = fmt::format("attention tokens=330 kv_heads=1 {} kv={}", shape, kv);
      check(spec, {});
      if (!on_cpu()) check(spec, {"", {{"tile_tokens", 16}}});
    }
  }
}

// f16 has neither the range nor the precision of these queries.
TEST_P(Conformance, AttentionWithQueriesOfAnySize) {
  for (const float size : {1e-7F, 1e7F}) {
    SingleCall call(
        fmt::format("attention tokens=3 q_heads=2 kv_heads=1 head_dim=64 scale={}", 0.1 / size),
        device(), kernels());
    for (float& value : call.values(Attention::kQ)) value *= size;
    EXPECT_TRUE(call.verify().verification.passed) << size;
  }
}

TEST_P(Conformance, AttentionWithHugeScores) {
  check_every_kernel("attention tokens=700 queries=2 q_heads=2 kv_heads=1 head_dim=16 scale=300");
}

TEST_P(Conformance, RowOperators) {
  for (const int cols : {1, 2, 15, 16, 17, 64, 100, 9000}) {
    for (const char* op : {"rms_norm", "swiglu", "add"})
      check_every_kernel(fmt::format("{} rows=3 cols={}", op, cols));
  }
  for (const int dim : {2, 6, 16, 34, 64, 768}) {
    for (const char* pairs : {"halves", "neighbours"}) {
      check_every_kernel(fmt::format("rope tokens=3 batch=2 heads=5 head_dim={} pairs={} offset={}",
                                     dim, pairs, dim == 64 ? 4000000 : 0));
    }
  }
  for (const char* type : weight_types())
    check_every_kernel(fmt::format("embedding tokens=70 vocabulary=45 cols=256 weights={}", type));
  for (const char* kv : kFloatTypes) {
    check_every_kernel(fmt::format(
        "kv_store tokens=70 offset=60 batch=2 kv_heads=2 head_dim=70 value_dim=9 kv={}", kv));
  }
}

TEST_P(Conformance, MatmulsOfSixteenBitsPastTheirStackPieces) {
  check_every_kernel("matmul m=8 n=230 k=500 dtype=bf16 bias=1 batch=2");
  check_every_kernel("matmul m=1 n=1570 k=1600 weights=q4_0 dtype=f16 bias=1");
  check_every_kernel("matmul m=61 n=70 k=2200 weights=bf16 dtype=f16");
  check_every_kernel("matmul m=3 n=33 k=70 weights=f16 x_type=f16");
  check("matmul m=14 n=33 k=2500 bias=1", {"split_k", {{"partitions", 2}}});
}

TEST_P(Conformance, ExpertsOfSeededShapes) {
  for (int i = 0; i < 30; ++i) {
    const char* type = weight_types()[i % weight_types().size()];
    const Count experts = draw(1, 9);
    const std::array sizes{draw(1, i % 2 == 0 ? 4 : 60), draw(1, 200),
                           draw(1, std::min<Count>(3, experts)), draw(1, 256 / block_of(type))};
    check_every_kernel(
        fmt::format("gather_matmul m={} n={} top_k={} k={} experts={} weights={} sorted={} x={} "
                    "bias={} dtype={}",
                    sizes[0], sizes[1], sizes[2], sizes[3] * block_of(type), experts, type, i % 2,
                    i % 3 == 0 ? "route" : "token", i % 5 == 0, kFloatTypes[i / 10]));
  }
  for (const char* type : {"bf16", "q4_K"})  // passes of 48 routes, and then what is left
    check_every_kernel(
        fmt::format("gather_matmul m=800 n=70 k=256 experts=30 top_k=2 weights={}", type));
  check_every_kernel("gather_matmul m=40 n=33 k=20 experts=64 top_k=2 routed=3");
  for (const char* dtype : kFloatTypes) {
    check_every_kernel(fmt::format("route rows=9 experts=130 top_k=8 normalize=0 dtype={}", dtype));
    check_every_kernel(
        fmt::format("route rows=9 experts=4 top_k=4 bias=1 bias_as=factor dtype={}", dtype));
    check_every_kernel(fmt::format("combine rows=3 cols=1100 top_k=3 dtype={}", dtype));
  }
}

TEST_P(Conformance, AttentionInEveryForm) {
  for (int i = 0; i < 24; ++i) {
    const Count queries = draw(1, i % 2 == 0 ? 3 : 30);
    const std::array sizes{queries + draw(0, 600), 32 * draw(1, 3), 32 * draw(1, 5),
                           i % 3 == 0 ? draw(1, 200) : 0};
    check_every_kernel(
        fmt::format("attention q_heads=4 kv_heads=2 queries={} tokens={} head_dim={} value_dim={} "
                    "window={} kv={} dtype={} sinks={} softcap={}",
                    queries, sizes[0], sizes[1], sizes[2], sizes[3], i % 4 < 2 ? "q8_0" : "f16",
                    kFloatTypes[i / 8], i % 5 < 2, i % 7 < 3 ? 1.5 : 0));
  }
  check_every_kernel(
      "attention tokens=200 q_heads=8 kv_heads=1 head_dim=512 kv=f32 sinks=1 scale=40");
  check("attention tokens=70 q_heads=2 kv_heads=1 head_dim=100",
        {"staged", {{"partitions", 64}, {"value_tile", 48}}});
}

TEST_P(Conformance, RowOperatorsInEveryType) {
  for (const char* dtype : kFloatTypes) {
    for (const Count cols : {Count{1}, Count{17}, Count{64}, draw(65, 3000)}) {
      for (const char* op :
           {"rms_norm gain=0", "layer_norm", "add_rms_norm", "softmax", "logsumexp",
            "cross_entropy", "swiglu", "geglu", "gelu", "add scaled=1", "softcap cap=2"})
        check_every_kernel(fmt::format("{} rows=3 cols={} dtype={}", op, cols, dtype));
    }
    // Longer than a GPU's thread block holds in registers, both aligned and not.
    for (const char* op : {"softmax", "rms_norm", "add_rms_norm"}) {
      for (const int cols : {4101, 8300})
        check_every_kernel(fmt::format("{} rows=2 cols={} dtype={}", op, cols, dtype));
    }
    for (const char* form :
         {"dims=34 pairs=neighbours", "dims=64 base=500 scale=0.25", "frequencies=given"})
      check_every_kernel(
          fmt::format("rope tokens=3 heads=2 head_dim=70 offset=900 {} dtype={}", form, dtype));
    for (const char* weights : {"affine2_g32", "affine4_g128", "affine8_g64"}) {
      if (!on_cpu()) break;
      for (const char* op : {"quantize", "dequantize"})
        check_every_kernel(
            fmt::format("{} rows=5 cols=384 weights={} dtype={}", op, weights, dtype));
    }
    check_every_kernel(fmt::format(
        "embedding tokens=3 vocabulary=45 cols=1280 weights=q4_K scale=3 dtype={}", dtype));
    check_every_kernel(fmt::format(
        "kv_store tokens=9 offset=60 kv_heads=2 head_dim=96 value_dim=32 kv=q8_0 dtype={}", dtype));
  }
}

TEST_P(Conformance, AttentionOfAnyTile) {
  for (const Count tile : {1, 8, 32}) {
    const Tuning tuning{{on_cpu() ? "query_tile" : "tile_tokens", tile}};
    check("attention tokens=75 queries=9 q_heads=5 kv_heads=1 head_dim=96 window=41 kv=q8_0",
          {"tiled", tuning});
  }
}

TEST_P(Conformance, RecurrencesOnTheCpu) {
  for (const int tokens : {1, 2, 16, 17, 70}) {
    for (const char* shape :
         {"causal_conv channels=130 bias=1 batch=2", "causal_conv channels=7 width=16",
          "causal_conv channels=2000 width=2",
          "delta_rule key_heads=2 value_heads=4 key_dim=32 batch=2",
          "delta_rule key_heads=1 value_heads=3 key_dim=21 value_dim=39"}) {
      const std::string spec = fmt::format("{} tokens={}", shape, tokens);
      if (on_cpu()) check(spec, {});
      EXPECT_EQ(is_refused(spec, "scan"), !on_cpu());
    }
  }
}

TEST_P(Conformance, FourBitCachesOnTheCpu) {
  for (const char* shape :
       {"attention tokens=600 q_heads=7 kv_heads=1 head_dim=128",
        "attention tokens=70 q_heads=2 kv_heads=2 head_dim=32 value_dim=96",
        "attention tokens=130 queries=20 q_heads=4 kv_heads=2 head_dim=96 value_dim=160 window=70 "
        "dtype=bf16",
        "kv_store tokens=70 offset=60 batch=2 kv_heads=2 head_dim=96 value_dim=32"}) {
    const std::string spec = fmt::format("{} kv=q4_0", shape);
    if (on_cpu()) check_every_kernel(spec);
    EXPECT_EQ(is_refused(spec, ""), !on_cpu());
  }
}

TEST_P(Conformance, ExtremeAndOffsetRows) {
  for (const char* op :
       {"softmax", "logsumexp", "cross_entropy", "geglu", "softcap", "layer_norm"}) {
    for (const auto& [first, step] : {std::pair(-150.F, 0.0731F), {3e4F, 0.01F}, {-1e6F, 500.F}}) {
      SingleCall call(fmt::format("{} rows=1 cols=4001", op), device(), kernels());
      for (int i = 0; i <= 4000; ++i) call.values(0)[i] = first + static_cast<float>(i) * step;
      EXPECT_TRUE(call.verify().verification.passed) << op << " from " << first;
    }
  }
}

TEST_P(Conformance, SwigluOverTheWholeRangeOfGates) {
  SingleCall call("swiglu rows=1 cols=4001", device(), kernels());
  for (int i = 0; i <= 4000; ++i)
    call.values(Swiglu::kA)[i] = static_cast<float>(i - 2000) * 0.0731F;
  EXPECT_TRUE(call.verify().verification.passed);
}

RUN_ON_EACH_TARGET(Conformance);

}  // namespace
}  // namespace rooftree
