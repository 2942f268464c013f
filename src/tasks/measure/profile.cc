#include "tasks/measure/profile.h"

#include "base/ranges.h"
#include "measure/self_check.h"
#include "runtime/step.h"
#include "tasks/counting.h"
#include "tasks/measure/layer_sample.h"
#include "tasks/measure/measuring.h"

namespace rooftree {

Assessment profile_model(const ProfileRequest& request, const Progress& progress) {
  require_range("--context", request.context, 1, kMostTokens);
  require_range("--batch", request.batch, 1, kMostTokens);
  require_range("--layers", request.layers, 1, kMostTokens);
  require_range("--repeats", request.repeats, 1, kMostRepeats);
  const StepSummary step{name_of(request.phase), request.context, request.batch};
  const StepShape shape = shape_of(step, request.model.kv_type());

  Model model = request.model.open(Purpose::kRun, progress);
  const Count all_layers = std::ssize(model.config.layers);
  Count layers = request.layers.value_or(all_layers);
  const Profile whole = layers != all_layers ? count_steps(model, shape) : Profile();
  keep_first_layers(model, layers, request.phase == Phase::kPrefill);
  layers = std::ssize(model.config.layers);
  DecoderStep decoder = build_step(model, shape);

  Profile label;
  label.command = "profile";
  label.step = step;
  label.model = summary_of(model, decoder, shape);
  label.warnings = model_warnings(model, decoder, step.context);
  if (shape.position > 0) {
    label.warnings.push_back(
        {"seeded_cache", "The KV cache was filled with random values instead of a real prompt."});
  }

  const std::unique_ptr<Device> opened = request.place.device.open();
  Device& device = *opened;
  if (layers != all_layers)
    require_same_memory_level(whole, decoder.workload, device.description().cache_bytes());
  check_mma_kernels(decoder.workload, device);
  PlannedStep planned =
      plan_step(std::move(decoder.workload), device.description(), request.kernel);
  Profile measured =
      measure_step(std::move(planned), device,
                   {.weights = model.files.get(), .repeats = request.repeats.value_or(0)}, label,
                   request.place, progress);
  if (layers != all_layers) measured = scaled_to(whole, std::move(measured), layers, all_layers);
  return assess_beside(std::move(measured), device, request.place.machine, progress);
}

}  // namespace rooftree
