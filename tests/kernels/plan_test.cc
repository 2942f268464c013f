#include "kernels/plan.h"

#include <numeric>

#include "base/convert.h"
#include "base/random.h"
#include "kernels/cpu/isa.h"
#include "kernels/cpu/panels.h"
#include "kernels/cpu/softmax_merge.h"
#include "ops/spec.h"
#include "support/kernel_types.h"
#include "support/refusal.h"

namespace rooftree {
namespace {

DeviceDescription device_with(int threads, int cores) {
  return {"cpu", "test", threads, cores, {}};
}

Plan plan_of(const std::string& spec, const KernelChoice& choice = {},
             const DeviceDescription& device = device_with(2, 2)) {
  return std::get<Plan>(plan_op(parse_op(spec), device, choice));
}

TEST(Plan, SplitKvScratchDoesNotGrowWithTheContext) {
  for (const char* tokens : {"1", "65536"}) {
    const Plan plan =
        plan_of(fmt::format("attention tokens={} q_heads=32 kv_heads=4 head_dim=512", tokens),
                {"", {{"partitions", 32}}});
    EXPECT_EQ(plan.kernel, "split_kv");
    ASSERT_EQ(plan.regions.size(), 3U);
    EXPECT_EQ(plan.regions[0].bytes, 4096);
    EXPECT_EQ(plan.regions[2].name, "numerator");
    EXPECT_EQ(plan.scratch_bytes(), 2'105'344);
  }
}

TEST(Plan, MaskedAttentionScratchDependsOnPartitionsNotOnKeys) {
  for (const char* tokens : {"256", "65536"}) {
    const std::string op =
        fmt::format("masked_attention tokens={} q_heads=32 kv_heads=8 head_dim=128", tokens);
    // 4 partitions x 32 heads x (128 + 2) x 4 bytes, and 16 for the range of visible keys.
    EXPECT_EQ(plan_of(op, {"per_query", {{"partitions", 4}}}).scratch_bytes(), 66'576);
    // 2 threads x (96 + 64) x (128 + 128) x 4 bytes.
    EXPECT_EQ(plan_of(op + " queries=64", {"tiled"}).scratch_bytes(), 327'680);
  }
}

TEST(Plan, MaskedAttentionDividesHeadsAmongThreadsAndKeepsItsPartitions) {
  // 32,768 keys are 8 partitions. 32 heads are then 8, 16, 32 ... 256 tasks.
  const std::string op = "masked_attention tokens=32k q_heads=32 kv_heads=8 head_dim=128";
  for (const auto& [threads, heads] : {std::pair{2, 32}, {6, 4}, {16, 16}, {64, 4}, {128, 2}}) {
    const Plan plan = plan_of(op, {}, device_with(threads, threads));
    EXPECT_EQ(plan.settings[0].value, 8);
    EXPECT_EQ(plan.settings[1].value, heads) << threads << " threads";
  }
}

TEST(Plan, MatmulScratch) {
  EXPECT_EQ(plan_of("matmul m=8 n=512 k=16384 weights=bf16").scratch_bytes(), 0);
  EXPECT_EQ(plan_of("matmul m=1 n=512 k=4096 weights=q4_0").scratch_bytes(),
            14'336);                                                    // 2 x 128 x 56
  EXPECT_EQ(plan_of("matmul m=13 n=64 k=100").scratch_bytes(), 9'600);  // 24 x 400
}

TEST(Plan, ScratchOfTheWorkedShapes) {
  const Plan floats = plan_of("matmul m=512 n=512 k=16384", {"split_k"});
  EXPECT_EQ(std::pair(floats.settings[0].value, floats.regions[0].bytes),
            std::pair(Count{4}, Count{4'194'304}));
  const Plan affine = plan_of("matmul m=64 n=256 k=8192 weights=affine4_g64", {"split_k"});
  EXPECT_EQ(std::pair(affine.settings[0].value, affine.regions[0].bytes),
            std::pair(Count{32}, Count{2'097'152}));
  EXPECT_EQ(plan_of("matmul m=1 n=1024 k=1600 weights=affine4_g64", {"split_k"}).settings[0].value,
            5);
  EXPECT_LE(plan_of("gather_matmul m=512 n=512 k=1024 experts=8 weights=affine4_g64 dtype=bf16")
                .scratch_bytes(),
            65'536);
  const Plan staged =
      plan_of("attention tokens=65536 q_heads=32 kv_heads=4 head_dim=512", {"staged"});
  EXPECT_EQ(std::pair(staged.regions[0].bytes, staged.regions[1].bytes),
            std::pair(Count{8'388'608}, Count{1'048'576}));
  for (const char* op :
       {"rms_norm", "layer_norm", "add_rms_norm", "softmax", "logsumexp", "cross_entropy"})
    EXPECT_EQ(plan_of(fmt::format("{} rows=2048 cols=4096 dtype=bf16", op)).scratch_bytes(), 0);
  EXPECT_EQ(plan_of("rope tokens=1024 heads=32 head_dim=128 dtype=bf16").scratch_bytes(), 0);
  EXPECT_EQ(plan_of("matmul m=8 n=512 k=16384 dtype=bf16").scratch_bytes(), 0);
}

TEST(Plan, StreamsFollowTheProcessorUnlessTuned) {
  DeviceDescription device = device_with(2, 2);
  EXPECT_EQ(plan_of("matmul m=4 n=512 k=64", {}, device).settings[0].value, 4);
  EXPECT_EQ(plan_of("matmul m=4 n=512 k=64 weights=q4_0", {}, device).settings[0].value, 1);
  EXPECT_EQ(plan_of("matmul m=5 n=512 k=64", {}, device).settings[0].value, 1);
  device.one_stream = one_stream_of(true, false);
  EXPECT_EQ(plan_of("matmul m=1 n=512 k=256 weights=q8_0", {}, device).settings[0].value, 4);
  EXPECT_EQ(plan_of("matmul m=1 n=512 k=256 weights=q6_K", {}, device).settings[0].value, 1);
  device.one_stream = one_stream_of(true, true);
  EXPECT_EQ(plan_of("matmul m=4 n=512 k=64", {}, device).settings[0].value, 1);
  EXPECT_EQ(plan_of("matmul m=4 n=512 k=64", {"", {{"streams", 3}}}, device).settings[0].value, 3);
}

TEST(Plan, PartitionsFollowTheMachineAndNotTheThreads) {
  const std::string spec = "attention tokens=4096 q_heads=32 kv_heads=8 head_dim=128";
  EXPECT_EQ(plan_of(spec, {}, device_with(1, 64)).settings[0].value, 16);
  EXPECT_EQ(plan_of(spec, {}, device_with(64, 64)).settings[0].value, 16);
}

TEST(Plan, RefusalsGiveTheReason) {
  const auto reason = [](const char* spec, const KernelChoice& choice = {}) {
    return std::get<Refusal>(plan_op(parse_op(spec), device_with(2, 2), choice)).reason;
  };
  EXPECT_THAT(reason("matmul m=1 n=1 k=256 weights=iq2_xs"), testing::HasSubstr("iq2_xs weights"));
  EXPECT_THAT(reason("matmul m=9 n=1 k=1", {"gemv_rows"}), testing::HasSubstr("m=9"));
  EXPECT_REFUSED(plan_of("matmul m=9 n=1 k=1", {"fast"}), "no kernel 'fast'");
  EXPECT_REFUSED(plan_of("add rows=1 cols=1", {"", {{"partitions", 2}}}),
                 "no setting 'partitions'");
}

TEST(Merge, WeighsPartitionsAndSkipsEmptyOnes) {
  const float none = std::numeric_limits<float>::lowest();
  std::array<float, 1> out{};
  // (out 1, lse 0), (out 3, lse ln 3), and an empty one.
  cpu::merge_partitions(std::array{0.F, std::log(3.F), none}, std::array{1.F, 1.F, 0.F}.data(),
                        std::array{1.F, 3.F, NAN}.data(), out);
  EXPECT_FLOAT_EQ(out[0], 2.5F);
  cpu::merge_partitions(std::array{none, none}, std::array{0.F, 0.F}.data(),
                        std::array{0.F, 0.F}.data(), out);
  EXPECT_EQ(out[0], 0.F);
}

// References read weights out of the panels, so the panels are held to the files' own layout here.
TEST(Panels, HoldExactlyTheStoredValues) {
  for (const char* name : kWeightTypes) {
    const TensorSpec spec{parse_element_type(name), 70, 512};
    const cpu::PanelLayout layout(spec, 2);
    EXPECT_EQ(layout.bytes(), 128 * spec.row_bytes());
    std::vector<std::byte> panels(layout.bytes());
    std::vector<std::byte> stored(spec.row_bytes());
    std::vector<std::vector<float>> rows(spec.rows, std::vector<float>(spec.cols));
    for (int row = 0; row < spec.rows; ++row) {
      fill_uniform(random_bits(1, row), 0, 1, rows[row]);
      encode(spec.type, rows[row], stored.data());
      decode(spec.type, stored.data(), rows[row]);
      layout.pack_row(stored.data(), row, panels.data());
    }
    std::vector<float> unpacked(spec.cols);
    for (int row = 0; row < spec.rows; ++row) {
      layout.unpack_row(panels.data(), row, unpacked);
      ASSERT_EQ(unpacked, rows[row]) << name << " row " << row;
    }
  }
}

TEST(Probes, CountTheBytesThatTheyMove) {
  for (const InstructionSet& set : available_instruction_sets()) {
    alignas(kCacheLineBytes) std::array<float, kProbeGranule / 4> values{};
    const auto run = [&](MemoryPattern pattern, bool bypass) {
      std::iota(values.begin(), values.end(), 1.F);
      return set.probes->memory({pattern, 2, bypass}, reinterpret_cast<std::byte*>(values.data()),
                                sizeof values, 3);
    };
    for (const bool bypass : {false, true}) {
      EXPECT_EQ(run(MemoryPattern::kCopy, bypass), 3 * 6144);
      EXPECT_EQ(values.back(), 768) << set.name;
      EXPECT_EQ(run(MemoryPattern::kTriad, bypass), 3 * 6144);
      EXPECT_EQ(values.back(), 512) << set.name;
      EXPECT_EQ(run(MemoryPattern::kRead, bypass), 3 * 6144);
    }
    EXPECT_EQ(run(MemoryPattern::kUpdate, false), 6 * 6144);
    EXPECT_EQ(set.probes->f32(10), 2 * set.probes->f64(10)) << set.name;
    EXPECT_EQ(set.probes->int8(10), 4 * set.probes->f32(10)) << set.name;
  }
}

}  // namespace
}  // namespace rooftree
