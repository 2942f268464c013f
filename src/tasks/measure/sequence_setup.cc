#include "tasks/measure/sequence_setup.h"

#include "base/format.h"
#include "model/block_drafter.h"
#include "runtime/step.h"

namespace rooftree {
namespace {

// The positions that a ring of `ring` has beyond the model's longest window.
Count spare_positions(const Model& model, Count ring, Count drafts) {
  Count window = 0;
  for (const CacheGrowth& cache : build_step(model, {}).device_caches)
    window = std::max(window, cache.window);
  if (window == 0) reject("--ring: {} has no sliding window, so it has no ring", model.source);
  if (ring < window + drafts) {
    reject(
        "--ring: {} is too small for a window of {}{}: new rows would overwrite history that is "
        "still needed. The least is {}",
        ring, window, drafts > 0 ? " and " + counted(drafts, "draft") : "", window + drafts);
  }
  return ring - window;
}

}  // namespace

SequenceSetup setup_for(const Model& model, const SequenceNeeds& needs,
                        const DeviceDescription& device) {
  const Count chunk = std::min(kPromptChunk, needs.prompt_tokens);
  const Count spare =
      needs.ring ? spare_positions(model, *needs.ring, needs.drafts) : needs.drafts + chunk;
  const auto builder = [&model, &device, needs, spare](const StepRequest& request) {
    // A step is planned for its last position, where it needs the most scratch.
    const StepShape shape{.tokens = request.tokens,
                          .position = std::max<Count>(0, needs.positions - request.tokens),
                          .capacity = needs.positions,
                          .ring_spare = spare,
                          .kv = needs.kv,
                          .all_logits = request.all_logits,
                          .captured_layers = needs.captured_layers};
    // A short chunk of the prompt runs as a long one does, so that a ring's size changes no bit.
    return plan_step(build_step(model, shape).workload, device,
                     request.is_prompt ? KernelChoice{"tiled"} : needs.choice);
  };
  return {.builder = builder,
          .weights = model.files.get(),
          .prompt_chunk = std::min(chunk, spare + 1),
          .most_rows = needs.drafts + 1};
}

FeatureDrafterSetup drafter_setup_for(const Model& drafter, const SequenceSetup& target,
                                      const SequenceNeeds& needs, const DeviceDescription& device) {
  const BlockDrafting& drafting = *drafter.config.drafting;
  const Count block = drafting.rows_for(needs.drafts);
  // The last block may reach past the last position that the target runs.
  const Count history = std::max(needs.positions, FeatureDrafter::kMostWaiting);
  const auto builder = [&drafter, &device, lender = target.builder({}).workload, needs, block,
                        history](Count rows) {
    const StepShape features{.tokens = rows,
                             .position = history - rows,
                             .capacity = history + block,
                             .ring_spare = std::max(block, FeatureDrafter::kMostWaiting),
                             .kv = needs.kv};
    const DrafterStep built = build_drafter_step(drafter, lender, features, needs.drafts);
    const Workload& all = built.step.workload;
    const auto part = [&](std::size_t begin, std::size_t end) {
      return plan_step(Workload{all.buffers, {all.calls.data() + begin, all.calls.data() + end}},
                       device);
    };
    return DrafterSteps{part(0, built.first_block_call),
                        part(built.first_block_call, built.first_markov_call),
                        part(built.first_markov_call, all.calls.size())};
  };
  return {.builder = builder,
          .weights = drafter.files.get(),
          .drafts = needs.drafts,
          .mask_token = static_cast<std::int32_t>(drafting.mask_token),
          .has_confidence = drafting.has_confidence,
          .tokens_of_logits = read_draft_tokens(drafter)};
}

}  // namespace rooftree
