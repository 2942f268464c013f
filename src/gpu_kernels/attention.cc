#include <bit>

#include "gpu_kernels/launch.h"
#include "gpu_kernels/planners.h"
#include "gpu_kernels/programs.h"

namespace rooftree::gpu {
namespace {

// Larger tiles would leave a multiprocessor too few thread blocks.
constexpr Count kUsualTileBytes = 32 * kKiB;
constexpr Count kScoreBlocksPerUnit = 4;

// How a slab's rows go to thread blocks: see AttentionArguments.
struct RowSplit {
  Count span;
  Count rows;   // of a thread block
  Count tasks;  // of a slab

  RowSplit(const Attention& op, Count span_rows, Count block_rows)
      : span(span_rows),
        rows(block_rows),
        tasks(product(product(op.queries, op.group()) / span, ceil_div(span, rows))) {}
};

Count key_bytes(const Attention& op) { return RowLayout(op.kv, op.head_dim).bytes; }
Count value_bytes(const Attention& op) { return RowLayout(op.kv, op.value_dim).bytes; }
Count slabs_of(const Attention& op) { return product(op.batch, op.kv_heads); }
Count rows_of(const Attention& op) { return product(op.batch, op.queries, op.q_heads); }

// The rows of the cache that thread blocks read. Each reads about what its average query sees.
Count rows_read(const Attention& op, const RowSplit& split) {
  return std::max(product(slabs_of(op), op.tokens - op.visible(0).begin),
                  product(slabs_of(op), split.tasks, op.pairs()) / op.queries);
}

// The thread blocks of `dispatch` that the device runs at once, if registers allow `by_registers`
// on a multiprocessor. CUDA keeps 1 KiB of shared memory for each, and allows one block all the
// rest.
Count resident_blocks(const Dispatch& dispatch, Count by_registers, const GpuLimits& limits) {
  const Count by_memory = (limits.block_shared_bytes + kKiB) /
                          round_up(dispatch.fixed_bytes + dispatch.dynamic_bytes + kKiB, 128);
  return limits.units *
         (limits.is_cuda() ? std::clamp<Count>(by_memory, 1, by_registers) : by_registers);
}

// Asks for so much shared memory that no multiprocessor takes more than `blocks`. From sm_90 on, a
// kernel starts while others still hold some multiprocessors, and its blocks would crowd onto the
// rest.
void limit_residency(Count blocks, const GpuLimits& limits, Dispatch& dispatch) {
  const Count too_much = round_up((limits.block_shared_bytes + kKiB) / (blocks + 1) + 1, 128);
  dispatch.dynamic_bytes = std::max(dispatch.dynamic_bytes, too_much - kKiB - dispatch.fixed_bytes);
}

// As many as fill the device in one wave. The partitions decide the order of the sums, so the
// length has no say, and neither have up to kMostGemvRows queries.
Count filling_partitions(const Attention& op, const RowSplit& split, Count resident) {
  constexpr Count kMost = 256;
  const Count tasks = op.queries > kMostGemvRows ? split.tasks : ceil_div(op.group(), split.rows);
  return std::clamp<Count>(resident / product(slabs_of(op), tasks), 1, kMost);
}

std::optional<Refusal> refuse(const Attention& op, const Tuning& tuning) {
  if (std::max(op.head_dim, op.value_dim) > kMostDims) {
    return Refusal{fmt::format("head_dim={} and value_dim={} must be at most {} on a GPU",
                               op.head_dim, op.value_dim, Count{kMostDims})};
  }
  const Count tile = tuned(tuning, "tile_tokens", 1);
  if (tile > kMostTileTokens || !std::has_single_bit(narrow(tile)))
    return Refusal{
        fmt::format("tile_tokens={} is not a power of two up to {}", tile, Count{kMostTileTokens})};
  return refuse_attention(op, tuning);
}

Dispatch dispatch_for(std::string kernel, Count groups, const RowSplit& split,
                      const GpuLimits& limits) {
  return dispatch_of(attention_program(), std::move(kernel), groups, kAttentionThreads,
                     ATTENTION_FLOATS(split.rows), limits);
}

// Gives `dispatch` the memory for a tile, and returns its tokens.
Count add_tile(Count token_bytes, const GpuLimits& limits, const Tuning& tuning,
               Dispatch& dispatch) {
  const Count room = std::min(kUsualTileBytes, limits.block_shared_bytes - dispatch.fixed_bytes);
  const Count fitting =
      std::bit_floor(narrow(std::clamp<Count>(room / token_bytes, 1, kMostTileTokens)));
  const Count tokens = tuned(tuning, "tile_tokens", fitting);
  dispatch.dynamic_bytes = tokens * token_bytes;
  return tokens;
}

// One of the kernels that attend with an online softmax, before its work is partitioned.
struct Attend {
  RowSplit split;
  Dispatch dispatch;
  Count tile_tokens;
  Count resident;  // on the whole device
};

enum class Phase { kDecode, kPrefill };

Attend portable_attend(const Attention& op, Phase phase, const GpuLimits& limits,
                       const Tuning& tuning) {
  const Count span = phase == Phase::kDecode ? op.group() : product(op.queries, op.group());
  const RowSplit split(op, span, span > kFewHeads ? kManyHeads : kFewHeads);
  Dispatch dispatch = dispatch_for(
      fmt::format("attend_{}_x{}", is_float(op.kv) ? name_of(op.kv) : "q8", split.rows), 1, split,
      limits);
  const Count tokens = add_tile(key_bytes(op) + value_bytes(op), limits, tuning, dispatch);
  return {split, dispatch, tokens,
          resident_blocks(dispatch, ATTENTION_RESIDENT(split.rows), limits)};
}

// Each of these kernels has one size of tile, so asking for another chooses the portable kernel.
std::optional<Attend> mma_attend(const Attention& op, Phase phase, const GpuLimits& limits,
                                 const Tuning& tuning) {
  const Count dims = std::bit_ceil(narrow(std::max({op.head_dim, op.value_dim, Count{64}})));
  if (!limits.has_mma() || dims > 256 ||
      (op.kv != ElementType::kF16 && op.kv != ElementType::kBf16))
    return std::nullopt;
  const Count rows = phase == Phase::kDecode ? kMmaRows : 4 * kMmaRows;
  const Count tokens = MMA_TILE_TOKENS(dims, rows);
  const Count parts = op.dtype == op.kv ? 1 : PARTS_OF_F32(storage_of(op.kv));
  Dispatch dispatch =
      dispatch_of(mma_program(), fmt::format("attend_mma_{}_d{}_x{}", name_of(op.kv), dims, rows),
                  1, kAttentionThreads, MMA_ATTENTION_FLOATS, limits);
  dispatch.dynamic_bytes = 2 * dims * (MMA_BUFFERS(dims, rows) * tokens + parts * rows);
  if (tuned(tuning, "tile_tokens", tokens) != tokens ||
      dispatch.fixed_bytes + dispatch.dynamic_bytes > limits.block_shared_bytes)
    return std::nullopt;
  if (phase == Phase::kDecode && limits.architecture >= 90)
    limit_residency(MMA_ATTENTION_RESIDENT(dims), limits, dispatch);
  return Attend{{op, product(op.queries, op.group()), rows},
                dispatch,
                tokens,
                resident_blocks(dispatch, MMA_ATTENTION_RESIDENT(dims), limits)};
}

Attend best_attend(const Attention& op, Phase phase, const GpuLimits& limits,
                   const Tuning& tuning) {
  return mma_attend(op, phase, limits, tuning).value_or(portable_attend(op, phase, limits, tuning));
}

// Whether a long context would go to a few thread blocks of the prefill kernel, as at the short end
// of a prompt.
bool leaves_units_idle(const Attention& op, const GpuLimits& limits, const Tuning& tuning) {
  constexpr Count kFewestTokens = 1024;
  const Count blocks =
      product(slabs_of(op), best_attend(op, Phase::kPrefill, limits, tuning).split.tasks);
  return live_tokens(op) >= kFewestTokens && 2 * blocks <= limits.units;
}

// Adds the dispatch, and its tile as the last setting.
void add_attend(const Attention& op, Attend attend, Count partitions, Plan& plan) {
  attend.dispatch.groups = product(slabs_of(op), partitions, attend.split.tasks);
  plan.dispatches = {std::move(attend.dispatch)};
  plan.settings.push_back({"tile_tokens", attend.tile_tokens});
}

AttentionArguments arguments_of(const Attention& op, Count span, Count partitions,
                                Count tile_tokens, Count value_tile) {
  return {.of = {},
          .value_packing = RowLayout(op.kv, op.value_dim).packing,
          .tokens = narrow(op.tokens),
          .queries = narrow(op.queries),
          .kv_heads = narrow(op.kv_heads),
          .group = narrow(op.group()),
          .causal = op.causal ? 1U : 0U,
          .window = narrow(std::min(op.window, op.tokens)),
          .span = narrow(span),
          .partitions = narrow(partitions),
          .tile_tokens = narrow(tile_tokens),
          .value_lanes = std::bit_ceil(narrow(ceil_div(value_tile, 4))),
          .value_tile = narrow(value_tile),
          .live_tokens = narrow(live_tokens(op)),
          .merges = 0,
          .scale = static_cast<float>(op.effective_scale()),
          .softcap = static_cast<float>(op.softcap),
          .unused = 0};
}

void run_stage(const Launch& launch, int stage, const AttentionArguments& arguments) {
  launch.dispatch_on(
      stage,
      {Attention::kQ, Attention::kKeys, Attention::kValues, Attention::kOut, Attention::kSinks},
      arguments);
  launch.end_stage(stage);
}

void enqueue_split_kv(const Launch& launch) {
  const auto& op = std::get<Attention>(launch.op);
  const bool joins_queries = launch.plan.dispatches[0].program == &mma_program();
  AttentionArguments arguments = arguments_of(op, op.group() * (joins_queries ? op.queries : 1),
                                              launch.setting(0), launch.setting(1), op.value_dim);
  arguments.merges = 1;
  run_stage(launch, 0, arguments);
  run_stage(launch, 1, arguments);
}

void enqueue_tiled(const Launch& launch) {
  const auto& op = std::get<Attention>(launch.op);
  run_stage(launch, 0,
            arguments_of(op, op.queries * op.group(), 1, launch.setting(0), op.value_dim));
}

void enqueue_staged(const Launch& launch) {
  const auto& op = std::get<Attention>(launch.op);
  const Count partitions = launch.setting(0);
  const Count tile_tokens = launch.plan.dispatches[0].dynamic_bytes / key_bytes(op);
  const Count tasks = slabs_of(op) * RowSplit(op, op.group(), kManyHeads).tasks;
  run_stage(launch, 0,
            arguments_of(op, op.group(), launch.plan.dispatches[0].groups / tasks, tile_tokens, 1));
  const AttentionArguments arguments =
      arguments_of(op, op.group(), partitions, tile_tokens, launch.setting(1));
  run_stage(launch, 1, arguments);
  run_stage(launch, 2, arguments);
  SumArguments sums{{},
                    narrow(op.value_dim),
                    narrow(partitions * op.value_dim),
                    narrow(partitions),
                    narrow(op.value_dim),
                    0,
                    0};
  GpuSlots slots = launch.bind({Attention::kOut}, sums.of);
  slots[kOperandSlots] = launch.region(1);
  launch.dispatch(3, slots, sums);
  launch.end_stage(3);
}

void replace_part(Stage& stage, const std::string& name, Count bytes) {
  stage.parts[name] = bytes;
  stage = Stage::of(stage.name, stage.parts);
}

}  // namespace

PlanResult plan_split_kv(const Op& any, const DeviceDescription& device, const Tuning& tuning) {
  const auto& op = std::get<Attention>(any);
  const GpuLimits& limits = *device.gpu;
  if (auto refusal = refuse(op, tuning)) return *refusal;
  if (op.queries > kMostGemvRows && !leaves_units_idle(op, limits, tuning))
    return Refusal{
        fmt::format("split_kv takes up to {} queries, or a few more over a long context, not {}",
                    kMostGemvRows, op.queries)};
  const Attend attend = best_attend(op, Phase::kDecode, limits, tuning);
  const RowSplit& split = attend.split;
  const Count partitions =
      tuned(tuning, "partitions", filling_partitions(op, split, attend.resident));
  Plan plan = split_kv_plan(op, partitions);
  plan.enqueue = enqueue_split_kv;
  add_attend(op, attend, partitions, plan);
  plan.dispatches.push_back(dispatch_of(attention_program(), "merge_partitions", rows_of(op),
                                        kAttentionThreads, MERGE_FLOATS, limits));
  plan.stages[0].traffic_bytes =
      sum(product(partitions, op.operands()[Attention::kQ].bytes),
          product(rows_read(op, split), key_bytes(op) + value_bytes(op)), plan.scratch_bytes());
  return plan;
}

PlanResult plan_tiled_attention(const Op& any, const DeviceDescription& device,
                                const Tuning& tuning) {
  const auto& op = std::get<Attention>(any);
  if (auto refusal = refuse(op, tuning)) return *refusal;
  const Attend attend = best_attend(op, Phase::kPrefill, *device.gpu, tuning);
  Plan plan{.kernel = {}, .enqueue = enqueue_tiled};
  add_attend(op, attend, 1, plan);
  const Count rows = rows_read(op, attend.split);
  const std::vector<Operand> operands = op.operands();
  plan.stages = {
      {"attend", std::max(cost_of(any).bytes,
                          sum(operands[Attention::kQ].bytes, operands[Attention::kOut].bytes,
                              product(rows, key_bytes(op) + value_bytes(op))))}};
  return plan;
}

PlanResult plan_staged(const Op& any, const DeviceDescription& device, const Tuning& tuning) {
  const auto& op = std::get<Attention>(any);
  const GpuLimits& limits = *device.gpu;
  if (auto refusal = refuse(op, tuning)) return *refusal;
  const Count asked = tuned(tuning, "value_tile", 32);
  if (asked % 4 != 0) return Refusal{fmt::format("value_tile={} is not a multiple of 4", asked)};
  const Count tile = std::min(asked, round_up(op.value_dim, kRun));
  const Count partitions = tuned(tuning, "partitions", 16);
  const Count score_partitions = filling_partitions(op, RowSplit(op, op.group(), kManyHeads),
                                                    kScoreBlocksPerUnit * limits.units);
  const RowSplit split(op, op.group(), kManyHeads);
  const Count tasks = product(slabs_of(op), split.tasks);
  Plan plan = staged_plan(op, partitions, tile);
  plan.enqueue = enqueue_staged;
  plan.dispatches = {
      dispatch_for("staged_scores", product(tasks, score_partitions), split, limits),
      dispatch_of(attention_program(), "staged_normalize", rows_of(op), kThreads, kThreads / 32,
                  limits),
      dispatch_for("staged_values", product(tasks, partitions, ceil_div(op.value_dim, tile)), split,
                   limits),
      dispatch_by_chunks("sum_partials", rows_of(op), op.value_dim)};
  add_tile(key_bytes(op), limits, tuning, plan.dispatches[0]);
  replace_part(plan.stages[0], "query_read",
               product(score_partitions, op.operands()[Attention::kQ].bytes));
  replace_part(plan.stages[0], "key_cache_read", product(rows_read(op, split), key_bytes(op)));
  replace_part(plan.stages[2], "value_cache_read", product(rows_read(op, split), value_bytes(op)));
  return plan;
}

}  // namespace rooftree::gpu
