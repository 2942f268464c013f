// The two kernels for attention on another program's KV cache: one query at a time, and in tiles.

#include <fmt/format.h>

#include <cmath>
#include <limits>

#include "kernels/cpu/launch.h"
#include "kernels/cpu/planners.h"

namespace rooftree::cpu {
namespace {

enum RegionIndex { kStates = 0, kTiles = 0, kSeen = 1, kSlopes = 2 };
enum SettingIndex { kPartitions, kTaskHeads };
using Masked = MaskedAttention;

// An operand that is indexed [sequence][token][head].
class HeadRows {
 public:
  HeadRows(const View& view, Count tokens, Count heads, Count row_bytes)
      : data_(view.data),
        steps_(view.steps.value_or(
            RowSteps{row_bytes, heads * row_bytes, tokens * heads * row_bytes})) {}

  const RowSteps& steps() const { return steps_; }
  template <class T = std::byte>
  T* at(Count sequence, Count token = 0, Count head = 0) const {
    return reinterpret_cast<T*>(data_ + sequence * steps_.sequence + token * steps_.token +
                                head * steps_.head);
  }

 private:
  std::byte* data_;
  RowSteps steps_;
};

// One launch's operands, by sequence, query and head.
struct MaskedCall {
  explicit MaskedCall(const Launch& of) : launch(of) {}

  CacheRows rows(int operand, ElementType type, Count dim, Count sequence, Count kv_head) const {
    const Count bytes = TensorSpec{type, 1, dim}.bytes();
    const HeadRows all(launch.operands[operand], op.cache_cells(), op.kv_heads, bytes);
    return {type,
            all.at(op.cells > 0 ? 0 : sequence, 0, kv_head),
            all.steps().token,
            all.steps().head,
            dim,
            bytes};
  }

  MaskedCache cache(Count sequence, Count kv_head) const {
    return {
        .keys = rows(Masked::kKeys, op.kv, op.head_dim, sequence, kv_head),
        .values =
            rows(Masked::kValues, op.value_type.value_or(op.kv), op.value_dim, sequence, kv_head),
        .cells = op.cells > 0 ? launch.operands[Masked::kCells].ids(sequence, op.tokens) : nullptr,
        .cell_count = op.cache_cells(),
        .scale = static_cast<float>(op.effective_scale()),
        .softcap = static_cast<float>(op.softcap)};
  }

  float sink(Count head) const {
    return op.sinks ? launch.operands[op.sinks_operand()].as<float>()[head] : -INFINITY;
  }

  const Launch& launch;
  const Masked& op = std::get<Masked>(launch.op);
  const HeadRows q{launch.operands[Masked::kQ], op.queries, op.q_heads, 4 * op.head_dim};
  const HeadRows out{launch.operands[Masked::kOut], op.queries, op.q_heads, 4 * op.value_dim};
  const HeadRows mask{launch.operands[Masked::kMask], op.queries, 1, 2 * op.tokens};
};

// The online softmax of one task: some heads of one query, over one partition of its keys. Each is
// on cache lines of its own, since different threads write them.
struct QueryState {
  static Count floats(const Masked& op, Count heads) {
    return round_up(product(heads, op.value_dim + 2), kCacheLineBytes / sizeof(float));
  }

  QueryState(const MaskedCall& call, Count heads, Count task)
      : numerators(call.launch.region<float>(kStates) + task * floats(call.op, heads)),
        maximums(numerators + heads * call.op.value_dim),
        denominators(maximums + heads) {}

  float* numerators;
  float* maximums;
  float* denominators;
};

// The partitions divide the columns from the first visible one to the last, since a cache is padded
// and one sequence may fill only a part of it.
Range seen_columns(const std::uint16_t* mask, Count tokens) {
  Range seen{0, tokens};
  while (seen.end > 0 && mask[seen.end - 1] == Masked::kHidden) --seen.end;
  while (seen.begin < seen.end && mask[seen.begin] == Masked::kHidden) ++seen.begin;
  return seen;
}

Range columns_of(Range seen, Count partitions, Count partition) {
  constexpr Count kGranule = 16;
  const Range share = share_of(ceil_div(seen.size(), kGranule), partitions, partition);
  return {seen.begin + share.begin * kGranule,
          std::min(seen.end, seen.begin + share.end * kGranule)};
}

void merge_head(const MaskedCall& call, Count query_row, Count head, Count partitions) {
  const Masked& op = call.op;
  const Count heads = call.launch.setting(kTaskHeads);
  const Count own = head % heads;
  const auto state = [&](Count partition) {
    return QueryState(call, heads,
                      ((query_row * partitions + partition) * op.q_heads + head) / heads);
  };
  float largest = call.sink(head);
  for (Count partition = 0; partition < partitions; ++partition)
    largest = std::max(largest, state(partition).maximums[own]);
  float total = op.sinks ? std::exp(call.sink(head) - largest) : 0;
  auto* out = call.out.at<float>(query_row / op.queries, query_row % op.queries, head);
  std::fill_n(out, op.value_dim, 0.F);
  for (Count partition = 0; partition < partitions; ++partition) {
    const QueryState part = state(partition);
    if (part.denominators[own] == 0) continue;
    const float weight = std::exp(part.maximums[own] - largest);
    total += weight * part.denominators[own];
    call.launch.simd.add_scaled(
        ElementType::kF32, reinterpret_cast<const std::byte*>(part.numerators + own * op.value_dim),
        weight, op.value_dim, out);
  }
  if (total != 0) call.launch.simd.scale(1 / total, op.value_dim, out);
}

void run_per_query(const Launch& launch) {
  const MaskedCall call(launch);
  const Masked& op = call.op;
  const Count partitions = launch.setting(kPartitions);
  float* slopes = op.alibi > 0 ? launch.region<float>(kSlopes) : nullptr;
  for (Count head = 0; slopes != nullptr && head < op.q_heads; ++head)
    slopes[head] = static_cast<float>(op.slope(head));
  auto* seen = launch.region<Range>(kSeen);
  launch.executor.for_items(op.batch * op.queries, op.tokens, [&](Range rows) {
    for (Count row = rows.begin; row < rows.end; ++row)
      seen[row] =
          seen_columns(call.mask.at<std::uint16_t>(row / op.queries, row % op.queries), op.tokens);
  });
  const Count heads = launch.setting(kTaskHeads);
  const Count parts = op.q_heads / heads;
  launch.executor.for_tasks(
      op.batch * op.queries * partitions * parts, [&](Count task, int /*thread*/) {
        const Count head = task % parts * heads;
        const Count partition = task / parts % partitions;
        const Count row = task / parts / partitions;
        const Count sequence = row / op.queries;
        const Count query = row % op.queries;
        const QueryState state(call, heads, task);
        std::fill_n(state.numerators, QueryState::floats(op, heads), 0.F);
        std::fill_n(state.maximums, heads, std::numeric_limits<float>::lowest());
        launch.simd.attend_query({.cache = call.cache(sequence, head / op.group()),
                                  .mask = call.mask.at<std::uint16_t>(sequence, query),
                                  .columns = columns_of(seen[row], partitions, partition),
                                  .kv_heads = ceil_div(heads, op.group()),
                                  .group = std::min(heads, op.group()),
                                  .q = call.q.at(sequence, query, head),
                                  .q_head_step = call.q.steps().head,
                                  .slopes = slopes != nullptr ? slopes + head : nullptr,
                                  .maximums = state.maximums,
                                  .denominators = state.denominators,
                                  .numerators = state.numerators});
      });
  launch.end_stage(0);
  launch.executor.for_items(op.batch * op.queries * op.q_heads, partitions * op.value_dim,
                            [&](Range rows) {
                              for (Count row = rows.begin; row < rows.end; ++row)
                                merge_head(call, row / op.q_heads, row % op.q_heads, partitions);
                            });
  launch.end_stage(1);
}

// The rows of one KV head are its query heads for each query in turn.
Count tiles_per_head(const Masked& op) {
  return ceil_div(product(op.queries, op.group()), kMaskedTileRows);
}

void run_masked_tiles(const Launch& launch) {
  const MaskedCall call(launch);
  const Masked& op = call.op;
  const Count tiles = tiles_per_head(op);
  const Count group = op.group();
  launch.executor.for_tasks(op.batch * op.kv_heads * tiles, [&](Count task, int thread) {
    const Count sequence = task / tiles / op.kv_heads;
    const Count kv_head = task / tiles % op.kv_heads;
    // Late queries usually see the most keys, so they go first and the short tasks fill the end.
    const Count first = (tiles - 1 - task % tiles) * kMaskedTileRows;
    const Count count = std::min(kMaskedTileRows, op.queries * group - first);
    std::array<MaskedRow, kMaskedTileRows> rows;
    for (Count index = 0; index < count; ++index) {
      const Count query = (first + index) / group;
      const Count head = kv_head * group + (first + index) % group;
      rows[index] = {call.q.at<float>(sequence, query, head),
                     call.mask.at<std::uint16_t>(sequence, query),
                     call.out.at<float>(sequence, query, head), static_cast<float>(op.slope(head)),
                     call.sink(head)};
    }
    launch.simd.attend_tile({call.cache(sequence, kv_head), op.tokens, rows.data(), count,
                             reinterpret_cast<float*>(launch.own_part(kTiles, thread))});
  });
}

std::optional<Refusal> refuse_masked(const Op& any, const Tuning& tuning) {
  constexpr Count kWidestVector = 16;
  const auto& op = std::get<Masked>(any);
  if (op.head_dim % kWidestVector != 0 || op.value_dim % kWidestVector != 0)
    return Refusal{fmt::format("head_dim={} and value_dim={} must be multiples of {}", op.head_dim,
                               op.value_dim, kWidestVector)};
  if (auto refusal = refuse_partitions(tuning)) return refusal;
  return refuse_types(any);
}

// With the visible keys and values read `passes` times in all, by one sequence or another.
Count traffic_of(const Op& any, Count passes) {
  const auto& op = std::get<Masked>(any);
  const std::vector<Operand> operands = op.operands();
  const Count cache_bytes = sum(operands[Masked::kKeys].bytes, operands[Masked::kValues].bytes);
  const Count pass_bytes = product(
      op.seen, op.kv_heads,
      sum(operands[Masked::kKeys].spec.row_bytes(), operands[Masked::kValues].spec.row_bytes()));
  return sum(cost_of(any).bytes - cache_bytes, std::max(cache_bytes, product(passes, pass_bytes)));
}

// The partitions decide the order of the sums, so they depend on the shape alone. Each begins with
// keys that nothing has prefetched, which is why they are few.
Count partitions_per_query(const Masked& op) {
  constexpr Count kKeysEach = 512;
  return ceil_div(std::clamp<Count>(op.tokens / kKeysEach, 4, 8), product(op.batch, op.queries));
}

// Heads are independent, so dividing them among more tasks changes no result. A task keeps as many
// as leave the threads within 10% of an even load: whole KV heads, or an equal part of one's group.
Count heads_per_task(const Masked& op, Count undivided_tasks, Count threads) {
  const auto waste = [&](Count heads) {
    const Count tasks = product(undivided_tasks, op.q_heads / heads);
    return static_cast<double>(round_up(tasks, threads)) / static_cast<double>(tasks);
  };
  Count best = op.q_heads;
  for (Count parts = 2; parts <= std::min(op.q_heads, 16 * threads) && waste(best) > 1.1; ++parts) {
    const Count heads = op.q_heads / parts;
    const bool fits =
        op.q_heads % parts == 0 && (heads % op.group() == 0 || op.group() % heads == 0);
    if (fits && waste(heads) < waste(best)) best = heads;
  }
  return best;
}

}  // namespace

PlanResult plan_per_query(const Op& any, const DeviceDescription& device, const Tuning& tuning) {
  const auto& op = std::get<Masked>(any);
  if (auto refusal = refuse_masked(any, tuning)) return *refusal;
  const Count query_rows = product(op.batch, op.queries);
  const Count partitions = tuned(tuning, "partitions", partitions_per_query(op));
  const Count heads = heads_per_task(op, product(query_rows, partitions), device.threads);
  Plan plan{.kernel = {}, .run = run_per_query};
  plan.settings = {{"partitions", partitions}, {"task_heads", heads}};
  plan.add_scratch("states", product(query_rows, partitions, op.q_heads / heads,
                                     QueryState::floats(op, heads), sizeof(float)));
  const Count state_bytes = plan.scratch_bytes();
  plan.add_scratch("seen", product(query_rows, sizeof(Range)));
  if (op.alibi > 0) plan.add_scratch("slopes", product(op.q_heads, sizeof(float)));
  const Count out_bytes = op.operands()[Masked::kOut].bytes;
  plan.stages = {
      {"attend", sum(traffic_of(any, product(query_rows, ceil_div(op.group(), heads))) - out_bytes,
                     state_bytes)},
      {"merge", sum(state_bytes, out_bytes)}};
  return plan;
}

PlanResult plan_masked_tiles(const Op& any, const DeviceDescription& device, const Tuning& tuning) {
  // With fewer, most lanes would be idle, and reading the cache once for each query costs less.
  constexpr Count kFewestQueries = 4;
  const auto& op = std::get<Masked>(any);
  if (auto refusal = refuse_masked(any, tuning)) return *refusal;
  if (op.queries < kFewestQueries)
    return Refusal{
        fmt::format("tiled takes at least {} queries, not {}", kFewestQueries, op.queries)};
  Plan plan{.kernel = {}, .run = run_masked_tiles};
  plan.add_scratch("tiles", product(device.threads, kMaskedTileRows + kMaskedTileKeys,
                                    sum(op.head_dim, op.value_dim), sizeof(float)));
  plan.stages = {{"attend", traffic_of(any, product(op.batch, tiles_per_head(op)))}};
  return plan;
}

}  // namespace rooftree::cpu
