#include "analysis/speculation.h"
#include "base/files.h"
#include "base/half.h"
#include "cli/draft_floors.h"
#include "cli/measuring.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/sequence_setup.h"
#include "cli/terminal.h"
#include "cli/token_ids.h"
#include "measure/generation.h"

namespace rooftree::cli {
namespace {

constexpr Count kDefaultNewTokens = 32;
constexpr double kDefaultConfidence = 0.7;

std::vector<Option> draft_options() {
  return {
      {"--draft", Option::kValue, "lookup|MODEL",
       "Speculate, from earlier n-grams or with a smaller model of the same vocabulary"},
      {"--draft-tokens", Option::kValue, "N", "The most drafts in a step (default: 5; up to 7)"},
      {"--draft-confidence", Option::kValue, "P",
       "A draft ends before a token that is less likely than this (default: 0.7)"},
      {"--no-backoff", Option::kFlag, "", "Keep drafting where it does not pay"},
      {"--no-baseline", Option::kFlag, "",
       "Skip the plain decoding that measures the speed-up and checks each token"},
      machine_option()};
}

// 0 without --draft.
Count given_drafts(const Arguments& arguments, const KernelChoice& choice) {
  if (!arguments.has("--draft")) {
    for (const Option& option : draft_options()) {
      if (arguments.has(option.key())) reject("{} needs --draft", option.key());
    }
    return 0;
  }
  if (choice.kernel == "staged" || choice.kernel == "split_k") {
    reject("--draft cannot go with --kernel {}, which may round a row differently beside others",
           choice.kernel);
  }
  return arguments.count("--draft-tokens", kDefaultDrafts, 1, kMostDrafts);
}

// NumPy's format 1.0: a magic string, the header's length, and a header padded to 64 bytes.
void save_logits(const std::string& path, std::span<const float> logits, Count vocabulary,
                 bool overwrite) {
  std::string header =
      std::string("\x93NUMPY\x01\0\0\0", 10) +
      fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {}), }}",
                  std::ssize(logits) / vocabulary, vocabulary);
  header.resize(round_up(std::ssize(header) + 1, 64), ' ');
  header.back() = '\n';
  store_bytes(&header[8], static_cast<std::uint16_t>(header.size() - 10));
  write_file(path, {header, {reinterpret_cast<const char*>(logits.data()), logits.size_bytes()}},
             overwrite);
}

void add_warnings(const std::vector<Warning>& more, Generation& result) {
  result.warnings.insert(result.warnings.end(), more.begin(), more.end());
}

// Without a baseline to set it against, the prediction is not worth measuring roofs for.
void predict(const Model& model, const Model* drafter, const SequenceNeeds& needs,
             const Arguments& arguments, Drafting& drafting) {
  if (drafting.target_steps() == 0) return;
  const Target target = given_target(arguments, drafting.plain_seconds.has_value());
  if (!target.machine) return;
  const StepShape midway =
      shape_of({"decode", (needs.prompt_tokens + 1 + needs.positions) / 2}, needs.kv);
  drafting.predicted_speedup =
      predicted_speedup(drafting, draft_floors(model, drafter, midway, needs.drafts, target));
}

// Fills in `result`, and writes the logits.
void generate(const Model& model, const Model* draft_model, std::span<const std::int32_t> prompt,
              Count new_tokens, const SequenceNeeds& needs, const Arguments& arguments,
              Generation& result) {
  const std::unique_ptr<Device> opened = given_device(arguments).open();
  Device& device = *opened;
  const CheckedKernels kernels = given_kernels(device, arguments);
  const SimdKernels& simd = *kernels.set.kernels;
  result.isa = kernels.set.name;
  result.threads = device.description().threads;
  if (auto* gpu = dynamic_cast<GpuDevice*>(&device)) {
    result.isa = gpu->limits().api;
    std::vector<Workload> steps{build_step(model, {.kv = needs.kv}).workload};
    if (draft_model != nullptr)
      steps.push_back(build_step(*draft_model, {.kv = needs.kv}).workload);
    require_correct(steps, *gpu);
  }
  add_warnings(kernels.warnings, result);

  SequenceSetup setup = setup_for(model, needs, device.description());
  setup.prompt_logits = arguments.has("--logits");
  Sequence target(std::move(setup), device, simd, show_progress);
  result.kv_cache_bytes = target.cache_bytes();

  std::unique_ptr<Drafter> drafter;
  if (draft_model != nullptr) {
    const SequenceNeeds own{needs.prompt_tokens, needs.positions, kMostDrafts, needs.kv};
    drafter = in_context("--draft", [&] {
      return std::make_unique<ModelDrafter>(setup_for(*draft_model, own, device.description()),
                                            target.vocabulary(), result.drafting->confidence,
                                            device, simd, show_progress);
    });
  } else if (result.drafting) {
    drafter = std::make_unique<LookupDrafter>(result.drafting->confidence);
  }
  Generator generator(target, prompt, new_tokens,
                      {drafter.get(), needs.drafts, !arguments.has("--no-backoff")});
  run_generation(generator, !arguments.has("--no-baseline"), show_progress, result);
  if (arguments.has("--logits")) {
    save_logits(arguments.value("--logits"), target.prompt_logits(), target.vocabulary(),
                arguments.has("--force"));
  }
}

ExitCode run_generate(const Arguments& arguments) {
  const Output output(arguments, false);
  if (arguments.has("--logits")) {
    const std::string path = arguments.value("--logits");
    if (path.empty() || path == arguments.value("--output"))
      reject("--logits needs a file of its own");
    check_writable(path, arguments.has("--force"));
  }
  given_device(arguments);  // These two are refused before a model is downloaded.
  given_machine(arguments);
  const Count new_tokens = arguments.count("-n", kDefaultNewTokens, 0, kMostTokens);
  const double confidence = arguments.share("--draft-confidence", kDefaultConfidence);
  SequenceNeeds needs{.kv = kv_type(arguments, Purpose::kRun), .choice = kernel_choice(arguments)};
  needs.drafts = given_drafts(arguments, needs.choice);
  if (arguments.has("--ring")) needs.ring = arguments.count("--ring", 0, 1, kMostTokens);

  const Model model = given_model(arguments, Purpose::kRun);
  const std::vector<std::int32_t> prompt = in_context("--tokens", [&] {
    return read_token_ids(arguments.value("--tokens"), model.config.vocabulary);
  });
  const std::optional<Model> draft_model = given_draft_model(arguments, model);
  const Model* drafter = draft_model ? &*draft_model : nullptr;
  needs.prompt_tokens = std::ssize(prompt);
  // The last token is never fed back, so it needs no place in the cache.
  needs.positions = needs.prompt_tokens + std::max<Count>(0, new_tokens - 1);

  Generation result;
  result.model = model.name;
  result.prompt_tokens = needs.prompt_tokens;
  result.warnings = model_warnings(model, build_step(model, {.kv = needs.kv}), needs.positions);
  if (needs.drafts > 0)
    result.drafting = {drafter != nullptr ? drafter->name : "lookup", confidence};
  if (drafter != nullptr && !drafter->files) {
    result.warnings.push_back(
        {"random_weights", "The draft model's weights are seeded random values."});
  }
  generate(model, drafter, prompt, new_tokens, needs, arguments, result);
  if (result.drafting) predict(model, drafter, needs, arguments, *result.drafting);
  output.write(render(result, output.format()), result.warnings);
  return kDone;
}

}  // namespace

Command generate_command() {
  return {"generate",
          "Decode greedily from token ids",
          "Examples:\n"
          "  rooftree generate model.gguf --tokens 1,2,3 -n 32 --logits prompt.npy\n"
          "  rooftree generate model.gguf --tokens @ids.txt -n 256 --draft lookup\n"
          "  rooftree generate large.gguf --tokens @ids.txt --draft small.gguf --draft-tokens 4",
          {{model_option(true),
            {"--tokens", Option::kValue, "IDS",
             "The prompt, such as 1,2,3; or @FILE, with ids as a tokenizer printed them", true},
            {"-n", Option::kValue, "N", "Tokens to generate (default: 32); nothing ends it sooner"},
            {"--logits", Option::kValue, "FILE",
             "Save the prompt's logits as a float32 .npy of [tokens, vocabulary]"},
            {"--ring", Option::kValue, "N",
             "Positions in a windowed layer's cache (default: the window, the drafts and up to 512 "
             "of the prompt)"}},
           draft_options(),
           storage_options(Purpose::kRun),
           device_options(),
           kernel_options(),
           output_options()},
          run_generate};
}

}  // namespace rooftree::cli
