#include "tasks/floor/floor.h"

#include "base/format.h"
#include "base/ranges.h"
#include "model/quant_mix.h"
#include "runtime/planner.h"
#include "tasks/counting.h"
#include "tasks/floor/drafts.h"
#include "tasks/floor/llama_memory.h"

namespace rooftree {
namespace {

constexpr Count kMostDevices = 1024;
constexpr std::size_t kMostSweepSteps = 1024;
constexpr Count kMostDraftsPriced = 32;

void validate_offload(const FloorRequest& request) {
  const OffloadRequest& offload = request.offload;
  if (!offload.any()) return;
  if (!offload.places())
    reject(
        "a host and a link need --gpu-layers, --n-cpu-moe, --override-tensor or --fit, and a link "
        "between GPUs needs --tp, --dp or --pp");
  if (offload.fit && (offload.flags.gpu_layers || offload.flags.n_cpu_moe > 0))
    reject("--fit chooses --gpu-layers and --n-cpu-moe, so it cannot go with them");
  if (request.devices > 1)
    reject(
        "--devices splits tensors, which cannot go with offloading; --tensor-split divides the "
        "layers among GPUs");
  if (request.drafts) reject("drafts cannot be counted together with offloading");
}

void validate_layout(const FloorRequest& request) {
  require_range("--prefill-tokens", request.prefill_tokens, 1, kMostTokens);
  if (request.prefill_tokens && (request.phase != Phase::kDecode || request.steps ||
                                 request.drafts || request.offload.places() || request.layouts))
    reject(
        "--prefill-tokens adds a prompt to one decode step, so it cannot go with --phase "
        "prefill, -n, drafts, offloading or --layouts");
  if (!request.layout && !request.layouts) {
    if (request.links.any()) reject("the links' rates need --tp, --dp, --pp or --layouts");
    return;
  }
  if (request.layout) request.layout->validate();
  if (request.devices > 1)
    reject(
        "--devices is a split without communication, so it cannot go with --tp, --dp, --ep, --pp "
        "or --layouts");
  if (request.offload.places() || request.drafts)
    reject("--tp, --dp, --ep, --pp and --layouts cannot go with offloading or drafts");
  if (!request.layouts) return;
  require_range("--layouts", request.layouts, 2, kMostDevices);
  if (request.layout && request.layout->devices() > 1)
    reject("--layouts chooses --tp, --dp, --ep and --pp, so it cannot go with them");
  if (request.contexts.size() > 1 || request.quants.size() > 1 || request.kv_types.size() > 1 ||
      request.machines.size() > 1 || request.measured_tokens_per_second || request.steps)
    reject(
        "--layouts needs one --context, --quant, --kv and --machine, and cannot go with -n or "
        "--tokens-per-second");
}

void validate(const FloorRequest& request) {
  for (const Count context : request.contexts) require_range("--context", context, 1, kMostTokens);
  for (const Count batch : request.batches) require_range("--batch", batch, 1, kMostTokens);
  require_range("-n", request.steps, 1, kMostTokens / 2);
  require_range("--devices", request.devices, 1, kMostDevices);
  if (request.activations && !is_float(*request.activations))
    reject("--dtype: {} is not one of f32, f16, bf16", name_of(*request.activations));
  const std::optional<double>& rate = request.measured_tokens_per_second;
  if (rate && !(*rate >= 1e-6 && *rate <= 1e12))
    reject("--tokens-per-second: '{}' is not a rate such as 42.5", *rate);

  const std::size_t sweep_steps =
      request.contexts.size() * std::max<std::size_t>(1, request.batches.size());
  if (sweep_steps == 0 || sweep_steps > kMostSweepSteps)
    reject("--context and --batch make {} steps; the limit is {}", sweep_steps, kMostSweepSteps);
  std::size_t choices = 1;
  for (const std::size_t size :
       {request.quants.size(), request.kv_types.size(), request.machines.size()})
    choices *= std::clamp<std::size_t>(size, 1, kMostSweepSteps + 1);
  if (choices * sweep_steps > kMostSweepSteps)
    reject("the lists of --quant, --kv, --machine, --context and --batch make more than {} steps",
           kMostSweepSteps);
  if (choices > 1 && (rate || request.drafts))
    reject("--tokens-per-second and drafts need one --quant, one --kv and one --machine");
  if (sweep_steps > 1 && (rate || request.steps > 1))
    reject("--tokens-per-second and -n need one --context and one --batch");
  if (request.steps > 1 && request.phase != Phase::kDecode)
    reject("-n counts decode steps, so it cannot go with --phase {}", name_of(request.phase));
  validate_offload(request);
  validate_layout(request);
  if (!request.drafts) return;
  if (request.phase != Phase::kDecode || request.steps)
    reject("drafts belong to one decode step, so they cannot go with --phase prefill or -n");
  require_range("--draft-tokens", request.drafts->tokens, 1, kMostDraftsPriced);
  require_fraction("--acceptance", request.drafts->acceptance);
}

// The most that one of Rooftree's own kernels would need.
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

void add_notes(const Model& model, const FloorRequest& request, Profile& profile) {
  if (profile.devices > 1 && !profile.layout) {
    profile.warnings.push_back(
        {"communication_left_out",
         fmt::format("The rows are one device's part of an ideal tensor-parallel split over {}; "
                     "communication is left out. --tp counts it.",
                     profile.devices)});
  }
  const std::optional<Quantization>& quantization = model.config.quantization;
  if (quantization && model.quant.empty() && quantization->has_fp8_cache() && !request.model.kv) {
    profile.warnings.push_back(
        {"fp8_cache", "The checkpoint is calibrated for an 8-bit KV cache; --kv fp8 counts one."});
  }
}

ElementType usual_activations(const Model& model, const Target& target) {
  if (is_for_llama_cpp(model) || !target.machine || target.machine->is_cpu())
    return ElementType::kF32;
  return model.weights && is_float(*model.weights) ? *model.weights : model.config.dtype;
}

[[noreturn]] void reject_fit(const std::vector<PlacementChoice>& choices,
                             const Hardware& hardware) {
  const Count memory = *hardware.gpu.memory_bytes;
  if (choices.back().gpu_bytes > memory) {
    reject("--fit: the GPU needs {} even without any layers, and --machine or --memory gives it {}",
           format_memory(choices.back().gpu_bytes), format_memory(memory));
  }
  reject(
      "--fit: what the GPU cannot hold does not fit in the {} that --host or --host-memory gives "
      "the host",
      format_memory(*hardware.host->memory_bytes));
}

Profile offloaded(const FloorRequest& request, const Model& model, const StepShape& shape,
                  const Target& target, const std::optional<Machine>& host) {
  const OffloadRequest& offload = request.offload;
  const Hardware hardware = hardware_of(*target.machine, host, offload.link_rate);
  const Count steps = request.steps.value_or(1);
  OffloadFlags flags = offload.flags;
  Offload compared;
  if (offload.fit) {
    compared.choices = compare_placements(model, shape, steps, flags, hardware);
    const PlacementChoice* best = compared.best_choice();
    if (best == nullptr) reject_fit(compared.choices, hardware);
    best->apply_to(flags);
  }
  Profile profile = count_offloaded(model, shape, steps, flags, hardware);
  profile.offload->choices = std::move(compared.choices);
  return profile;
}

void require_gpu(const OffloadRequest& offload, const Target& target) {
  if (!target.machine || target.machine->is_cpu())
    reject("offloading needs a GPU as --machine, such as rtx-4090; --host names the CPU");
  if (offload.fit && !target.machine->memory_bytes)
    reject("--fit needs the GPU's memory; give --memory");
}

Assessment floor_at(Count context, Count batch, const FloorRequest& request, const Model& model,
                    const Model* drafter, const Target& target,
                    const std::optional<Machine>& host) {
  const Count steps = request.steps.value_or(1);
  const std::optional<DraftRequest>& drafts = request.drafts;
  StepSummary step{name_of(request.phase), context + steps - 1, batch};
  StepShape shape = shape_of(step, request.model.kv_type());
  shape.dtype = request.activations.value_or(usual_activations(model, target));
  shape.devices = request.devices;
  if (const auto prompt = request.prefill_tokens) {
    shape.set_sequences({{batch, 1, context - 1}, {1, *prompt, 0}});
    step.phase = "mixed";
    step.run_tokens = sum(batch, product(*prompt, request.layout ? request.layout->dp : 1));
  }
  Profile profile = request.layout
                        ? count_laid_out(model, shape, *request.layout, steps, target.machine)
                    : drafts                   ? count_round(model, drafter, shape, drafts->tokens)
                    : request.offload.places() ? offloaded(request, model, shape, target, host)
                                               : count_steps(model, shape, steps);
  double tokens_each = 1;
  if (drafts) {
    step.phase = "verify";
    profile.speculation = {drafts->tokens, drafts->acceptance,
                           drafter != nullptr ? drafter->name : "",
                           draft_floors(model, drafter, shape, kMostDraftsPriced, target)};
    tokens_each = expected_tokens(drafts->tokens, drafts->acceptance);
  }
  if (steps > 1) {
    step.run_tokens = product(steps, batch);
    profile.label = fmt::format("{} decode steps from context {}", steps, context);
  } else if (request.prefill_tokens) {
    profile.label = fmt::format("decode, context {}, batch {}, with {} prompt tokens", context,
                                batch, *request.prefill_tokens);
  } else if (request.layouts) {
    profile.label = fmt::format("{}, batch {}", request.layout->flags(), batch);
  } else if (request.contexts.size() > 1 || request.batches.size() > 1) {
    profile.label = fmt::format("context {}, batch {}", context, batch);
  }
  profile.command = "floor";
  profile.step = step;
  profile.device = target.device.name;
  profile.threads = target.threads;
  profile.planned_memory.emplace_back(
      "scratch", is_for_llama_cpp(model) ? 0 : scratch_bytes(profile.rows, target.device));
  if (is_for_llama_cpp(model) && !profile.offload && !profile.layout && shape.ragged.empty())
    plan_llama_cpp_buffers(model, shape, profile);
  if (const auto rate = request.measured_tokens_per_second)
    profile.samples = {tokens_each * static_cast<double>(step.tokens()) / *rate};
  add_notes(model, request, profile);
  return assess(std::move(profile), target.machine);
}

// People say Q2_K for the file, which is larger than a model with every matrix in that type.
void point_to_quant(const ModelChoice& choice, Model& model, const Progress& progress) {
  constexpr double kNotablyLarger = 1.05;
  if (!choice.weights || model.files || !is_for_llama_cpp(model)) return;
  const auto name = find_quant(name_of(*choice.weights));
  if (!name) return;
  const Count own = build_step(model, {}).weight_bytes;
  const Count file =
      build_step(ModelChoice{.source = choice.source, .quant = std::string(*name)}.open(
                     Purpose::kCount, progress),
                 {})
          .weight_bytes;
  if (static_cast<double>(file) < kNotablyLarger * static_cast<double>(own)) return;
  model.warnings.push_back(
      {"file_is_larger",
       fmt::format("--weights {} puts every matrix in that type, which takes {}. A GGUF file named "
                   "{} keeps "
                   "some in larger types, and takes {}. To count that file, give --quant {}.",
                   name_of(*choice.weights), format_memory(own), *name, format_memory(file),
                   *name)});
}

template <class T>
std::vector<T> listed_or(const std::vector<T>& list, T only) {
  return list.empty() ? std::vector{std::move(only)} : list;
}

// Every layout, the fastest first. By default, each has batches from one sequence for every copy up
// to the largest that fits.
Series compare_layouts(FloorRequest request, const Model& model, const Target& target) {
  constexpr Count kBatchFactor = 4;
  if (!target.machine || !target.machine->memory_bytes)
    reject(
        "--layouts needs the devices' rates and memory; give --machine, or --bandwidth and "
        "--memory");
  const double skew = request.layout ? request.layout->routing_skew : 0;
  Series series;
  for (Parallelism layout : layouts_of(model, *request.layouts)) {
    layout.routing_skew = skew;
    request.layout = layout;
    const auto add = [&](Count batch) {
      series.push_back(
          floor_at(request.contexts.front(), batch, request, model, nullptr, target, {}));
    };
    for (const Count batch : listed_or(request.batches, layout.dp)) add(batch);
    if (series.size() > kMostSweepSteps)
      reject("--layouts and --batch make more than {} steps", kMostSweepSteps);
    if (!request.batches.empty()) continue;
    const Count largest = std::min(series.back().limits->largest_batch.value_or(0), kMostTokens);
    for (Count batch = layout.dp * kBatchFactor; batch < largest; batch *= kBatchFactor) add(batch);
    if (largest > layout.dp) add(largest);
  }
  Series ranked;
  for (const LayoutSteps& layout : ranked_layouts(series)) {
    for (const Assessment* step : layout.steps) ranked.push_back(*step);
  }
  return ranked;
}

void add_steps(const FloorRequest& request, const Model& model, const Model* drafter,
               const Target& target, const std::optional<Machine>& host, const Progress& progress,
               Series& series) {
  if (request.offload.places()) require_gpu(request.offload, target);
  if (request.layout) require_layout_fits(*request.layout, model);
  if (request.layouts) {
    series = compare_layouts(request, model, target);
    return;
  }
  for (const Count& context : request.contexts) {
    for (const Count batch : listed_or(request.batches, Count{1})) {
      progress("counting", static_cast<double>(&context - request.contexts.data()) /
                               static_cast<double>(request.contexts.size()));
      try {
        series.push_back(floor_at(context, batch, request, model, drafter, target, host));
      } catch (const InputError& error) {
        build_step(model,
                   {.kv = request.model.kv_type()});  // throws if the fault is the model's own
        if (drafter != nullptr) count_round(model, drafter, {.kv = request.model.kv_type()}, 1);
        reject("--context {} and --batch {}: {}", context, batch, error.what());
      }
    }
  }
}

// Reports tell machines apart by their names.
std::vector<MachineChoice> named_apart(std::vector<MachineChoice> machines) {
  std::map<std::string, int> seen;
  for (MachineChoice& choice : machines) {
    if (const int number = choice.named ? ++seen[choice.named->name] : 0; number > 1)
      choice.named->name += fmt::format(" #{}", number);
  }
  return machines;
}

void note_published_experts(Model& model) {
  if (model.quant.empty() || model.quant == "MXFP4_MOE" || !has_fp4_experts(model.config)) return;
  model.warnings.push_back({"type_assumed",
                            "This model's experts were published in MXFP4, and most GGUF files "
                            "keep them so under every name. Such a file "
                            "is about as large as --quant MXFP4_MOE. The other quants are counted "
                            "with the experts converted too."});
}

}  // namespace

Series compute_floors(const FloorRequest& request, const Progress& progress) {
  validate(request);
  const bool needs_roofs = request.measured_tokens_per_second || request.drafts;
  const std::vector<std::optional<ElementType>> kv_types(request.kv_types.begin(),
                                                         request.kv_types.end());
  const std::optional<Machine> host = host_of(request.offload, progress);
  FloorRequest one = request;
  Series series;
  for (const std::string& quant : listed_or(request.quants, request.model.quant)) {
    one.model.quant = quant;
    Model model = one.model.open(Purpose::kCount, progress);
    point_to_quant(one.model, model, progress);
    note_published_experts(model);
    if (request.offload.places()) append(model.warnings, check_flags(request.offload.flags, model));
    const std::optional<Model> drafter =
        request.drafts ? one.model.open_drafter(request.drafts->drafter, model, progress)
                       : std::nullopt;
    if (drafter && drafter->config.drafting)
      one.drafts->tokens =
          std::min(request.drafts->tokens, drafter->config.drafting->most_drafts());
    for (const std::optional<ElementType> kv : listed_or(kv_types, request.model.kv)) {
      one.model.kv = kv;
      for (const MachineChoice& machine :
           listed_or(named_apart(request.machines), request.place.machine)) {
        one.place.machine = machine;
        Target target = resolve_target(
            one.place, needs_roofs ? MissingRoofs::kMeasure : MissingRoofs::kLeaveOut, progress);
        if (target.machine) request.links.apply_to(*target.machine);
        add_steps(one, model, drafter ? &*drafter : nullptr, target, host, progress, series);
      }
    }
  }
  label_choices(series);
  return series;
}

}  // namespace rooftree
