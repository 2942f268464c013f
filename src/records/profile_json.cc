#include "records/profile_json.h"

#include "ops/spec.h"
#include "records/json_output.h"
#include "records/machine.h"

namespace rooftree {
namespace {

JsonOutput to_json(const NamedCounts& counts) {
  JsonOutput object = JsonOutput::object();
  for (const auto& [name, count] : counts) object[name] = count;
  return object;
}

JsonOutput to_json(const ModelSummary& model) {
  const auto with_shapes = [&](Count value) {
    return model.architecture.empty() ? JsonOutput() : JsonOutput(value);
  };
  JsonOutput tensor_types;
  for (const auto& [pattern, type] : model.tensor_types) tensor_types[pattern] = type;
  return {{"name", model.name},
          {"architecture", model.architecture},
          {"weights", model.weights},
          {"kv", model.kv},
          {"parameters", model.parameters},
          {"active_parameters", with_shapes(model.active_parameters)},
          {"weight_bytes", model.weight_bytes},
          {"kv_cache_bytes", with_shapes(model.kv_cache_bytes)},
          {"recurrent_state_bytes", with_shapes(model.recurrent_state_bytes)},
          {"dtype", model.dtype},
          {"trained_context",
           model.trained_context > 0 ? JsonOutput(model.trained_context) : JsonOutput()},
          {"left_out", model.left_out},
          {"quant", text_or_null(model.quant)},
          {"tensor_types", tensor_types}};
}

JsonOutput to_json(const StepSummary& step) {
  return {{"phase", step.phase},
          {"context", step.context > 0 ? JsonOutput(step.context) : JsonOutput()},
          {"batch", step.batch},
          {"run_tokens", or_null(step.run_tokens)}};
}

JsonOutput launch_to_json(const LaunchShape& launch) {
  return {{"kernel", launch.kernel},
          {"groups", launch.groups},
          {"threads", launch.threads},
          {"static_shared_bytes", launch.static_shared_bytes},
          {"dynamic_shared_bytes", launch.dynamic_shared_bytes}};
}

JsonOutput to_json(const Verification& check) {
  return {{"values_checked", check.values_checked},
          {"worst_error_over_bound", or_null(check.worst_error)},
          {"precision", check.precision}};
}

JsonOutput to_json(const Speculation& speculation) {
  return {{"draft_tokens", speculation.drafts},
          {"acceptance", speculation.acceptance},
          {"drafter", speculation.drafter.empty() ? JsonOutput() : JsonOutput(speculation.drafter)},
          {"verify_floors_seconds", speculation.floors.verify_seconds},
          {"experts_read", speculation.floors.experts_read},
          {"drafter_step_floor_seconds", speculation.floors.drafter_seconds},
          {"first_drafter_step_floor_seconds", speculation.floors.first_drafter_seconds},
          {"block_floors_seconds", speculation.floors.block_seconds}};
}

JsonOutput to_json(const OwnKernel& own) {
  return {{"kernel", own.name}, {"seconds", own.seconds}};
}

JsonOutput layout_to_json(const Profile& profile) {
  if (!profile.layout) return {};
  const Parallelism& layout = *profile.layout;
  return {{"tp", layout.tp},
          {"dp", layout.dp},
          {"ep", layout.ep},
          {"pp", layout.pp},
          {"routing_skew", layout.routing_skew},
          {"micro_batches", profile.micro_batches},
          {"flags", layout.flags()}};
}

JsonOutput rank_to_json(const RankTime& rank) {
  return {{"name", rank.name},
          {"seconds", rank.seconds},
          {"collective_seconds", rank.collective_seconds},
          {"wait_seconds", rank.wait_seconds}};
}

template <class T>
JsonOutput object_or_null(const std::optional<T>& value) {
  return value ? to_json(*value) : JsonOutput();
}

NamedCounts read_counts(const JsonValue& holder, const std::string& key) {
  NamedCounts counts;
  if (const auto object = holder.find(key)) {
    for (const std::string& name : object->keys())
      counts.emplace_back(name, object->at(name).count());
  }
  return counts;
}

std::vector<double> read_samples(const JsonValue& holder, const std::string& key) {
  constexpr double kLongestSeconds = 1e9;
  constexpr double kShortestSeconds = 1e-12;
  std::vector<double> samples;
  for (const JsonValue& item : holder.at(key).items()) {
    if (item.number() < kShortestSeconds || item.number() > kLongestSeconds)
      item.refuse("expected a time in seconds");
    samples.push_back(item.number());
  }
  return samples;
}

Op read_op(const JsonValue& row) {
  const JsonValue shape = row.at("shape");
  std::vector<std::string> settings;
  for (const std::string& key : shape.keys()) settings.push_back(key + "=" + shape.at(key).text());
  const std::string name = row.at("op").string();
  return in_context(fmt::format("row '{}'", row.at("name").string()),
                    [&] { return parse_op(name, settings); });
}

Row read_row(const JsonValue& json) {
  Row row{
      .name = json.at("name").string(), .op = read_op(json), .calls = json.at("calls").count(1)};
  for (const Operand& operand : operands_of(row.op)) {
    row.reuse_bytes.push_back(
        json.at("reuse_distance_bytes").count_or(std::string(operand.name), kUnknownReuse));
  }
  row.detail = json.string_or("detail", "");
  if (const auto own = json.find("rooftree_kernel"))
    row.own_kernel = {own->at("kernel").string(), own->at("seconds").positive()};
  if (const auto kernel = json.find("kernel")) row.kernel = kernel->string();
  row.refusal = json.string_or("refusal", "");
  row.settings = read_counts(json, "settings");
  for (const JsonValue& stage : json.at("stages").items()) {
    row.stage_traffic.emplace_back(stage.at("name").string(), stage.at("traffic_bytes").count());
    if (const auto seconds = stage.find("seconds"))
      row.stage_seconds.push_back(seconds->non_negative());
  }
  if (const auto launches = json.find("launches")) {
    for (const JsonValue& one : launches->items()) {
      row.launches.push_back({one.at("kernel").string(), one.at("groups").count(1),
                              one.at("threads").count(1), one.at("static_shared_bytes").count(),
                              one.at("dynamic_shared_bytes").count()});
    }
  }
  if (const JsonValue scratch = json.at("scratch"); scratch.find("planned_bytes")) {
    row.scratch = {read_counts(scratch, "regions"), {}};
    if (const auto measured = scratch.find("measured_bytes"))
      row.scratch->measured_bytes = measured->count();
    if (const auto peak = scratch.find("allocator_peak_bytes"))
      row.scratch->allocator_peak_bytes = peak->count();
  }
  if (const auto check = json.find("verification")) {
    row.verification = {json.at("verified").boolean(),
                        check->at("values_checked").count(),
                        {},
                        check->at("precision").string()};
    if (const auto worst = check->find("worst_error_over_bound"))
      row.verification->worst_error = worst->non_negative();
  }
  row.samples = read_samples(json, "samples_seconds");
  return row;
}

Speculation read_speculation(const JsonValue& json) {
  Speculation speculation{json.at("draft_tokens").count(1),
                          json.at("acceptance").non_negative(),
                          json.string_or("drafter", ""),
                          {}};
  DraftFloors& floors = speculation.floors;
  for (const JsonValue& item : json.at("verify_floors_seconds").items())
    floors.verify_seconds.push_back(item.positive());
  for (const JsonValue& item : json.at("experts_read").items())
    floors.experts_read.push_back(item.positive());
  floors.drafter_seconds = json.at("drafter_step_floor_seconds").non_negative();
  floors.first_drafter_seconds = json.at("first_drafter_step_floor_seconds").non_negative();
  if (const auto blocks = json.find("block_floors_seconds")) {
    for (const JsonValue& item : blocks->items())
      floors.block_seconds.push_back(item.non_negative());
    if (!floors.block_seconds.empty() &&
        floors.block_seconds.size() != floors.verify_seconds.size())
      blocks->refuse("expected one for each of verify_floors_seconds, or none");
  }
  if (speculation.acceptance > 1) json.at("acceptance").refuse("expected at most 1");
  if (speculation.drafts >= std::ssize(floors.verify_seconds))
    json.at("draft_tokens").refuse("verify_floors_seconds has no entry for it");
  if (!floors.experts_read.empty() && floors.experts_read.size() != floors.verify_seconds.size())
    json.at("experts_read").refuse("expected one for each of verify_floors_seconds, or none");
  return speculation;
}

ModelSummary read_model(const JsonValue& json) {
  ModelSummary model{json.at("name").string(),
                     json.at("architecture").string(),
                     json.at("weights").string(),
                     json.at("kv").string(),
                     json.at("parameters").count(),
                     json.count_or("active_parameters", 0),
                     json.at("weight_bytes").count(),
                     json.count_or("kv_cache_bytes", 0),
                     json.count_or("recurrent_state_bytes", 0),
                     json.string_or("dtype", "f32"),
                     json.count_or("trained_context", 0)};
  if (const auto parts = json.find("left_out")) {
    for (const JsonValue& part : parts->items()) model.left_out.push_back(part.string());
  }
  model.quant = json.string_or("quant", "");
  if (const auto types = json.find("tensor_types")) {
    for (const std::string& pattern : types->keys())
      model.tensor_types.emplace_back(pattern, types->at(pattern).string());
  }
  return model;
}

void read_devices(const JsonValue& report, Profile& profile) {
  if (const auto json = report.find("layout")) {
    profile.layout = {json->at("tp").count(1), json->at("dp").count(1), json->at("ep").count(1),
                      json->at("pp").count(1), json->at("routing_skew").non_negative()};
    in_context("layout", [&] { profile.layout->validate(); });
    profile.micro_batches = json->at("micro_batches").count(1);
  }
  if (const auto ranks = report.find("ranks")) {
    for (const JsonValue& rank : ranks->items()) {
      profile.ranks.push_back({rank.at("name").string(), rank.at("seconds").non_negative(),
                               rank.at("collective_seconds").non_negative(),
                               rank.at("wait_seconds").non_negative()});
    }
  }
}

// The format stores the command that wrote a report, and the source follows from it.
ProfileSource source_of(std::string_view command) {
  if (command == "floor") return ProfileSource::kCounted;
  if (command == "record") return ProfileSource::kRecording;
  return command == "analyze" ? ProfileSource::kImportedFile : ProfileSource::kOwnKernels;
}

}  // namespace

JsonOutput header_to_json(const Profile& profile) {
  return {{"schema", kReportSchema},
          {"command", profile.command},
          {"model", object_or_null(profile.model)},
          {"step", object_or_null(profile.step)},
          {"placement", object_or_null(profile.offload)},
          {"layout", layout_to_json(profile)},
          {"ranks", list_of(profile.ranks, rank_to_json)},
          {"run",
           {{"engine", profile.engine},
            {"run_command", profile.run_command},
            {"device", profile.device},
            {"isa", profile.isa},
            {"place", profile.place},
            {"threads", threads_to_json(profile.threads)},
            {"devices", profile.devices},
            {"label", profile.label},
            {"variant", profile.variant},
            {"cache_state", profile.cache_state},
            {"speculation", object_or_null(profile.speculation)},
            {"planned_memory_bytes", to_json(profile.planned_memory)},
            {"caches", to_json(profile.caches)},
            {"settings", profile.settings},
            {"samples_seconds", profile.samples},
            {"samples_with_timers_seconds", profile.samples_with_timers},
            {"conditions", to_json(profile.conditions)},
            {"no_verdict_reason", text_or_null(profile.no_verdict_reason)},
            {"warnings", to_json(profile.warnings)}}}};
}

JsonOutput identity_to_json(const Row& row) {
  JsonOutput shape = JsonOutput::object();
  for (const SpecEntry& entry : shape_of(row.op)) {
    std::visit([&](const auto& value) { shape[std::string(entry.key)] = value; }, entry.value);
  }
  return {{"name", row.name},  {"detail", row.detail},    {"op", name_of(row.op)},
          {"shape", shape},    {"spec", spec_of(row.op)}, {"kernel", or_null(row.kernel)},
          {"calls", row.calls}};
}

JsonOutput evidence_to_json(const Row& row) {
  NamedCounts reuse;
  const std::vector<Operand> operands = operands_of(row.op);
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (row.reuse_bytes[i] != kUnknownReuse)
      reuse.emplace_back(operands[i].name, row.reuse_bytes[i]);
  }
  const Scratch scratch = row.scratch.value_or(Scratch());
  JsonOutput stages = JsonOutput::array();
  for (const auto& [name, bytes] : row.stage_traffic) {
    JsonOutput stage{{"name", name}, {"traffic_bytes", bytes}};
    if (stages.size() < row.stage_seconds.size())
      stage["seconds"] = row.stage_seconds[stages.size()];
    stages.push_back(std::move(stage));
  }
  JsonOutput memory{
      {"planned_bytes", row.scratch ? JsonOutput(scratch.planned_bytes()) : JsonOutput()},
      {"measured_bytes", or_null(scratch.measured_bytes)},
      {"regions", to_json(scratch.regions)}};
  if (scratch.allocator_peak_bytes) memory["allocator_peak_bytes"] = *scratch.allocator_peak_bytes;
  return {{"verified", row.verification ? JsonOutput(row.verification->passed) : JsonOutput()},
          {"verification", object_or_null(row.verification)},
          {"scratch", memory},
          {"refusal", row.kernel ? JsonOutput() : JsonOutput(row.refusal)},
          {"settings", to_json(row.settings)},
          {"stages", stages},
          {"launches", list_of(row.launches, launch_to_json)},
          {"reuse_distance_bytes", to_json(reuse)},
          {"rooftree_kernel", object_or_null(row.own_kernel)},
          {"samples_seconds", row.samples}};
}

JsonOutput to_json(const Profile& profile) {
  JsonOutput json = header_to_json(profile);
  json["rows"] = list_of(profile.rows, [](const Row& row) {
    JsonOutput entry = identity_to_json(row);
    entry.update(evidence_to_json(row));
    return entry;
  });
  return json;
}

Profile header_from_json(const JsonValue& report) {
  require_schema(report, kReportSchema);
  const JsonValue run = report.at("run");
  Profile profile;
  profile.command = report.at("command").string();
  profile.source = source_of(profile.command);
  profile.engine = run.at("engine").string();
  if (const auto command = run.find("run_command")) profile.run_command = command->string();
  profile.device = run.at("device").string();
  profile.isa = run.at("isa").string();
  if (const auto place = run.find("place")) {
    for (const JsonValue& word : place->items()) profile.place.push_back(word.string());
  }
  profile.threads = threads_from_json(run);
  profile.devices = run.count_or("devices", 1, 1);
  profile.variant = run.string_or("variant", "");
  profile.label = run.string_or("label", "");
  if (const auto caches = run.find("caches")) profile.caches = caches_from_json(*caches);
  if (const auto settings = run.find("settings")) {
    for (const std::string& name : settings->keys())
      profile.settings[name] = settings->at(name).string();
  }
  if (const auto placement = report.find("placement")) {
    if (!report.find("step")) placement->refuse("that needs a step");
    profile.offload = offload_from_json(*placement);
  }
  profile.cache_state = run.at("cache_state").string();
  if (const auto speculation = run.find("speculation"))
    profile.speculation = read_speculation(*speculation);
  profile.planned_memory = read_counts(run, "planned_memory_bytes");
  std::stable_partition(profile.planned_memory.begin(), profile.planned_memory.end(),
                        [](const auto& part) { return part.first == "weights"; });
  profile.samples = read_samples(run, "samples_seconds");
  profile.samples_with_timers = read_samples(run, "samples_with_timers_seconds");
  if (const auto total = report.find("total"); total && total->find("idle_seconds"))
    profile.idle_seconds = total->at("idle_seconds").non_negative();
  if (const auto total = report.find("total"); total && total->find("stall_seconds"))
    profile.stall_seconds = total->at("stall_seconds").non_negative();
  read_devices(report, profile);
  if (const auto conditions = run.find("conditions"))
    profile.conditions = conditions_from_json(*conditions);
  profile.no_verdict_reason = run.string_or("no_verdict_reason", "");
  profile.warnings = warnings_from_json(run);
  if (const auto model = report.find("model")) profile.model = read_model(*model);
  if (const auto step = report.find("step")) {
    profile.step = {
        step->at("phase").string(),
        profile.stall_seconds ? step->count_or("context", 0, 1) : step->at("context").count(1),
        step->at("batch").count(1)};
    if (const auto tokens = step->find("run_tokens")) profile.step->run_tokens = tokens->count(1);
  }
  return profile;
}

Profile profile_from_json(const JsonValue& report) {
  Profile profile = header_from_json(report);
  for (const JsonValue& row : report.at("rows").items()) {
    profile.rows.push_back(read_row(row));
    const bool timed = !profile.rows.back().samples.empty();
    if (timed == profile.rows.front().samples.empty() ||
        (timed && profile.samples.empty() && profile.step)) {
      row.at("samples_seconds").refuse("the step and all of its rows have samples, or no row has");
    }
  }
  if (profile.rows.empty()) report.at("rows").refuse("expected at least one row");
  return profile;
}

}  // namespace rooftree
