#include "runtime/generator.h"

#include <gtest/gtest.h>

#include "kernels/cpu/isa.h"
#include "model/decoder.h"
#include "runtime/heap_count.h"
#include "support/kernel_types.h"

namespace rooftree {
namespace {

Model small_model(ElementType weights) {
  Model model;
  model.weights = weights;
  model.config = config_from_hugging_face(JsonValue::parse(R"({
      "model_type": "qwen3", "vocab_size": 300, "hidden_size": 256, "intermediate_size": 256,
      "num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 64,
      "attention_bias": true})"));
  return model;
}

const SimdKernels& best_kernels() { return *available_instruction_sets().front().kernels; }

TEST(Generator, DecodingAllocatesNothing) {
  CpuDevice device(2);
  for (const char* type : kWeightTypes) {
    const Model model = small_model(parse_element_type(type));
    const auto builder = [&](Count tokens, bool all_logits) {
      return plan_step(
          build_step(model, {.tokens = tokens, .capacity = 80, .all_logits = all_logits}).workload,
          device.description());
    };
    const long at_start = heap_allocations();
    Generator generator(builder, nullptr, std::array{1, 2, 3}, false, device, best_kernels(),
                        no_progress);
    std::int32_t token = generator.prefill(no_progress);
    const long before = heap_allocations();
    ASSERT_GT(before, at_start) << "the counter does not work";
    for (int step = 0; step < 70; ++step) token = generator.decode(token);
    EXPECT_EQ(heap_allocations(), before) << type;
  }
}

// The logits of each sequence's last token, for `ids` of [batch, tokens].
std::vector<float> last_logits(const std::vector<std::int32_t>& ids, Count batch) {
  CpuDevice device(2);
  const Count tokens = std::ssize(ids) / batch;
  const Workload workload = build_step(small_model(ElementType::kQ4_0),
                                       {.batch = batch, .tokens = tokens, .capacity = tokens})
                                .workload;
  BufferSet buffers(device, workload.buffers);
  fill_buffers(buffers, device.pool(), {});
  std::copy(ids.begin(), ids.end(),
            buffers.view({workload.find(kTokensBuffer)}).as<std::int32_t>());
  Step(plan_step(workload, device.description()), buffers, device, best_kernels()).run();
  const float* logits = buffers.view({workload.find(kLogitsBuffer)}).as<float>();
  return {logits, logits + batch * 300};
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
