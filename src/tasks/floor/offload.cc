#include "tasks/floor/offload.h"

#include <fmt/ranges.h>

#include <array>
#include <numeric>

#include "analysis/assessment.h"
#include "base/shell.h"
#include "tasks/counting.h"
#include "tasks/floor/llama_memory.h"
#include "tasks/floor/tensor_sites.h"

namespace rooftree {
namespace {

Count stored_layers(const Model& model) {
  return std::ssize(model.config.layers) + model.config.prediction_layers;
}

bool has_experts(const Model& model) {
  return std::ranges::any_of(model.config.layers,
                             [](const Layer& one) { return one.experts.has_value(); });
}

// The overrides come first, because llama.cpp applies the first rule that matches.
std::string command_line(const OffloadFlags& flags, Count gpu_layers) {
  std::string text = fmt::format("-ngl {}", gpu_layers);
  for (const std::string& entry : flags.overrides) text += " -ot " + shell_quoted(entry);
  if (flags.n_cpu_moe > 0) text += fmt::format(" --n-cpu-moe {}", flags.n_cpu_moe);
  if (flags.tensor_split.size() > 1)
    text += fmt::format(" -ts {}", fmt::join(flags.tensor_split, "/"));
  return flags.no_kv_offload ? text + " -nkvo" : text;
}

struct SiteMemory {
  Count weights = 0;
  Count state = 0;
  std::vector<CacheGrowth> caches;

  void add(const CacheGrowth& cache) {
    auto same = std::ranges::find(caches, cache.window, &CacheGrowth::window);
    if (same == caches.end()) same = caches.insert(same, {0, cache.window});
    same->bytes_per_position = sum(same->bytes_per_position, cache.bytes_per_position);
  }
};

// One step, counted once and then placed in any number of ways.
class Placer {
 public:
  Placer(const Model& model, const StepShape& last, Count steps, const Hardware& hardware)
      : model_(model),
        hardware_(hardware),
        steps_(steps),
        step_(build_step(model, last)),
        whole_(count_steps(model, last, steps)) {
    const Count context = last.position + last.tokens;
    whole_.step = {last.tokens > 1 ? "prefill" : "decode", context, last.batch};
    plan_llama_cpp_buffers(model, last, whole_);
    whole_.rows.clear();
  }

  Profile place(const OffloadFlags& flags) const {
    const TensorSites sites(flags, stored_layers(model_));
    Profile profile = whole_;
    Offload& offload = profile.offload.emplace();
    offload.gpu_layers = sites.gpu_layers();
    offload.n_cpu_moe = std::min(flags.n_cpu_moe, stored_layers(model_));
    offload.flags = command_line(flags, offload.gpu_layers);
    offload.host = hardware_.host;
    if (!flags.no_op_offload) offload.link_rate = hardware_.link_rate;
    std::vector<int> tensor_sites;
    tensor_sites.reserve(step_.tensors.size());
    for (const StoredTensor& tensor : step_.tensors)
      tensor_sites.push_back(sites.of_tensor(tensor.name));
    plan_memory(sites, tensor_sites, profile);
    profile.rows = placed_rows(sites, tensor_sites);
    return profile;
  }

  // Numbers of layers that give each of `gpus` about the same bytes. Layers whose experts are on
  // the host are far smaller than the others.
  std::vector<double> even_split(const OffloadFlags& flags, std::size_t gpus) const {
    const Count layers = stored_layers(model_);
    const TensorSites sites(flags, layers);
    std::vector<double> bytes(layers + 1);
    for (const StoredTensor& tensor : step_.tensors) {
      const Count layer = gguf_layer_of(tensor.name);
      if (sites.of_tensor(tensor.name) != kHost ||
          (model_.config.tied_embeddings && tensor.name == "token_embd.weight"))
        bytes[layer < 0 || layer > layers ? layers : layer] += static_cast<double>(tensor.bytes);
    }
    for (const auto& [layer, kept] : step_.layer_memory) {
      for (const CacheGrowth& cache : kept.caches) {
        if (sites.of_cache(layer) != kHost)
          bytes[layer] += static_cast<double>(
              product(whole_.step->batch, cache.bytes_at(whole_.step->context)));
      }
    }
    const double each =
        std::max(1.0, std::reduce(bytes.begin(), bytes.end())) / static_cast<double>(gpus);
    std::vector<double> counts(gpus);
    double before = 0;
    for (Count layer = layers + 1 - sites.gpu_layers(); layer <= layers; before += bytes[layer++])
      ++counts[std::min(gpus - 1, static_cast<std::size_t>((before + bytes[layer] / 2) / each))];
    return counts;
  }

 private:
  bool is_embedding(std::size_t tensor) const {
    return step_.tensors[tensor].name == "token_embd.weight";
  }

  void plan_memory(const TensorSites& sites, const std::vector<int>& tensor_sites,
                   Profile& profile) const {
    std::map<int, SiteMemory> memory;
    for (std::size_t i = 0; i < tensor_sites.size(); ++i) {
      const Count bytes = step_.tensors[i].bytes;
      memory[tensor_sites[i]].weights += bytes;
      if (model_.config.tied_embeddings && is_embedding(i) &&
          sites.of_tied_head() != tensor_sites[i])
        memory[sites.of_tied_head()].weights += bytes;
    }
    for (const auto& [layer, kept] : step_.layer_memory) {
      SiteMemory& own = memory[sites.of_cache(layer)];
      own.state = sum(own.state, kept.state_bytes);
      for (const CacheGrowth& cache : kept.caches) own.add(as_llama_cpp_keeps(cache));
    }
    Offload& offload = *profile.offload;
    offload.host_fixed_bytes = sum(memory[kHost].weights, memory[kHost].state);
    offload.host_caches = memory[kHost].caches;
    Count fullest = -1;
    for (int gpu = 0; gpu < sites.gpus(); ++gpu) {
      const SiteMemory& own = memory[gpu];
      Count cache_bytes = 0;
      for (const CacheGrowth& cache : own.caches)
        cache_bytes =
            sum(cache_bytes, product(whole_.step->batch, cache.bytes_at(whole_.step->context)));
      NamedCounts planned = whole_.planned_memory;
      Count needed = 0;
      for (auto& [name, bytes] : planned) {
        if (name == "weights") bytes = own.weights;
        if (name == "kv_cache") bytes = cache_bytes;
        if (name == "recurrent_state") bytes = own.state;
        needed = sum(needed, bytes);
      }
      offload.gpu_bytes.push_back(needed);
      if (needed <= fullest) continue;
      fullest = needed;
      profile.planned_memory = std::move(planned);
      profile.caches = own.caches;
    }
  }

  // The part of a call's weights that is on the host; without weights, 1 or 0 as its layer is.
  double share_on_host(std::size_t index, const TensorSites& sites,
                       const std::vector<int>& tensor_sites) const {
    const Call& call = step_.workload.calls[index];
    // A lookup moves too few bytes to need the host's speed.
    if (std::holds_alternative<Embedding>(call.op)) return 0;
    const Count layer = step_.layer_of_call[index];
    for (const Binding& binding : call.bindings) {
      const Role role = step_.workload.buffers[binding.buffer].role;
      if (is_cache(role) || role == Role::kState) return sites.of_cache(layer) == kHost ? 1 : 0;
    }
    for (const Binding& binding : call.bindings) {
      const auto tensors = step_.tensors_of_matrix.find(binding.buffer);
      if (tensors == step_.tensors_of_matrix.end()) continue;
      double all = 0;
      double on_host = 0;
      for (const std::size_t tensor : tensors->second) {
        const auto values = static_cast<double>(step_.tensors[tensor].values);
        all += values;
        if ((is_embedding(tensor) ? sites.of_tied_head() : tensor_sites[tensor]) == kHost)
          on_host += values;
      }
      return on_host / all;
    }
    const bool is_head = layer == std::ssize(model_.config.layers);
    return sites.of_layer(is_head ? stored_layers(model_) : layer) == kHost ? 1 : 0;
  }

  // Matrices that share a matmul, such as gate and up, may be at different sites.
  static Call part_of(Call call, double share) {
    const auto scale = [&](Count& n) {
      n = std::max<Count>(1, std::llround(static_cast<double>(n) * share));
    };
    if (auto* matmul = std::get_if<Matmul>(&call.op)) scale(matmul->n);
    if (auto* gather = std::get_if<GatherMatmul>(&call.op)) scale(gather->n);
    return call;
  }

  // Each site has caches of its own, and so a workload of its own.
  std::vector<Row> placed_rows(const TensorSites& sites,
                               const std::vector<int>& tensor_sites) const {
    std::array<Workload, 2> parts{Workload{step_.workload.buffers, {}},
                                  Workload{step_.workload.buffers, {}}};
    for (std::size_t i = 0; i < step_.workload.calls.size(); ++i) {
      const double share = share_on_host(i, sites, tensor_sites);
      if (share < 1) parts[0].calls.push_back(part_of(step_.workload.calls[i], 1 - share));
      if (share > 0) parts[1].calls.push_back(part_of(step_.workload.calls[i], share));
    }
    std::vector<std::size_t> row_of_call;
    std::vector<Row> rows = rows_of(parts[0], row_of_call);
    for (Row& row : rows_of(parts[1], row_of_call)) {
      row.detail = kOnHost;
      rows.push_back(std::move(row));
    }
    return steps_ > 1 ? rows_of_run(rows, steps_) : rows;
  }

  const Model& model_;
  const Hardware& hardware_;
  Count steps_;
  DecoderStep step_;
  Profile whole_;  // without rows
};

}  // namespace

std::optional<Machine> host_of(const OffloadRequest& request, const Progress& progress) {
  const MachineChoice& choice = request.host;
  if (!choice.is_given()) {
    if (choice.figures.any()) reject("--host-memory needs --host or --host-bandwidth");
    return std::nullopt;
  }
  if (choice.named && !choice.named->is_cpu())
    reject("--host: {} is not a CPU", choice.named->name);
  std::optional<Machine> host =
      resolve_target({.machine = choice}, MissingRoofs::kMeasure, progress).machine;
  host->kind = "cpu";
  return host;
}

Hardware hardware_of(Machine gpu, std::optional<Machine> host, std::optional<double> link_rate) {
  for (const Link& link : gpu.links) {
    if (!link_rate && link.name.starts_with("PCIe")) link_rate = link.rate;
  }
  constexpr double kPcie4 = 16 * 16e9 * 128 / 130 / 8;  // 16 lanes of 16 GT/s, coded 128b/130b
  constexpr Count kHopper = 90;                         // NVIDIA's first with PCIe 5.0
  const bool is_older = gpu.gpu && gpu.gpu->architecture > 0 && gpu.gpu->architecture < kHopper;
  return {std::move(gpu), std::move(host), link_rate.value_or(is_older ? kPcie4 : 2 * kPcie4)};
}

std::vector<Warning> check_flags(const OffloadFlags& flags, const Model& model) {
  const Count layers = stored_layers(model);
  std::vector<std::string> names;
  for (const StoredTensor& tensor : build_step(model, {}).tensors) names.push_back(tensor.name);
  if (const auto idle = TensorSites(flags, layers).idle_override(names))
    reject("--override-tensor '{:.80}' matches no tensor of {}; their names are like '{}'", *idle,
           model.name, names[names.size() / 2]);
  if (flags.n_cpu_moe > 0 && !has_experts(model))
    reject("--n-cpu-moe: {} has no experts; --gpu-layers moves whole layers", model.name);
  std::vector<Warning> warnings;
  if (flags.gpu_layers > layers + 1) {
    warnings.push_back(
        {"layers_capped",
         fmt::format("--gpu-layers {} is counted as {}, which is every layer and the output head.",
                     *flags.gpu_layers, layers + 1)});
  }
  if (flags.n_cpu_moe > layers) {
    warnings.push_back(
        {"layers_capped", fmt::format("--n-cpu-moe {} is counted as {}, which is every layer.",
                                      flags.n_cpu_moe, layers)});
  }
  return warnings;
}

Profile count_offloaded(const Model& model, const StepShape& last, Count steps,
                        const OffloadFlags& flags, const Hardware& hardware) {
  return Placer(model, last, steps, hardware).place(flags);
}

std::vector<PlacementChoice> compare_placements(const Model& model, const StepShape& last,
                                                Count steps, OffloadFlags flags,
                                                const Hardware& hardware) {
  const Placer placer(model, last, steps, hardware);
  std::vector<PlacementChoice> choices;
  const std::vector<double> shares = flags.tensor_split;
  const bool is_even =
      shares.size() > 1 && std::ranges::count(shares, shares.front()) == std::ssize(shares);
  const auto add = [&] {
    if (is_even && flags.n_cpu_moe > 0 && flags.gpu_layers > 0)
      flags.tensor_split = placer.even_split(flags, shares.size());

    const Assessment placed = assess(placer.place(flags), hardware.gpu);
    const Offload& offload = *placed.profile.offload;
    choices.push_back({offload.gpu_layers, offload.n_cpu_moe, offload.flags,
                       placed.limits->needed_bytes, placed.limits->fits.value_or(true),
                       *placed.total.floor_seconds, flags.tensor_split});
  };
  flags.gpu_layers = stored_layers(model) + 1;
  flags.n_cpu_moe = 0;
  add();
  // A token reads few of the experts, so no other bytes cost as little on the host.
  while (has_experts(model) && flags.n_cpu_moe < std::ssize(model.config.layers)) {
    ++flags.n_cpu_moe;
    add();
  }
  while (flags.gpu_layers > 0) {
    --*flags.gpu_layers;
    add();
  }
  return choices;
}

}  // namespace rooftree
