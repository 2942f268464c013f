#include "analysis/limits.h"

namespace rooftree {
namespace {

constexpr Count kFarthest = Count{1} << 40;

// The least value from 1 to kFarthest that `reached`, which never turns false again, accepts.
template <class Reached>
std::optional<Count> first_where(const Reached& reached) {
  if (!reached(kFarthest)) return std::nullopt;
  Count low = 0;
  Count high = kFarthest;
  while (high - low > 1) {
    const Count middle = low + (high - low) / 2;
    (reached(middle) ? high : low) = middle;
  }
  return high;
}

double bytes_at(const std::vector<CacheGrowth>& caches, Count context) {
  double bytes = 0;
  for (const CacheGrowth& cache : caches) {
    bytes += static_cast<double>(cache.bytes_per_position) *
             static_cast<double>(cache.positions_at(context));
  }
  return bytes;
}

std::optional<Count> longest_context(const Profile& profile, Count memory_bytes) {
  const StepSummary& step = *profile.step;
  double fixed = 0;
  double per_token = 0;
  for (const auto& [name, bytes] : profile.planned_memory) {
    if ((name == "activations" && step.phase == "prefill") || name == "attention_mask") {
      per_token += static_cast<double>(bytes) / static_cast<double>(step.context);
    } else if (name != "kv_cache") {
      fixed += static_cast<double>(bytes);
    }
  }
  const auto too_long = first_where([&](Count context) {
    return fixed + per_token * static_cast<double>(context) +
               static_cast<double>(profile.own_batch()) * bytes_at(profile.caches, context) >
           static_cast<double>(memory_bytes);
  });
  return too_long ? std::optional(*too_long - 1) : std::nullopt;
}

std::optional<Count> largest_batch(const Profile& profile, Count memory_bytes) {
  if (profile.offload || profile.step->phase == "mixed") return std::nullopt;
  auto room = static_cast<double>(memory_bytes);
  double growing = 0;
  for (const auto& [name, bytes] : profile.planned_memory) {
    if (name == "kv_cache" || name == "recurrent_state" || name == "activations") {
      growing += static_cast<double>(bytes);
    } else {
      room -= static_cast<double>(bytes);
    }
  }
  const auto too_many = first_where([&](Count batch) {
    return static_cast<double>(batch) * growing > room * static_cast<double>(profile.own_batch());
  });
  if (!too_many) return std::nullopt;
  return product(*too_many - 1, profile.layout ? profile.layout->dp : 1);
}

void add_host_limits(const Profile& profile, Limits& limits) {
  const Offload& offload = *profile.offload;
  if (!offload.host || !offload.host->memory_bytes) return;
  const StepSummary& step = *profile.step;
  const auto too_long = first_where([&](Count context) {
    return static_cast<double>(offload.host_fixed_bytes) +
               static_cast<double>(step.batch) * bytes_at(offload.host_caches, context) >
           static_cast<double>(*offload.host->memory_bytes);
  });
  if (!too_long) return;
  limits.fits_host = step.context < *too_long;
  if (!limits.fits_host) limits.fits = false;
  limits.longest_context = std::min(limits.longest_context.value_or(kFarthest), *too_long - 1);
}

template <class Wanted>
Count bytes_of(const Op& op, const Wanted& wanted) {
  Count bytes = 0;
  for (const Operand& operand : operands_of(op))
    bytes = sum(bytes, wanted(operand.role) ? operand.bytes : 0);
  return bytes;
}

Count weight_bytes(const Op& op) {
  return bytes_of(op, [](Role role) { return role == Role::kMatrix; });
}

// Of one call in a decode step at `context`. Chunks are taken at their fullest.
double cache_bytes_read(const Op& op, Count context) {
  if (const auto* indexer = std::get_if<Indexer>(&op)) {
    return static_cast<double>(TensorSpec{indexer->kv, indexer->batch, indexer->head_dim}.bytes()) *
           static_cast<double>(entries_at(context, indexer->compress, 0));
  }
  const auto* attention = std::get_if<Attention>(&op);
  if (attention == nullptr) return 0;
  Attention one_key = *attention;
  one_key.tokens = one_key.queries = 1;
  const Count keys = attention->keys_seen(entries_at(context, 1, attention->chunk));
  return static_cast<double>(bytes_of(one_key, is_cache)) * static_cast<double>(keys);
}

std::optional<Count> kv_passes_weights(const std::vector<Row>& rows) {
  double weights = 0;
  for (const Row& row : rows)
    weights += static_cast<double>(row.calls) * static_cast<double>(weight_bytes(row.op));
  return first_where([&](Count context) {
    double read = 0;
    for (const Row& row : rows)
      read += static_cast<double>(row.calls) * cache_bytes_read(row.op, context);
    return read > weights;
  });
}

std::optional<Count> compute_bound_batch(const Profile& profile, const Roofline& roofline) {
  double seconds_per_sequence = 0;
  double dense_bytes = 0;
  std::vector<std::pair<GatherMatmul, double>> mixtures;  // with the bytes per expert that is read
  for (const Row& row : profile.rows) {
    const auto* gather = std::get_if<GatherMatmul>(&row.op);
    if (gather == nullptr && !std::holds_alternative<Matmul>(row.op)) continue;
    const Floor floor = floor_of(row.op, row.reuse_bytes, roofline);
    if (!floor.compute_roof ||
        floor.operand_levels[gather != nullptr ? int{GatherMatmul::kWeights}
                                               : int{Matmul::kWeights}] != kMainMemory)
      return std::nullopt;
    const auto calls = static_cast<double>(row.calls);
    seconds_per_sequence +=
        calls * floor.compute_seconds / static_cast<double>(profile.step->batch);
    const double bytes = calls * static_cast<double>(weight_bytes(row.op));
    if (gather != nullptr) {
      mixtures.emplace_back(*gather, bytes / gather->experts_read());
    } else {
      dense_bytes += bytes;
    }
  }
  return first_where([&](Count batch) {
    double bytes = dense_bytes;
    for (auto [gather, bytes_each] : mixtures) {
      gather.m = batch;
      bytes += gather.experts_read() * bytes_each;
    }
    return static_cast<double>(batch) * seconds_per_sequence >=
           bytes / roofline.memory.back().rate_of_reads();
  });
}

}  // namespace

Limits limits_of(const Profile& profile, const std::optional<Machine>& machine) {
  Limits limits;
  for (const auto& [name, bytes] : profile.planned_memory)
    limits.needed_bytes = sum(limits.needed_bytes, bytes);
  if (machine && machine->memory_bytes) {
    limits.fits = limits.needed_bytes <= *machine->memory_bytes;
    limits.longest_context = longest_context(profile, *machine->memory_bytes);
    limits.largest_batch = largest_batch(profile, *machine->memory_bytes);
  }
  if (profile.offload) add_host_limits(profile, limits);
  if (profile.step->phase != "decode") return limits;
  limits.kv_passes_weights_context = kv_passes_weights(profile.rows);
  // Under any other layout, a device's matmuls do not each see the whole batch.
  const bool sees_whole_batch =
      !profile.layout || *profile.layout == Parallelism{profile.layout->tp};
  if (machine && sees_whole_batch && std::ranges::none_of(profile.rows, &Row::is_on_host))
    limits.compute_bound_batch =
        compute_bound_batch(profile, roofline_of(*machine, profile.threads));
  return limits;
}

}  // namespace rooftree
