#include "cli/counting.h"

namespace rooftree::cli {

Profile count_steps(const Model& model, const StepShape& last, Count steps) {
  const DecoderStep step = build_step(model, last);
  const Count context = last.position + last.tokens;
  Profile profile;
  profile.engine = "any engine";
  profile.cache_state = "steady";
  profile.devices = last.devices;
  profile.model = summary_of(model, step, last);
  profile.warnings = model_warnings(model, step, context);
  std::vector<std::size_t> row_of_call;
  profile.rows = rows_of(step.workload, row_of_call);
  if (steps > 1) profile.rows = rows_of_run(profile.rows, steps);

  Count cache_bytes = 0;
  profile.caches = step.device_caches;
  for (CacheGrowth& cache : profile.caches) {
    // Drafts lie beside the window until they are accepted.
    if (cache.window > 0 && last.all_logits) cache.window += last.tokens - 1;
    cache_bytes = sum(cache_bytes, product(last.batch, cache.bytes_at(context)));
  }
  Count activation_bytes = 0;
  for (const Buffer& buffer : step.workload.buffers) {
    if (buffer.role == Role::kActivation)
      activation_bytes = sum(activation_bytes, buffer.spec.bytes());
  }
  profile.planned_memory = {{"weights", step.device_weight_bytes},
                            {"kv_cache", cache_bytes},
                            {"recurrent_state", step.device_state_bytes},
                            {"activations", activation_bytes}};
  return profile;
}

}  // namespace rooftree::cli
