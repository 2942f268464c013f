#include "analysis/warnings.h"

#include <cmath>
#include <set>

#include "analysis/drift.h"
#include "base/format.h"

namespace rooftree {
namespace {

constexpr double kNoisySpread = 0.2;

std::string likely_cause(const Assessment& assessment, const Floor& floor) {
  if (assessment.machine->name != assessment.profile.device ||
      assessment.roofline->threads < assessment.profile.threads) {
    return "these roofs are not those of the machine and threads that ran it";
  }
  if (assessment.profile.stall_seconds && assessment.profile.model)
    return "the engine ran a smaller model, shorter sequences or narrower types than --model, "
           "--context, --weights and --kv give";
  if (assessment.machine->source != "measured") {
    return floor.compute_seconds > floor.memory_seconds
               ? "it ran on a faster unit than its types imply, such as narrower tensor cores, or "
                 "skipped masked work"
               : "its data was still in the device's cache, which the file does not show";
  }
  if (floor.compute_seconds > floor.memory_seconds || floor.memory_roof.name == "L1") {
    return "the roofs were measured while the machine was busy; run `rooftree roofs --refresh`";
  }
  return fmt::format(
      "part of the data stayed in a cache nearer than {}, or the roofs were measured while the "
      "machine was busy",
      floor.memory_roof.name);
}

void warn_about_rows(const Assessment& assessment, std::vector<Warning>& warnings) {
  const bool is_failure_explained =
      has_warning(warnings, "plugin_failed") || has_warning(warnings, "not_verified");
  bool lacks_compute_roof = false;
  std::vector<std::string> above;
  std::string cause;
  for (std::size_t index = 0; index < assessment.rows.size(); ++index) {
    const Row& row = assessment.profile.rows[index];
    const RowAssessment& assessed = assessment.rows[index];
    if (row.verification && !row.verification->passed && !is_failure_explained) {
      const std::optional<double> error = row.verification->worst_error;
      warnings.push_back(
          {"not_verified",
           fmt::format(
               "{} failed its check against the float64 reference: {}. Do not rely on its time.",
               row.name,
               !error ? "its inputs or outputs are not all finite; a weight here or in an earlier "
                        "row may be damaged"
               : *error > 1 ? fmt::format("the error is {:.3g} times its bound", *error)
                            : "it wrote outside its scratch")});
    }
    if (!row.kernel && !row.refusal.empty())
      warnings.push_back({"no_kernel", fmt::format("Rooftree cannot run this: {}.", row.refusal)});
    if (!assessed.floor) continue;
    // The other operators are memory-bound on any machine.
    lacks_compute_roof =
        lacks_compute_roof ||
        (!assessed.floor->compute_roof && !row.is_on_host() &&
         (arithmetic_of(row.op).is_matmul || assessment.roofline->compute.empty()));
    if (const auto percent = assessed.totals.percent_of_optimal(); percent > kAboveRoofPercent) {
      above.push_back(fmt::format("{} at {:.0f}% of optimal", row.title(), *percent));
      if (cause.empty()) cause = likely_cause(assessment, *assessed.floor);
    }
  }
  if (!above.empty()) {
    warnings.push_back(
        {"above_roof",
         fmt::format("These ran faster than their floor, which is impossible: {}. Most likely {}.",
                     first_few(above), cause)});
  }
  if (assessment.communication_floor_seconds && assessment.roofline->links.empty()) {
    warnings.push_back({"no_link_roof",
                        "The rate of the machine's links is not known, so the floor of the "
                        "collectives is far too low. Give --link-bandwidth."});
  }
  if (lacks_compute_roof) {
    warnings.push_back({"no_compute_roof",
                        "The machine's peak FLOP/s is not known for some operators, so their floor "
                        "comes from memory bandwidth alone."});
  }
}

void warn_about_run(const Assessment& assessment, std::vector<Warning>& warnings) {
  const Profile& profile = assessment.profile;
  if (const auto warning = busyness(profile.conditions)) warnings.push_back(*warning);
  if (assessment.spread > kNoisySpread) {
    warnings.push_back(
        {"noisy_run",
         fmt::format("The timings are noisy: their interquartile range is {:.0f}% of the median. "
                     "The fastest repeat took {}.",
                     100 * *assessment.spread, format_seconds(*assessment.best_seconds))});
  }
  const double overhead =
      assessment.timer_overhead_seconds.value_or(0) / assessment.total.seconds.value_or(1);
  // On CUDA, operators that are timed give up their overlap.
  if ((profile.is_foreign() || profile.isa == "cuda") && overhead > kNoisySpread) {
    warnings.push_back(
        {"timer_overhead",
         fmt::format("Timing each operator made the step {:.0f}% longer. The operator times "
                     "include that overhead, especially those with many short calls.",
                     100 * overhead)});
  } else if (assessment.spread <= kNoisySpread && std::abs(overhead) > kNoisySpread) {
    warnings.push_back({"noisy_run",
                        "The step took a very different time with per-operator timers than without "
                        "them, so the operator times are uncertain."});
  }
  if (!assessment.machine) {
    if (profile.is_foreign()) {
      warnings.push_back(
          {"no_roofs",
           fmt::format(
               "There is no floor, because {}. Give --machine: one of `rooftree roofs --list`, "
               "that machine's saved roofs, or local if it ran here.",
               profile.device.empty()
                   ? "the file does not say which machine ran this"
                   : fmt::format("'{}' is not in the catalogue", profile.device))});
      return;
    }
    warnings.push_back({"no_roofs", fmt::format("There is no floor without roofs: run `rooftree "
                                                "roofs --threads {}` once, or give --machine.",
                                                profile.threads)});
    return;
  }
  if (assessment.roofline->threads > 0 && profile.threads > 0 &&
      assessment.roofline->threads != profile.threads) {
    warnings.push_back(
        {"other_threads",
         fmt::format("The roofs are for {}, and the run for {}.",
                     counted(assessment.roofline->threads, "thread"), profile.threads)});
  }
  if (assessment.total.seconds && !profile.device.empty() &&
      assessment.machine->name != profile.device) {
    warnings.push_back(
        {"other_machine", fmt::format("The times are from {}, and the roofs from {}.",
                                      profile.device, assessment.machine->name)});
  }
  append_new_codes(warnings, assessment.machine->warnings);
}

void warn_about_host(const Assessment& assessment, std::vector<Warning>& warnings) {
  const Profile& profile = assessment.profile;
  const Offload& offload = *profile.offload;
  if (assessment.limits && !assessment.limits->fits_host) {
    warnings.push_back(
        {"does_not_fit",
         fmt::format("The host needs {} of memory, and --host or --host-memory gives it {}.",
                     format_memory(offload.host_bytes(profile.step->context, profile.step->batch)),
                     format_memory(*offload.host->memory_bytes))});
  }
  if (offload.host || assessment.totals_on(true).calls == 0 || !profile.no_verdict_reason.empty())
    return;
  std::string text =
      "Part of the model is in the host's memory, whose speed is not known, so the floor is too "
      "low. Give --host-bandwidth or --host.";
  if (const auto rate = assessment.implied_host_rate())
    text +=
        fmt::format(" {} implies that the host's RAM delivers at least {}.",
                    profile.label.empty() ? "The rate" : profile.label, format_si(*rate, "B/s"));
  warnings.push_back({"partial_offload", text});
}

void warn_about_step(const Assessment& assessment, std::vector<Warning>& warnings) {
  const Profile& profile = assessment.profile;
  if (const auto percent = assessment.total.percent_of_optimal();
      !assessment.has_row_times() && percent > kAboveRoofPercent) {
    const char* cause =
        std::holds_alternative<Custom>(profile.rows.front().op)
            ? "it is a mixture of experts, which reads few of its weights: give --model"
            : "it ran smaller weights, fewer experts, a batch or drafts, or on another machine";
    warnings.push_back(
        {"above_roof",
         fmt::format("{} is {:.0f}% of optimal, which no engine can be. Most likely {}.",
                     profile.label.empty() ? "The rate" : profile.label, *percent, cause)});
  }
  if (profile.speculation && !assessment.outlook) {
    warnings.push_back({"other_machine",
                        "The speed-ups were found with other roofs, and are left out; run "
                        "`rooftree floor` again for this machine."});
  }
  if (profile.offload) warn_about_host(assessment, warnings);
  if (assessment.limits && assessment.limits->fits == false && assessment.limits->fits_host) {
    warnings.push_back(
        {"does_not_fit",
         "The step does not fit in memory; its floor is what it would be if it did."});
  }
  bool expected_routes = false;
  double cached_bytes = 0;  // of the matmuls whose weights stay in a cache
  for (std::size_t index = 0; index < profile.rows.size(); ++index) {
    const Op& op = profile.rows[index].op;
    const auto* gather = std::get_if<GatherMatmul>(&op);
    expected_routes = expected_routes ||
                      (gather != nullptr && gather->m > 1 &&
                       (profile.layout ? profile.layout->routing_skew == 0 : gather->routed == 0));
    const std::optional<Floor>& floor = assessment.rows[index].floor;
    if (profile.model && floor && std::holds_alternative<Matmul>(op) &&
        floor->operand_levels[Matmul::kWeights] != kMainMemory)
      cached_bytes +=
          static_cast<double>(cost_of(op).bytes) * static_cast<double>(profile.rows[index].calls);
  }
  if (expected_routes) {
    warnings.push_back(
        {"uniform_routing",
         fmt::format("The number of experts read assumes uniform routing. Real routing usually "
                     "reads fewer{}.",
                     profile.layout && profile.layout->ep > 1
                         ? ", and loads some devices more than others; see --routing-skew"
                         : "")});
  }
  constexpr double kNotableShare = 0.02;
  if (cached_bytes > kNotableShare * static_cast<double>(assessment.total.bytes)) {
    const double from_dram = static_cast<double>(assessment.total.bytes) /
                             assessment.roofline->memory.back().rate_of_reads();
    warnings.push_back(
        {"cache_resident",
         fmt::format("The weights fit in the processor's cache, so the floor does not read them at "
                     "DRAM bandwidth. From DRAM, the step's bytes would take {}.",
                     format_seconds(from_dram))});
  }
}

void warn_about_counts(const Assessment& assessment, std::vector<Warning>& warnings) {
  std::vector<std::string> uncounted;
  for (const Group& group : assessment.groups) {
    if (!group.totals.has_flops && !group.totals.has_bytes) uncounted.push_back(group.name);
  }
  if (!uncounted.empty() && assessment.has_row_times()) {
    warnings.push_back({"uncounted", fmt::format("{} was spent in operators whose FLOPs and bytes "
                                                 "are not known, so they have no floor: {}.",
                                                 format_seconds(assessment.total.uncounted_seconds),
                                                 first_few(uncounted))});
  }
  bool measured = false;
  bool in_cache = false;
  for (std::size_t index = 0; index < assessment.rows.size(); ++index) {
    const auto* custom = std::get_if<Custom>(&assessment.profile.rows[index].op);
    measured = measured || (custom != nullptr && custom->measured);
    const std::optional<Floor>& floor = assessment.rows[index].floor;
    in_cache = in_cache || (floor && floor->memory_roof.name != kMainMemory);
  }
  if (measured) {
    warnings.push_back(
        {"measured_counts",
         "The bytes and FLOPs are measured, not minimal. A kernel that wastes traffic "
         "raises its own floor, so the true floor may be far lower."});
  }
  if (in_cache && assessment.profile.is_foreign() && assessment.profile.cache_state == "hot") {
    warnings.push_back({"cache_resident",
                        "The benchmark reuses its buffers, so the floor reads those that fit from "
                        "the processor's cache. In a real model they would come from DRAM."});
  }
}

}  // namespace

std::vector<Warning> warnings_of(const Assessment& assessment) {
  std::vector<Warning> warnings = assessment.profile.warnings;
  warn_about_rows(assessment, warnings);
  warn_about_counts(assessment, warnings);
  warn_about_step(assessment, warnings);
  warn_about_run(assessment, warnings);
  std::set<std::string> messages;
  std::erase_if(warnings, [&](const Warning& one) { return !messages.insert(one.message).second; });
  return warnings;
}

}  // namespace rooftree
