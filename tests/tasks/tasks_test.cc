// Each task, called as a front end calls it.
#include <gmock/gmock.h>

#include "ops/spec.h"
#include "support/refusal.h"
#include "support/temporary_folder.h"
#include "support/test_machine.h"
#include "support/warning_codes.h"
#include "tasks/analyze/analyze.h"
#include "tasks/compare/compare.h"
#include "tasks/floor/floor.h"
#include "tasks/floor/plan.h"
#include "tasks/gate/gate.h"
#include "tasks/gate/resources.h"
#include "tasks/measure/bench.h"
#include "tasks/measure/callable.h"
#include "tasks/measure/generate.h"
#include "tasks/measure/profile.h"

namespace rooftree {
namespace {

using testing::Contains, testing::ElementsAre, testing::Not;

Place on_test_machine() { return {.device = {.threads = 2}, .machine = {test_machine()}}; }

constexpr const char* kTinyLlama =
    R"({"model_type": "llama", "hidden_size": 64, "intermediate_size": 128,
  "num_hidden_layers": 2, "num_attention_heads": 2, "num_key_value_heads": 1, "vocab_size": 96, "max_position_embeddings": 16})";

TEST(FloorTask, GivesOneResultForEachContextAndBatch) {
  const Series floors = compute_floors({.model = {"llama-3.1-8b"},
                                        .place = on_test_machine(),
                                        .contexts = {1024, 200'000},
                                        .batches = {1, 2}});
  ASSERT_EQ(floors.size(), 4U);
  // 32 layers of 8 KV heads of 128, keys and values, in f16.
  EXPECT_EQ(floors[1].profile.model->kv_cache_bytes, 2 * 1024 * 131'072);
  // 15.01 GB of weights and 0.134 GB of cache are read at 16 GB/s.
  EXPECT_NEAR(*floors[0].floor_tokens_per_second(), 16 / 15.144, 0.002);
  EXPECT_EQ(floors[0].tokens_per_second(), std::nullopt);
  EXPECT_THAT(codes_of(floors[0].warnings), Not(Contains("past_trained_context")));
  EXPECT_THAT(codes_of(floors[2].warnings), Contains("past_trained_context"));
}

TEST(FloorTask, ChecksItsOwnRequest) {
  const ModelChoice model{"smollm2-135m"};
  EXPECT_REFUSED(compute_floors({.model = model, .contexts = {0}}), "--context: 0 is not from 1");
  EXPECT_REFUSED(compute_floors({.model = model, .contexts = {}}), "make 0 steps");
  EXPECT_REFUSED(compute_floors({.model = model, .measured_tokens_per_second = -1}), "not a rate");
  EXPECT_REFUSED(compute_floors({.model = model, .drafts = DraftRequest{.acceptance = 2}}),
                 "--acceptance");
}

TEST(FloorTask, AdvisesOnAModelThatDoesNotFit) {
  const Series floors =
      compute_floors({.model = {"deepseek-v3"}, .place = {.machine = choose_machine("t4")}});
  EXPECT_EQ(floors.at(0).advice.at(0).code, "does_not_fit");
}

TEST(FloorTask, PlansAnOperatorWithoutRunningIt) {
  const Assessment planned =
      plan_operator({parse_op("matmul m=1 n=8192 k=8192"), on_test_machine()});
  EXPECT_EQ(planned.profile.rows.at(0).kernel, "gemv_rows");
  EXPECT_EQ(planned.total.seconds, std::nullopt);
  EXPECT_DOUBLE_EQ(*planned.total.floor_seconds, 4 * (8192. * 8192 + 8192) / 16e9);
}

TEST(MeasureTask, ProfilesAndGeneratesFromAConfig) {
  const TemporaryFolder folder;
  const ModelChoice model{folder.write("config.json", kTinyLlama)};
  const Assessment profiled =
      profile_model({.model = model, .place = on_test_machine(), .context = 8, .repeats = 2});
  EXPECT_EQ(profiled.profile.samples.size(), 2U);
  EXPECT_FALSE(profiled.any_row_wrong());
  EXPECT_EQ(profiled.profile.model->kv_cache_bytes, 2 * 2 * 8 * 32 * 2);
  EXPECT_EQ(generate_tokens({.model = model, .prompt = "1,2", .new_tokens = 5}).tokens.size(), 5U);
  EXPECT_REFUSED(profile_model({.model = {model.source, ElementType::kIq2S}}),
                 "no kernel runs iq2_s");
}

TEST(MeasureTask, ASweepSplitsItsRepeatsOverTheRounds) {
  const BenchResult result = bench_operator(
      {.spec = "add rows=1,2 cols=64", .place = on_test_machine(), .is_hot = true, .repeats = 7});
  const std::vector<Row>& rows = result.assessment.value().profile.rows;
  ASSERT_EQ(rows.size(), 2U);
  EXPECT_EQ(rows[1].name, "rows=2 rowwise");
  EXPECT_EQ(rows[1].samples.size(), 7U);
}

TEST(MeasureTask, ACallableThatSkipsTheWorkIsAboveTheRoof) {
  const Assessment timed = time_callable({.op = parse_op("matmul m=4096 n=4096 k=4096"),
                                          .call = [] {},
                                          .machine = test_machine(),
                                          .seconds = 0});
  EXPECT_EQ(timed.profile.samples.size(), 5U);
  EXPECT_THAT(codes_of(timed.warnings), Contains("above_roof"));
}

TEST(AnalyzeTask, AdvisesOnTheLargestGapsFirst) {
  const TemporaryFolder folder;
  // At 20 GB/s each floor is 1 ms, so the gains are 6, 0.5 and 13.5 ms.
  const std::string path = folder.write(
      "times.csv", "name,bytes,time_ms\nsecond,2e7,7\nsmall,2e7,1.5\nfirst,2e7,14.5\n");
  const Assessment step = std::get<Series>(analyze_file({{path}, on_test_machine()})).at(0);
  EXPECT_NEAR(*step.total.percent_of_optimal(), 100 * 3 / 23., 1e-9);
  ASSERT_THAT(codes_of(step.advice), ElementsAre("slow_operator", "slow_operator"));
  EXPECT_THAT(step.advice[0].message, testing::StartsWith("first holds 6"));
  EXPECT_THAT(step.advice[1].message, testing::StartsWith("second holds 30%"));
}

TEST(CompareTask, SaysWhatTwoSavedRunsCannotShow) {
  const TemporaryFolder folder;
  const Comparison result =
      compare_sides({{folder.write("a.csv", "name,spec,time_ms\nx,add rows=1 cols=8,1\n"),
                      folder.write("b.csv", "name,spec,time_ms\nx,add rows=2 cols=8,1\n")}});
  EXPECT_EQ(result.verdict(), Verdict::kInconclusive);
  EXPECT_THAT(codes_of(result.warnings),
              testing::IsSupersetOf({"not_interleaved", "machine_unknown", "other_work"}));
}

TEST(GateTask, StopsAtTheFirstGateThatFails) {
  const TemporaryFolder folder;
  const std::string policy = folder.write(
      "policy.toml",
      "[baseline]\nbenchmark = 'true'\n[candidate]\nbenchmark = 'true'\ncheck = 'exit 3'\n");
  const Evidence evidence = run_gates({policy, folder.write("program", "")});
  EXPECT_EQ(evidence.gates[0].outcome(), Outcome::kFail);
  EXPECT_EQ(evidence.gates[2].outcome(), Outcome::kNotRun);
}

TEST(GateTask, ResourcesSayWhatTheyAssume) {
  const TemporaryFolder folder;
  const auto codes = [&](const std::string& built_for,
                         const std::optional<std::string>& launched_on,
                         std::optional<Count> block) {
    const std::string log = "ptxas info : Compiling entry function 'k' for '" + built_for +
                            "'\nptxas info : Function properties for k\n"
                            " 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill "
                            "loads\nptxas info : Used 32 registers\n";
    return codes_of(check_resources({.path = folder.write("build.log", log),
                                     .architecture = launched_on,
                                     .block_threads = block})
                        .assessment.value()
                        .set.warnings);
  };
  EXPECT_THAT(codes("sm_90", std::nullopt, 128), ElementsAre());
  EXPECT_THAT(codes("sm_90", std::nullopt, std::nullopt), ElementsAre("block_assumed"));
  EXPECT_THAT(codes("sm_90", "sm_80", 128), ElementsAre("other_architecture"));
  EXPECT_THAT(codes("sm_11", std::nullopt, 128), ElementsAre("no_target"));
}

}  // namespace
}  // namespace rooftree
