#include "cli/counting.h"
#include "cli/layer_sample.h"
#include "cli/measuring.h"
#include "cli/model_options.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/remote.h"

namespace rooftree::cli {
namespace {

ExitCode run_profile(const Arguments& arguments) {
  if (is_remote(arguments)) return run_remotely(profile_command(), arguments);
  const Output output(arguments);
  const DeviceChoice choice = given_device(arguments);
  const StepSummary step{given_phase(arguments),
                         arguments.count("--context", kDefaultContext, 1, kMostTokens),
                         arguments.count("--batch", 1, 1, kMostTokens)};
  const StepShape shape = shape_of(step, kv_type(arguments, Purpose::kRun));
  Model model = given_model(arguments, Purpose::kRun);
  const Count all_layers = std::ssize(model.config.layers);
  const Count layers = arguments.count("--layers", all_layers, 1, kMostTokens);
  const Profile whole = layers != all_layers ? count_steps(model, shape) : Profile();
  keep_first_layers(model, layers);
  DecoderStep decoder = build_step(model, shape);

  Profile label;
  label.command = "profile";
  label.step = step;
  label.model = summary_of(model, decoder, shape);
  label.warnings = model_warnings(model, decoder, step.context);
  if (shape.position > 0) {
    label.warnings.push_back(
        {"seeded_cache", "The cache's earlier positions hold seeded values, not a real prompt's."});
  }

  const std::unique_ptr<Device> opened = choice.open();
  Device& device = *opened;
  if (layers != all_layers)
    require_same_memory_level(whole, decoder.workload, device.description().cache_bytes());
  PlannedStep planned =
      plan_step(std::move(decoder.workload), device.description(), kernel_choice(arguments));
  const Assessment measured = measure_and_assess(
      std::move(planned), device, {.weights = model.files.get(), .repeats = repeats(arguments)},
      label, arguments);
  if (layers == all_layers) return output.write(measured);
  return output.write(
      assess(scaled_to(whole, measured.profile, layers, all_layers), measured.machine));
}

}  // namespace

Command profile_command() {
  return {"profile",
          "Run one step of a model on Rooftree's kernels, and place each operator on the roofline",
          "Examples:\n"
          "  rooftree profile\n"
          "  rooftree profile model.gguf --context 4k --explain\n"
          "  rooftree profile ./SmolLM2-135M-Instruct --weights q4_0 --phase prefill -o run.json",
          {{model_option(false),
            phase_option(),
            {"--context", Option::kValue, "N",
             "Tokens that decode attends to, or that prefill processes (default: 512)"},
            {"--batch", Option::kValue, "N", "Sequences (default: 1)"},
            {"--layers", Option::kValue, "N",
             "Run only a preset's first N layers, and scale the result"}},
           storage_options(Purpose::kRun),
           device_options(),
           remote_options(),
           kernel_options(),
           {machine_option(), repeats_option()},
           detail_options(),
           output_options()},
          run_profile};
}

}  // namespace rooftree::cli
