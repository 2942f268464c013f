#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace rooftree {

// Every warning code. Scripts rely on these, so none is ever renamed. Tests check that each one is
// explained in docs/warnings.md, and that each one has a test.
inline constexpr auto kWarningCodes = std::to_array<std::string_view>({
    "above_roof",
    "architecture_inferred",
    "block_assumed",
    "busy_machine",
    "cache_resident",
    "caches_unknown",
    "callee_spills",
    "catalogue_note",
    "communication_left_out",
    "context_unknown",
    "counter_assumed",
    "device_time",
    "does_not_fit",
    "experts_unknown",
    "file_is_larger",
    "fp8_cache",
    "gpu_untested",
    "gpu_waits",
    "host_failed",
    "in_place_assumed",
    "includes_warm_up",
    "incomplete_file",
    "incomplete_run",
    "isa_fallback",
    "isa_untuned",
    "layers_capped",
    "lengths_estimated",
    "machine_assumed",
    "machine_slow",
    "machine_unknown",
    "mask_unknown",
    "measured_counts",
    "missing_counts",
    "missing_ranks",
    "mixed_precision",
    "mma_fallback",
    "model_assumed",
    "model_not_used",
    "model_unknown",
    "no_compute_roof",
    "no_cublas",
    "no_kernel",
    "no_link_roof",
    "no_recorded_launch",
    "no_roofs",
    "no_shapes",
    "no_target",
    "noisy_machine",
    "noisy_run",
    "not_interleaved",
    "not_pinned",
    "not_verified",
    "other_architecture",
    "other_machine",
    "other_threads",
    "other_work",
    "out_of_time",
    "outside_steps",
    "overhead_unknown",
    "oversubscribed",
    "padded_keys",
    "partial_offload",
    "past_trained_context",
    "placement_assumed",
    "plugin_failed",
    "possible_total",
    "priced_by_class",
    "probes_untested",
    "program_failed",
    "random_weights",
    "remote_version",
    "roofs_not_kept",
    "scaled",
    "scratch_unmeasured",
    "scratch_unused",
    "seeded_cache",
    "several_devices",
    "several_graphs",
    "skipped",
    "small_probe",
    "spills_unknown",
    "tied_head_differs",
    "timer_overhead",
    "type_assumed",
    "uncounted",
    "uncounted_tensors",
    "uneven_split",
    "uniform_routing",
    "unprobed_unit",
    "wall_time",
    "weights_estimated",
    "weights_not_converted",
    "weights_only",
});

// One of kWarningCodes. Any other string does not compile.
class WarningCode {
 public:
  consteval WarningCode(const char* name) : name_(name) {
    if (std::find(kWarningCodes.begin(), kWarningCodes.end(), name_) == kWarningCodes.end())
      throw "this code is not in kWarningCodes";
  }
  constexpr std::string_view name() const { return name_; }

 private:
  std::string_view name_;
};

// Something that the reader should know about a result.
struct Warning {
  Warning(WarningCode known, std::string text) : code(known.name()), message(std::move(text)) {}
  // From a file, which a later release may have written with codes of its own.
  static Warning stored(std::string code, std::string message) {
    Warning warning;
    warning.code = std::move(code);
    warning.message = std::move(message);
    return warning;
  }

  bool is(WarningCode known) const { return code == known.name(); }

  std::string code;
  std::string message;

 private:
  Warning() = default;
};

inline bool has_warning(const std::vector<Warning>& warnings, WarningCode code) {
  return std::any_of(warnings.begin(), warnings.end(),
                     [&](const Warning& one) { return one.is(code); });
}

inline void append(std::vector<Warning>& warnings, const std::vector<Warning>& more) {
  warnings.insert(warnings.end(), more.begin(), more.end());
}

// Appends those of `more` whose code is not in `warnings` yet.
inline void append_new_codes(std::vector<Warning>& warnings, const std::vector<Warning>& more) {
  for (const Warning& warning : more) {
    const auto same = [&](const Warning& other) { return other.code == warning.code; };
    if (std::none_of(warnings.begin(), warnings.end(), same)) warnings.push_back(warning);
  }
}

}  // namespace rooftree
