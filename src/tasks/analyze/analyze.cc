#include "tasks/analyze/analyze.h"

#include "base/ranges.h"
#include "base/shell.h"
#include "hub/hub_model.h"
#include "importers/import.h"
#include "importers/serving/ranks.h"
#include "io/files.h"
#include "tasks/analyze/bench_log.h"
#include "tasks/analyze/imported_steps.h"
#include "tasks/analyze/serving_steps.h"
#include "tasks/analyze/trace_files.h"

namespace rooftree {
namespace {

Assessment assess_again(SavedRun run, const std::optional<Machine>& given) {
  std::optional<Machine> machine = given ? given : run.machine;
  Profile& profile = run.profile;
  // Counts that were never timed belong to no machine.
  if (machine && profile.source == ProfileSource::kCounted && profile.samples.empty() &&
      profile.device != machine->name) {
    profile.device = machine->name;
    profile.threads = machine->threads;
  }
  Assessment assessed = assess(profile, machine);
  if (given || !profile.speculation || assessed.outlook || !assessed.total.floor_seconds)
    return assessed;
  // An earlier release's rules gave these roofs another floor. Its speed-ups are ratios, and stay.
  DraftFloors& floors = profile.speculation->floors;
  const double factor =
      *assessed.total.floor_seconds / floors.round_seconds(profile.speculation->drafts);
  for (double& seconds : floors.verify_seconds) seconds *= factor;
  floors.drafter_seconds *= factor;
  floors.first_drafter_seconds *= factor;
  return assess(std::move(profile), std::move(machine));
}

Series assess_again(std::vector<SavedRun> runs, const std::optional<Machine>& given) {
  Series series;
  for (SavedRun& run : runs) series.push_back(assess_again(std::move(run), given));
  return series;
}

std::vector<HostResult> assess_again(std::vector<SavedHost> saved,
                                     const std::optional<Machine>& given) {
  std::vector<HostResult> hosts;
  for (SavedHost& host : saved) {
    hosts.push_back({host.host, host.error, std::move(host.roofs), {}});
    if (host.run) hosts.back().assessment = assess_again(*std::move(host.run), given);
  }
  return hosts;
}

WeightHints weight_hints(const AnalyzeRequest& request, const Progress& progress) {
  WeightHints hints{{}, request.weights};
  if (!request.model) return hints;
  const Model model = open_any_model(*request.model, Purpose::kCount, progress);
  if (model.naming != Naming::kGguf) return hints;
  for (const auto& [name, entry] : model.files->entries())
    hints.tensors.emplace_back(name, entry.spec());
  return hints;
}

// `hints` is set if the format asked for them.
std::vector<Warning> unused_options(const AnalyzeRequest& request,
                                    const std::optional<WeightHints>& hints) {
  if (hints) {
    if (!request.model || !hints->tensors.empty()) return {};
    return {{"model_not_used", "--model is not used: a Vulkan log needs the GGUF file itself."}};
  }
  std::vector<Warning> warnings;
  const std::string reason = " is not used: this format gives its own shapes and types.";
  if (request.model) warnings.push_back({"model_not_used", "--model" + reason});
  if (request.quant) warnings.push_back({"model_not_used", "--quant" + reason});
  if (request.weights) warnings.push_back({"model_not_used", "--weights" + reason});
  return warnings;
}

void point_to_model(const std::string& preset, const AnalyzeRequest& request, Assessment& step) {
  constexpr double kNotableShare = 0.05;
  if (step.total.uncounted_seconds < kNotableShare * *step.total.seconds) return;
  std::string command = "rooftree analyze";
  for (const std::string& path : request.paths) command += " " + shell_quoted(path);
  step.advice.insert(step.advice.begin(),
                     {"give_model", "Name the model that was served, to price its other kernels.",
                      command + " --model " + preset});
}

Series assess_imports(std::vector<Imported> imports, const AnalyzeRequest& request,
                      const std::optional<WeightHints>& hints, const Progress& progress) {
  use_captures(imports);
  imports = join_ranks(std::move(imports));
  if (std::ranges::none_of(imports, [](const Imported& one) { return one.step.has_value(); })) {
    const bool asks_for_steps =
        request.model || request.kv || request.layout || request.context || request.batch;
    if (asks_for_steps && !imports.front().captures.empty())
      reject(
          "{}: only captures graphs. Give it together with a trace in which the engine replays "
          "them",
          request.paths.front());
    if (asks_for_steps && imports.front().rank) {
      add_warnings(imports,
                   {{"model_not_used",
                     "--model and the options that go with it are not used: the trace has no "
                     "whole step of a serving engine, and replays no graph with attention."}});
    } else {
      add_warnings(imports, unused_options(request, hints));
    }
  }
  ServedModel served{{}, request.layout, request.context, request.batch};
  if (request.model)
    served.model = {*request.model, request.weights, request.kv, request.quant.value_or("")};
  const std::vector<std::string> fitting = price_steps(imports, served, progress);
  Series series = assess_imported_steps(std::move(imports),
                                        {.place = request.place,
                                         .times_own_kernels = request.times_own_kernels,
                                         .links = request.links},
                                        progress);
  for (Assessment& step : series) {
    if (!request.model && step.profile.stall_seconds && step.profile.step)
      point_to_model(fitting.size() == 1 ? fitting.front() : "MODEL", request, step);
  }
  return series;
}

bool is_gpu_trace(const ImportedFile::Contents& contents) {
  const auto* imports = std::get_if<std::vector<Imported>>(&contents);
  return imports != nullptr &&
         std::ranges::any_of(*imports, [](const Imported& one) { return one.rank.has_value(); });
}

// Options that the file's format has no use for are errors, where they would change the answer.
void validate_for(const ImportedFile::Contents& contents, const AnalyzeRequest& request,
                  const std::string& path) {
  if (std::holds_alternative<std::monostate>(contents)) return;
  const bool is_trace = is_gpu_trace(contents);
  if (is_trace && request.devices)
    reject("--devices is for a benchmark's log. For a trace, give --tp");
  if ((request.offload.any() || (request.kv && !is_trace) || request.devices) &&
      !std::holds_alternative<BenchLog>(contents))
    reject(
        "--kv, --devices and the options for offloading are for a benchmark's log, and {} is none",
        path);
  if ((request.layout || request.links.any() || request.context || request.batch) && !is_trace)
    reject(
        "--tp, --dp, --ep, --context, --batch and the links' rates are for a trace of a GPU, "
        "and {} is none",
        path);
}

}  // namespace

Report analyze_file(AnalyzeRequest request, const Progress& progress) {
  if (request.paths.empty()) reject("there is no file to analyze");
  require_range("--devices", request.devices, 1, 1024);
  require_range("--context", request.context, 1, kMostTokens);
  require_range("--batch", request.batch, 1, kMiB);
  const std::string path = stdin_or(request.paths.front());
  const Place& place = request.place;
  const auto given_machine = [&] {
    return place.machine.is_given() || place.machine.figures.any()
               ? resolve_target(place, MissingRoofs::kMeasure, progress).machine
               : std::nullopt;
  };
  std::optional<WeightHints> hints;
  const TraceOptions options{.replays_are_steps = request.model.has_value()};
  std::error_code ignored;
  ImportedFile file =
      request.paths.size() > 1 || std::filesystem::is_directory(path, ignored)
          ? ImportedFile{read_traces(request.paths, options, progress)}
          : import_file(
                path, [&] { return hints.emplace(weight_hints(request, progress)); }, options);
  // In a trace, --link-bandwidth can only mean the link between the devices.
  if (is_gpu_trace(file.contents))
    request.links.in_node = std::exchange(request.offload.link_rate, std::nullopt);
  validate_for(file.contents, request, path);
  if (auto* saved = std::get_if<SavedReport>(&file.contents)) {
    if (request.model)
      reject("--model is for another program's log; {} holds its own counts", path);
    const std::optional<Machine> machine = given_machine();
    return in_context(path, [&] {
      return std::visit([&](auto& one) { return Report(assess_again(std::move(one), machine)); },
                        *saved);
    });
  }
  if (auto* imports = std::get_if<std::vector<Imported>>(&file.contents))
    return assess_imports(std::move(*imports), request, hints, progress);
  if (const auto* log = std::get_if<BenchLog>(&file.contents))
    return assess_bench_log(*log,
                            {path, given_machine(), place.machine.is_local, request.model,
                             request.quant, request.weights, host_of(request.offload, progress),
                             request.offload, request.kv, request.devices},
                            progress);
  if (path.ends_with(".nsys-rep"))
    reject("{}: convert it first, with `nsys export --type sqlite`", path);
  reject(
      "{}: {} neither a Rooftree report nor llama-bench's results, nor any other format that "
      "`rooftree analyze --help` lists. To judge a speed from any other source, give it to "
      "`rooftree floor MODEL --tokens-per-second X`",
      path, file.is_cut_off ? "is cut off, and holds" : "holds");
}

}  // namespace rooftree
