#include <cmath>

#include "cli/draft_floors.h"
#include "cli/options.h"
#include "cli/output.h"
#include "model/presets.h"

namespace rooftree::cli {
namespace {

constexpr Count kMostDevices = 1024;
constexpr std::size_t kMostSweepSteps = 1024;
constexpr Count kMostDraftsPriced = 32;
constexpr double kDefaultAcceptance = 0.7;

// Without its floors. Nothing unless an option asks for drafts.
std::optional<Speculation> given_speculation(const Arguments& arguments) {
  if (!arguments.has("--draft-tokens") && !arguments.has("--acceptance") &&
      !arguments.has("--draft"))
    return std::nullopt;
  if (given_phase(arguments) != "decode" || arguments.has("-n"))
    reject("drafts belong to one decode step, so they cannot go with --phase prefill or -n");
  return Speculation{arguments.count("--draft-tokens", kDefaultDrafts, 1, kMostDraftsPriced),
                     arguments.share("--acceptance", kDefaultAcceptance),
                     {},
                     {}};
}

std::optional<double> given_rate(const Arguments& arguments) {
  if (!arguments.has("--tokens-per-second")) return std::nullopt;
  const std::string text = arguments.value("--tokens-per-second");
  char* end = nullptr;
  const double rate = std::strtod(text.c_str(), &end);
  if (*end != 0 || !std::isfinite(rate) || rate < 1e-6 || rate > 1e12)
    reject("--tokens-per-second: '{}' is not a rate such as 42.5", text);
  return rate;
}

ElementType activation_type(const Arguments& arguments) {
  const ElementType type =
      in_context("--dtype", [&] { return parse_element_type(arguments.value("--dtype", "f32")); });
  if (!is_float(type)) reject("--dtype: {} is not one of f32, f16, bf16", name_of(type));
  return type;
}

// The most that one of Rooftree's own kernels would book.
Count scratch_bytes(const std::vector<Row>& rows, const DeviceDescription& device) {
  Count most = 0;
  if (device.kind != "cpu") return most;
  for (const Row& row : rows) {
    const PlanResult result = plan_op(row.op, device);
    if (const auto* plan = std::get_if<Plan>(&result))
      most = std::max(most, plan->scratch_extent());
  }
  return most;
}

void add_notes(const Model& model, const Arguments& arguments, Profile& profile) {
  if (profile.devices > 1) {
    profile.warnings.push_back(
        {"communication_left_out",
         fmt::format("The rows are one device's part of an ideal tensor-parallel split over {}; "
                     "communication is left out.",
                     profile.devices)});
  }
  const std::optional<Quantization>& quantization = model.config.quantization;
  if (quantization && quantization->has_fp8_cache() && !arguments.has("--kv")) {
    profile.warnings.push_back(
        {"fp8_cache", "The checkpoint is calibrated for an 8-bit KV cache; --kv fp8 counts one."});
  }
}

ExitCode run_floor(const Arguments& arguments) {
  const Output output(arguments);
  const std::string phase = given_phase(arguments);
  const std::vector<Count> contexts =
      arguments.counts("--context", kDefaultContext, 1, kMostTokens);
  const std::vector<Count> batches = arguments.counts("--batch", 1, 1, kMostTokens);
  const Count steps = arguments.count("-n", 1, 1, kMostTokens / 2);
  const Count devices = arguments.count("--devices", 1, 1, kMostDevices);
  const ElementType kv = kv_type(arguments, Purpose::kCount);
  const ElementType dtype = activation_type(arguments);
  const std::optional<double> rate = given_rate(arguments);
  const std::size_t sweep_steps = contexts.size() * batches.size();
  if (sweep_steps > kMostSweepSteps)
    reject("--context and --batch make {} steps; the limit is {}", sweep_steps, kMostSweepSteps);
  if (sweep_steps > 1 && (rate || steps > 1))
    reject("--tokens-per-second and -n need one --context and one --batch");
  if (steps > 1 && phase != "decode")
    reject("-n counts decode steps, so it cannot go with --phase {}", phase);
  const std::optional<Speculation> speculation = given_speculation(arguments);
  const Model model = given_model(arguments, Purpose::kCount);
  const std::optional<Model> draft_model = given_draft_model(arguments, model);
  const Model* drafter = draft_model ? &*draft_model : nullptr;
  const Target target = given_target(arguments, rate || speculation);

  const auto judge = [&](Count context, Count batch) {
    StepSummary step{phase, context + steps - 1, batch};
    StepShape shape = shape_of(step, kv);
    shape.dtype = dtype;
    shape.devices = devices;
    Profile profile = speculation ? count_round(model, drafter, shape, speculation->drafts)
                                  : count_steps(model, shape, steps);
    double tokens_each = 1;
    if (speculation) {
      step.phase = "verify";
      profile.speculation = {speculation->drafts, speculation->acceptance,
                             drafter != nullptr ? drafter->name : "",
                             draft_floors(model, drafter, shape, kMostDraftsPriced, target)};
      tokens_each = expected_tokens(speculation->drafts, speculation->acceptance);
    }
    if (steps > 1) step.run_tokens = product(steps, batch);
    profile.command = "floor";
    profile.label = steps > 1 ? fmt::format("{} decode steps from context {}", steps, context)
                    : sweep_steps > 1 ? fmt::format("context {}, batch {}", context, batch)
                                      : "";
    profile.step = step;
    profile.device = target.device.name;
    profile.threads = target.threads;
    profile.planned_memory.emplace_back("scratch", scratch_bytes(profile.rows, target.device));
    if (rate) profile.samples = {tokens_each * static_cast<double>(step.tokens()) / *rate};
    add_notes(model, arguments, profile);
    return assess(std::move(profile), target.machine);
  };
  Series series;
  for (const Count context : contexts) {
    for (const Count batch : batches) {
      try {
        series.push_back(judge(context, batch));
      } catch (const InputError& error) {
        build_step(model, {.kv = kv});  // throws if the fault is the model's own
        reject("--context {} and --batch {}: {}", context, batch, error.what());
      }
    }
  }
  return series.size() == 1 ? output.write(series.front()) : output.write(series);
}

std::string preset_names() {
  constexpr std::size_t kWidth = 96;
  std::string text = " ";
  for (const EmbeddedFile& preset : presets()) {
    if (text.size() - (text.rfind('\n') + 1) + preset.name.size() > kWidth) text += "\n ";
    text += fmt::format(" {}", preset.name);
  }
  return text;
}

}  // namespace

Command floor_command() {
  return {"floor",
          "Say what a step has to cost, from a model's shapes alone",
          "Presets:\n" + preset_names() +
              "\n\nExamples:\n"
              "  rooftree floor llama-3.1-8b --machine rtx-4090 --weights q4_0 --tokens-per-second "
              "150\n"
              "  rooftree floor hf:Qwen/Qwen3-30B-A3B --machine h100-sxm --context 1k,8k,64k "
              "--batch 1,16\n"
              "  rooftree floor deepseek-v3 --machine h200 --devices 8\n"
              "  rooftree floor qwen3-32b --machine h100-sxm --draft qwen3-0.6b --draft-tokens 5 "
              "--acceptance 0.8",
          {{model_option(true),
            phase_option(),
            {"--context", Option::kValue, "N,...",
             "Tokens that decode attends to, or that prefill processes (default: 512)"},
            {"--batch", Option::kValue, "N,...", "Sequences (default: 1)"},
            {"--tokens-per-second", Option::kValue, "X",
             "A measured rate, over the whole batch, to set against the floor"},
            {"-n", Option::kValue, "N",
             "Count N decode steps, the first at --context, as the cache grows"},
            {"--devices", Option::kValue, "N", "Split each layer over N of the machine"},
            {"--dtype", Option::kValue, "TYPE", "Activations: f32 (default), f16 or bf16"},
            {"--draft-tokens", Option::kValue, "N",
             "Price a step that verifies N drafts (5, if only --acceptance or --draft is given)"},
            {"--acceptance", Option::kValue, "P",
             "The chance of a draft, when those before it were right (default: 0.7)"},
            {"--draft", Option::kValue, "MODEL", "The drafter; without one, drafts cost nothing"}},
           storage_options(Purpose::kCount),
           device_options(),
           {machine_option()},
           detail_options(),
           output_options()},
          run_floor};
}

}  // namespace rooftree::cli
