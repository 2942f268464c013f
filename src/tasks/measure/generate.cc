#include "tasks/measure/generate.h"

#include "analysis/speculation.h"
#include "base/ranges.h"
#include "importers/token_ids.h"
#include "io/files.h"
#include "io/npy.h"
#include "measure/generation.h"
#include "measure/self_check.h"
#include "tasks/counting.h"
#include "tasks/floor/drafts.h"
#include "tasks/measure/sequence_setup.h"

namespace rooftree {
namespace {

void validate(const GenerateRequest& request) {
  require_range("-n", request.new_tokens, 0, kMostTokens);
  require_range("--ring", request.ring, 1, kMostTokens);
  if (!request.logits_path.empty()) check_writable(request.logits_path, request.overwrites_logits);
  if (!request.drafts) return;
  require_fraction("--draft-confidence", request.drafts->confidence);
  require_range("--draft-tokens", request.drafts->tokens, 1, kMostDrafts);
  if (const std::string& kernel = request.kernel.kernel; kernel == "staged" || kernel == "split_k")
    reject("--draft cannot go with --kernel {}, whose results are not batch-invariant", kernel);
}

// Without a baseline to set it against, the prediction is not worth measuring roofs for.
void predict(const Model& model, const Model* drafter, const SequenceNeeds& needs,
             const Place& place, const Progress& progress, Drafting& drafting) {
  if (drafting.target_steps() == 0) return;
  const Target target = resolve_target(
      place, drafting.plain_seconds ? MissingRoofs::kMeasure : MissingRoofs::kLeaveOut, progress);
  if (!target.machine) return;
  const StepShape midway =
      shape_of({"decode", (needs.prompt_tokens + 1 + needs.positions) / 2}, needs.kv);
  drafting.predicted_speedup =
      predicted_speedup(drafting, draft_floors(model, drafter, midway, needs.drafts, target));
}

// Fills in `result`, and writes the logits.
void generate(const Model& model, const Model* draft_model, std::span<const std::int32_t> prompt,
              const SequenceNeeds& needs, const GenerateRequest& request, const Progress& progress,
              Generation& result) {
  const std::unique_ptr<Device> opened = request.place.device.open();
  Device& device = *opened;
  auto* gpu = dynamic_cast<GpuDevice*>(&device);
  if (gpu != nullptr) {
    std::vector<Workload> steps;
    for (const Model* one : {&model, draft_model}) {
      for (const Count tokens : {Count{1}, needs.prompt_tokens}) {
        if (one != nullptr && !one->config.drafting)
          steps.push_back(
              build_step(*one, {.tokens = tokens, .capacity = tokens, .kv = needs.kv}).workload);
      }
    }
    require_correct(steps, *gpu);
  }
  const CheckedKernels kernels = checked_kernels(device, request.place.isa);
  const SimdKernels& simd = *kernels.set.kernels;
  result.isa = gpu != nullptr ? gpu->limits().api : std::string(kernels.set.name);
  result.threads = device.description().threads;
  append(result.warnings, kernels.warnings);

  SequenceSetup setup = setup_for(model, needs, device.description());
  setup.prompt_logits = !request.logits_path.empty();
  Sequence target(setup, device, simd, progress);
  result.kv_cache_bytes = target.cache_bytes();

  std::unique_ptr<Drafter> drafter;
  if (draft_model != nullptr && draft_model->config.drafting) {
    drafter = in_context("--draft", [&] {
      return std::make_unique<FeatureDrafter>(
          drafter_setup_for(*draft_model, setup, needs, device.description()), target,
          result.drafting->confidence, device, simd, progress);
    });
  } else if (draft_model != nullptr) {
    const SequenceNeeds own{needs.prompt_tokens, needs.positions, kMostDrafts, needs.kv};
    drafter = in_context("--draft", [&] {
      return std::make_unique<ModelDrafter>(setup_for(*draft_model, own, device.description()),
                                            target.vocabulary(), result.drafting->confidence,
                                            device, simd, progress);
    });
  } else if (result.drafting) {
    drafter = std::make_unique<LookupDrafter>(result.drafting->confidence);
  }
  const auto drafts = request.drafts.value_or(GenerateRequest::Drafts());
  Generator generator(target, prompt, request.new_tokens,
                      {drafter.get(), needs.drafts, drafts.backs_off});
  run_generation(generator, drafts.runs_baseline, progress, result);
  if (!request.logits_path.empty()) {
    write_npy(request.logits_path, target.prompt_logits(), target.vocabulary(),
              request.overwrites_logits);
  }
}

}  // namespace

Generation generate_tokens(const GenerateRequest& request, const Progress& progress) {
  validate(request);
  SequenceNeeds needs{.drafts = request.drafts ? request.drafts->tokens : 0,
                      .kv = request.model.kv_type(),
                      .ring = request.ring,
                      .choice = request.kernel};
  const Model model = request.model.open(Purpose::kRun, progress);
  const std::vector<std::int32_t> prompt = in_context(
      "--tokens", [&] { return read_token_ids(request.prompt, model.config.vocabulary); });
  const std::optional<Model> draft_model =
      request.drafts ? request.model.open_drafter(request.drafts->drafter, model, progress)
                     : std::nullopt;
  const Model* drafter = draft_model ? &*draft_model : nullptr;
  if (drafter != nullptr && drafter->config.drafting) {
    needs.captured_layers = drafter->config.drafting->target_layers;
    needs.drafts = std::min(needs.drafts, drafter->config.drafting->most_drafts());
  }
  needs.prompt_tokens = std::ssize(prompt);
  // The last token is never fed back, so it needs no place in the cache.
  needs.positions = needs.prompt_tokens + std::max<Count>(0, request.new_tokens - 1);

  Generation result;
  result.model = model.name;
  result.prompt_tokens = needs.prompt_tokens;
  result.warnings = model_warnings(model, build_step(model, {.kv = needs.kv}), needs.positions);
  if (needs.drafts > 0)
    result.drafting = {drafter != nullptr ? drafter->name : "lookup", request.drafts->confidence};
  if (drafter != nullptr && !drafter->files) {
    result.warnings.push_back({"random_weights", "The draft model's weights are random."});
  }
  generate(model, drafter, prompt, needs, request, progress, result);
  if (result.drafting) predict(model, drafter, needs, request.place, progress, *result.drafting);
  return result;
}

}  // namespace rooftree
