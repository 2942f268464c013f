#include "fuzz/parsers.h"

#include <fstream>
#include <nlohmann/json.hpp>

#include "base/shell.h"
#include "importers/ggml/recording.h"
#include "importers/import.h"
#include "importers/serving/ranks.h"
#include "importers/token_ids.h"
#include "io/encoding.h"
#include "model/block_drafter.h"
#include "model/quant_mix.h"
#include "model/safetensors.h"
#include "ops/spec.h"
#include "records/catalogue.h"
#include "records/profile_json.h"
#include "records/stage_profile.h"
#include "report/kernel_reports.h"
#include "runtime/planner.h"
#include "support/temporary_folder.h"
#include "tasks/analyze/serving_steps.h"
#include "tasks/counting.h"
#include "tasks/floor/drafts.h"
#include "tasks/gate/kernel_resources.h"

namespace rooftree {
namespace {

// Alone in a folder.
std::filesystem::path as_file(const std::string& bytes, const char* name) {
  static std::map<std::string, TemporaryFolder> folders;
  std::filesystem::path path = folders[name].path() / name;
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

void report_on(Profile profile, std::optional<Machine> machine = std::nullopt) {
  static const Machine kCard = find_machine("h100-sxm");
  const Assessment assessed = assess(std::move(profile), machine ? std::move(machine) : kCard);
  for (const Format format : {Format::kJson, Format::kHtml})
    render(assessed, format, {.explain = true});
}

void report_on_all(const std::vector<Imported>& imports) {
  for (const Imported& one : imports) report_on(one.profile);
}

void count_model(const std::filesystem::path& path) {
  Model model = open_model(path, Purpose::kCount);
  if (model.config.drafting) {
    static const std::filesystem::path kTarget = as_file(
        R"({"model_type": "llama", "vocab_size": 259, "hidden_size": 96, "num_hidden_layers": 4,
            "intermediate_size": 160, "num_attention_heads": 6})",
        "target.json");
    const Model target = open_model(kTarget, Purpose::kCount);
    require_own_target(model, target);
    count_round(target, &model, {.position = 9, .capacity = 10}, 1);
    return;
  }
  count_steps(model, {.position = 9, .capacity = 10});
  apply_quant("Q4_K_M", model);
  count_steps(model, {});
}

void fuzz_document(const std::string& bytes) {
  const JsonValue json = JsonValue::parse(to_utf8(bytes));
  if (json.has_key("rows"))
    return report_on(
        profile_from_json(json),
        json.find("machine") ? std::optional(machine_from_json(json.at("machine"))) : std::nullopt);
  if (json.has_key("schema_version")) {
    stage_profile_from_json(json);
    return;
  }
  render(machine_from_json(json), Format::kHtml);
}

void fuzz_resources(const std::string& bytes) {
  const ResourceFile file = read_resources(as_file(bytes, "build.log"));
  if (file.receipt && file.violations.empty()) to_text(analysis_of(*file.receipt, "", ""));
  const ResourceAssessment own = assess_resources(file.set, std::nullopt);
  render(own, nullptr, Format::kText);
  render(assess_resources(file.set, find_target("gfx942")), &own, Format::kJson);
}

void fuzz_timings(const std::string& bytes) {
  const ImportedFile file = import_stream(bytes_of_text(bytes));
  if (const auto* steps = std::get_if<std::vector<Imported>>(&file.contents)) report_on_all(*steps);
  if (const auto* saved = std::get_if<SavedReport>(&file.contents)) {
    if (const auto* run = std::get_if<SavedRun>(saved)) report_on(run->profile, run->machine);
    if (const auto* runs = std::get_if<std::vector<SavedRun>>(saved)) {
      for (const SavedRun& run : *runs) report_on(run.profile, run.machine);
    }
  }
}

void fuzz_serving(const std::string& bytes) {
  ImportedFile file = import_stream(bytes_of_text(bytes), {}, {.replays_are_steps = true});
  auto* imports = std::get_if<std::vector<Imported>>(&file.contents);
  if (imports == nullptr) return;
  static const std::filesystem::path kModel = as_file(
      R"({"model_type": "llama", "vocab_size": 32000, "hidden_size": 4096, "num_hidden_layers": 1,
          "intermediate_size": 14336, "num_attention_heads": 32})",
      "served.json");
  for (Imported& one : *imports) {
    if (one.step) apply_captures(imports->front().captures, *one.step);
  }
  std::vector<Imported> steps = join_ranks(std::move(*imports));
  price_steps(steps, {.model = ModelChoice{kModel.string()}, .batch = 2}, no_progress);
  report_on_all(steps);
}

void fuzz_kernel_names(const std::string& bytes) {
  KernelNames names = KernelNames::load();
  names.read(bytes);
  if (const auto work = parse_step_annotation(bytes); work && work->is_known()) work->sequences();
  names.append(JsonValue::parse(to_utf8(bytes)));
}

void fuzz_words(const std::string& bytes) {
  if (bytes.starts_with('@')) {
    read_token_ids("@" + as_file(bytes.substr(1), "ids.txt").string(), 1000);
    return;
  }
  const std::string text = bytes.substr(0, bytes.find('\0'));
  if (shell_words(shell_quoted(text)) != std::vector{text})
    throw std::logic_error("a quoted word does not read back");
  shell_words(text);
  const Op op = parse_op(text);
  if (spec_of(parse_op(spec_of(op))) != spec_of(op))
    throw std::logic_error("a spec does not read back");
  plan_op(op, {.name = "", .threads = 2, .caches = {}});
  plan_op(
      op,
      {.kind = "gpu", .name = "", .caches = {}, .gpu = GpuLimits{.api = "cuda", .has_blas = true}});
}

}  // namespace

const std::map<std::string, FuzzedParser>& fuzzed_parsers() {
  static const std::map<std::string, FuzzedParser> kParsers{
      {"config", [](const std::string& bytes) { count_model(as_file(bytes, "config.json")); }},
      {"document", fuzz_document},
      {"gguf", [](const std::string& bytes) { count_model(as_file(bytes, "model.gguf")); }},
      {"kernel_names", fuzz_kernel_names},
      {"policy", [](const std::string& bytes) { parse_policy(to_utf8(bytes), "/"); }},
      {"recording",
       [](const std::string& bytes) {
         report_on_all(ggml::read_recording(as_file(bytes, "1.jsonl").parent_path(), "program"));
       }},
      {"resources", fuzz_resources},
      {"safetensors",
       [](const std::string& bytes) {
         TensorFiles files;
         read_safetensors_folder(as_file(bytes, "model.safetensors").parent_path(), files);
         files.check_overlaps();
         files.cut_off();
       }},
      {"serving", fuzz_serving},
      {"text", fuzz_timings},
      {"trace", fuzz_timings},
      {"words", fuzz_words}};
  return kParsers;
}

}  // namespace rooftree
