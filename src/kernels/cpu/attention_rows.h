#pragma once

#include <algorithm>
#include <array>
#include <limits>

#include "kernels/cpu/kv_layout.h"
#include "kernels/cpu/launch.h"
#include "kernels/cpu/planners.h"

// What the attention kernels share.
namespace rooftree::cpu {

// Query heads that go through a block of keys together.
inline constexpr Count kRowsAtOnce = 96;

// With 16-bit activations, the last region holds `width` floats for each row that a thread has
// open.
inline void add_row_scratch(const Attention& op, Count queries, Count width, int threads,
                            Plan& plan) {
  if (op.dtype == ElementType::kF32) return;
  plan.add_scratch("rows", product(threads, std::min(kRowsAtOnce, product(queries, op.group())),
                                   width, sizeof(float)));
}

inline float* own_rows(const Launch& launch, int thread) {
  return reinterpret_cast<float*>(
      launch.own_part(static_cast<int>(launch.plan.regions.size()) - 1, thread));
}

// The score that takes weight and gives no value; minus infinity if there is none.
inline float sink_of(const Launch& launch, Count row) {
  const auto& op = std::get<Attention>(launch.op);
  float sink = -std::numeric_limits<float>::infinity();
  if (op.sinks)
    launch.simd.widen(op.dtype, launch.operands[Attention::kSinks].at(row % op.q_heads, 1), 1,
                      &sink);
  return sink;
}

// Takes all of one KV head's query heads, for `queries`, through its keys, up to 96 at a time.
// start(row of q, index among those open, state) completes a row's state, adjust(args) narrows the
// blocks and the pass, and finish(row of q, state) takes the result.
template <class Start, class Adjust, class Finish>
void attend_rows(const Launch& launch, Count slab, Range queries, int thread, const Start& start,
                 const Adjust& adjust, const Finish& finish) {
  const auto& op = std::get<Attention>(launch.op);
  const View& keys = launch.operands[Attention::kKeys];
  const View& values = launch.operands[Attention::kValues];
  const KvLayout key_layout(Role::kKeys, op.kv, op.head_dim, keys.capacity);
  const KvLayout value_layout(Role::kValues, op.kv, op.value_dim, values.capacity);
  const Count group = op.group();
  const Count first_row = slab / op.kv_heads * op.queries * op.q_heads + slab % op.kv_heads * group;
  const auto row_of = [&](Count item) {
    return first_row + item / group * op.q_heads + item % group;
  };
  const auto query_of = [&](Count row, Count index) {
    const std::byte* stored = launch.operands[Attention::kQ].at(row, op.head_dim);
    if (op.dtype == ElementType::kF32) return reinterpret_cast<const float*>(stored);
    float* wide = own_rows(launch, thread) + index * op.head_dim;
    launch.simd.widen(op.dtype, stored, op.head_dim, wide);
    return static_cast<const float*>(wide);
  };

  std::array<AttentionRow, kRowsAtOnce> rows;
  for (Count first = queries.begin * group; first < queries.end * group; first += kRowsAtOnce) {
    const Count count = std::min(kRowsAtOnce, queries.end * group - first);
    for (Count i = 0; i < count; ++i) {
      rows[i] = {.q = query_of(row_of(first + i), i),
                 .numerator = nullptr,
                 .maximum = std::numeric_limits<float>::lowest(),
                 .denominator = 0,
                 .visible = op.visible((first + i) / group),
                 .scores = nullptr};
      start(row_of(first + i), i, rows[i]);
    }
    AttendArgs args{.pass = AttendPass::kFused,
                    .type = op.kv,
                    .keys = keys.data + key_layout.offset(slab, 0),
                    .values = values.data + value_layout.offset(slab, 0),
                    .key_bytes = key_layout.position_bytes,
                    .value_bytes = value_layout.position_bytes,
                    .head_dim = op.head_dim,
                    .value_dim = op.value_dim,
                    .dims = {0, op.value_dim},
                    .scale = static_cast<float>(op.effective_scale()),
                    .softcap = static_cast<float>(op.softcap),
                    .blocks = {rows[0].visible.begin / kKvBlock,
                               ceil_div(rows[count - 1].visible.end, kKvBlock)},
                    .stored_blocks = key_layout.slots / kKvBlock,
                    .stripe_blocks = 1,
                    .skipped_blocks = 0,
                    .rows = rows.data(),
                    .row_count = count};
    adjust(args);
    launch.simd.attend(args);
    for (Count i = 0; i < count; ++i) finish(row_of(first + i), rows[i]);
  }
}

}  // namespace rooftree::cpu
