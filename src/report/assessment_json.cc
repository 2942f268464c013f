#include "report/assessment_json.h"
#include "records/json_output.h"
#include "records/profile_json.h"
#include "report/report.h"

namespace rooftree {
namespace {

JsonOutput row_to_json(const Row& row, const RowAssessment& assessed) {
  const std::optional<Floor>& floor = assessed.floor;
  JsonOutput json = identity_to_json(row);
  json.update(to_json(assessed.totals, assessed.best_seconds));
  json["bound"] = floor ? JsonOutput(floor->bound) : JsonOutput();
  json["compute_roof"] =
      floor && floor->compute_roof ? JsonOutput(floor->compute_roof->name) : JsonOutput();
  json["memory_level"] = floor ? JsonOutput(floor->memory_roof.name) : JsonOutput();
  if (floor && floor->link_roof) {
    json["link"] = floor->link_roof->name;
    json["link_bytes"] = static_cast<double>(row.calls) * floor->link_bytes;
  }
  json["traffic_bytes"] = or_null(assessed.traffic_bytes);
  json.update(evidence_to_json(row));
  return json;
}

JsonOutput total_to_json(const Assessment& assessment) {
  const Totals& total = assessment.total;
  JsonOutput json = to_json(total, assessment.best_seconds);
  json["uncounted_seconds"] =
      assessment.has_row_times() ? JsonOutput(total.uncounted_seconds) : JsonOutput();
  json["between_operators_seconds"] = or_null(assessment.between_operators_seconds);
  json["idle_seconds"] = or_null(assessment.profile.idle_seconds);
  json["stall_seconds"] = or_null(assessment.profile.stall_seconds);
  json["communication_floor_seconds"] = or_null(assessment.communication_floor_seconds);
  json["floor_without_overlap_seconds"] = or_null(assessment.floor_without_overlap_seconds());
  json["timer_overhead_seconds"] = or_null(assessment.timer_overhead_seconds);
  json["read_limited_seconds"] = or_null(total.floor_seconds);
  json["no_verdict_reason"] = text_or_null(assessment.no_verdict_reason);
  json["spread"] = or_null(assessment.spread);
  json["tokens_per_second"] = or_null(assessment.tokens_per_second());
  json["floor_tokens_per_second"] = or_null(assessment.floor_tokens_per_second());
  return json;
}

JsonOutput limits_to_json(const Limits& limits) {
  return {{"needed_bytes", limits.needed_bytes},
          {"fits", or_null(limits.fits)},
          {"longest_context", or_null(limits.longest_context)},
          {"largest_batch", or_null(limits.largest_batch)},
          {"kv_passes_weights_context", or_null(limits.kv_passes_weights_context)},
          {"compute_bound_batch", or_null(limits.compute_bound_batch)}};
}

}  // namespace

JsonOutput to_json(const Totals& totals, std::optional<double> best_seconds) {
  return {{"flops", or_null(totals.known_flops())},
          {"bytes", or_null(totals.known_bytes())},
          {"seconds", or_null(totals.seconds)},
          {"best_seconds", or_null(best_seconds)},
          {"floor_seconds", or_null(totals.floor_seconds)},
          {"percent_of_optimal", or_null(totals.percent_of_optimal())},
          {"arithmetic_intensity", or_null(totals.intensity())},
          {"flops_per_second", or_null(totals.flops_per_second())},
          {"bytes_per_second", or_null(totals.bytes_per_second())}};
}

JsonOutput to_json(const std::vector<Advice>& advice) {
  return list_of(advice, [](const Advice& one) {
    return JsonOutput{
        {"code", one.code}, {"message", one.message}, {"command", text_or_null(one.command)}};
  });
}

JsonOutput to_json(const Assessment& assessment) {
  JsonOutput json = header_to_json(assessment.profile);
  const JsonOutput run = json["run"];
  json.erase("run");  // The answer comes before the raw samples.
  json["total"] = total_to_json(assessment);
  if (assessment.profile.offload) {
    JsonOutput& placement = json["placement"];
    const StepSummary& step = *assessment.profile.step;
    placement["host_bytes"] = assessment.profile.offload->host_bytes(step.context, step.batch);
    placement["on_gpu"] = to_json(assessment.totals_on(false), std::nullopt);
    placement["on_host"] = to_json(assessment.totals_on(true), std::nullopt);
    placement["implied_host_bytes_per_second"] = or_null(assessment.implied_host_rate());
  }
  json["limits"] = assessment.limits ? limits_to_json(*assessment.limits) : JsonOutput();
  json["speculation"] = speculation_to_json(assessment);
  json["warnings"] = to_json(assessment.warnings);
  json["advice"] = to_json(assessment.advice);
  json["rows"] = JsonOutput::array();
  for (std::size_t i = 0; i < assessment.rows.size(); ++i) {
    json["rows"].push_back(row_to_json(assessment.profile.rows[i], assessment.rows[i]));
  }
  json["machine"] = assessment.machine ? to_json(*assessment.machine) : JsonOutput();
  json["run"] = run;
  return json;
}

}  // namespace rooftree
