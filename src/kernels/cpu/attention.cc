// The two attention kernels that keep an online softmax, and never store a score.

#include <bit>

#include "kernels/cpu/attention_rows.h"
#include "kernels/cpu/softmax_merge.h"

namespace rooftree::cpu {
namespace {

enum RegionIndex { kMaximum, kDenominator, kNumerator };
enum SettingIndex { kPartitions = 0, kQueryTile = 0 };

// A sink is a first key, whose value is 0.
void start_row(const Launch& launch, Count row, bool takes_sink, float* numerator,
               AttentionRow& state) {
  const auto& op = std::get<Attention>(launch.op);
  state.numerator = numerator;
  std::fill_n(numerator, op.value_dim, 0.F);
  if (!op.sinks || !takes_sink) return;
  state.maximum = std::max(state.maximum, sink_of(launch, row));
  state.denominator = 1;
}

void store_row(const Launch& launch, Count row, const float* values) {
  const auto& op = std::get<Attention>(launch.op);
  const View& out = launch.operands[Attention::kOut];
  launch.simd.store_as(op.dtype, values, op.value_dim, out.at(row, op.value_dim),
                       out.element_bytes);
}

// Long stripes are read fastest, since the hardware prefetches past a stripe's end. But many
// partitions need short ones, so that a context of 4,096 has work for up to 32 of them.
Count stripe_blocks_for(Count partitions) { return partitions <= 8 ? 8 : partitions <= 16 ? 4 : 2; }

// Stripe j of the keys goes to partition j mod P.
void run_split_kv(const Launch& launch) {
  const auto& op = std::get<Attention>(launch.op);
  const Count partitions = launch.setting(kPartitions);
  const Count stripe_blocks = stripe_blocks_for(partitions);
  auto* maximums = launch.region<float>(kMaximum);  // each [row][partition]
  auto* denominators = launch.region<float>(kDenominator);
  auto* numerators = launch.region<float>(kNumerator);
  launch.executor.for_tasks(op.batch * op.kv_heads * partitions, [&](Count task, int thread) {
    const Count partition = task % partitions;
    attend_rows(
        launch, task / partitions, {0, op.queries}, thread,
        [&](Count row, Count /*index*/, AttentionRow& state) {
          start_row(launch, row, partition == 0,
                    numerators + (row * partitions + partition) * op.value_dim, state);
        },
        [&](AttendArgs& args) {
          const Count stripe = args.blocks.begin / stripe_blocks;
          const Count own_stripe =
              stripe + (partition + partitions - stripe % partitions) % partitions;
          args.blocks.begin = std::max(args.blocks.begin, own_stripe * stripe_blocks);
          args.stripe_blocks = stripe_blocks;
          args.skipped_blocks = (partitions - 1) * stripe_blocks;
        },
        [&](Count row, const AttentionRow& state) {
          maximums[row * partitions + partition] = state.maximum;
          denominators[row * partitions + partition] = state.denominator;
        });
  });
  launch.end_stage(0);
  launch.executor.for_items(
      op.batch * op.queries * op.q_heads, partitions * op.value_dim, [&](Range rows) {
        for (Count row = rows.begin; row < rows.end; ++row) {
          const Count first = row * partitions;
          const std::span merged(numerators + first * op.value_dim, op.value_dim);
          merge_partitions({maximums + first, static_cast<std::size_t>(partitions)},
                           denominators + first, merged.data(), merged);
          store_row(launch, row, merged.data());
        }
      });
  launch.end_stage(1);
}

// In f32, the output rows are their own accumulators.
void run_tiled(const Launch& launch) {
  const auto& op = std::get<Attention>(launch.op);
  const Count tile = launch.setting(kQueryTile);
  const Count tiles = ceil_div(op.queries, tile);
  const bool is_f32 = op.dtype == ElementType::kF32;
  launch.executor.for_tasks(op.batch * op.kv_heads * tiles, [&](Count task, int thread) {
    // Late queries see the most keys, so they go first and the short tasks fill the end.
    const Count first = (tiles - 1 - task % tiles) * tile;
    float* sums =
        is_f32 ? nullptr
               : own_rows(launch, thread) + std::min(kRowsAtOnce, tile * op.group()) * op.head_dim;
    attend_rows(
        launch, task / tiles, {first, std::min(op.queries, first + tile)}, thread,
        [&](Count row, Count index, AttentionRow& state) {
          start_row(launch, row, true,
                    is_f32 ? launch.operands[Attention::kOut].row(row, op.value_dim)
                           : sums + index * op.value_dim,
                    state);
        },
        [](AttendArgs& /*args*/) {},
        [&](Count row, const AttentionRow& state) {
          launch.simd.scale(1 / state.denominator, op.value_dim, state.numerator);
          if (!is_f32) store_row(launch, row, state.numerator);
        });
  });
}

// Enough tasks for every core of the machine to take two. The length and the thread count have no
// say, because the partitions decide the order of the sums.
Count default_partitions(const Attention& op, const DeviceDescription& device) {
  const auto wanted =
      static_cast<std::uint64_t>(ceil_div(2 * Count{device.machine_cores}, op.kv_heads));
  return std::clamp<Count>(static_cast<Count>(std::bit_ceil(wanted)), 2, 64);
}

}  // namespace

PlanResult plan_split_kv(const Op& any, const DeviceDescription& device, const Tuning& tuning) {
  const auto& op = std::get<Attention>(any);
  if (auto refusal = refuse_attention(op, tuning)) return *refusal;
  if (op.queries > kMostGemvRows) {
    return Refusal{
        fmt::format("split_kv takes up to {} queries, not {}", kMostGemvRows, op.queries)};
  }
  Plan plan = split_kv_plan(op, tuned(tuning, "partitions", default_partitions(op, device)));
  plan.run = run_split_kv;
  add_row_scratch(op, op.queries, op.head_dim, device.threads, plan);
  return plan;
}

PlanResult plan_tiled_attention(const Op& any, const DeviceDescription& device,
                                const Tuning& tuning) {
  const auto& op = std::get<Attention>(any);
  if (auto refusal = refuse_attention(op, tuning)) return *refusal;
  const Count tile = std::min(
      op.queries, tuned(tuning, "query_tile", std::max<Count>(1, kRowsAtOnce / op.group())));
  // A tile reads what its average query sees, and half a tile more along the causal edge.
  const Count tiles = ceil_div(op.queries, tile);
  const Count positions = sum(op.pairs() / tile, op.causal ? product(tiles, tile / 2) : 0);
  const Count position_bytes =
      TensorSpec{op.kv, product(op.batch, op.kv_heads), op.head_dim + op.value_dim}.bytes();
  const std::vector<Operand> operands = op.operands();
  Plan plan{.kernel = {}, .run = run_tiled};
  plan.settings = {{"query_tile", tile}};
  add_row_scratch(op, tile, op.head_dim + op.value_dim, device.threads, plan);
  plan.stages = {{"attend", std::max(cost_of(any).bytes, sum(operands[Attention::kQ].bytes,
                                                             operands[Attention::kOut].bytes,
                                                             product(positions, position_bytes)))}};
  return plan;
}

}  // namespace rooftree::cpu
