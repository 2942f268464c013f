// Writes new keys and values into the cache. A task is one head's tokens within one block of the
// cache, so each cache line of the transposed keys is filled at one go.

#include "kernels/cpu/kv_layout.h"
#include "kernels/cpu/launch.h"
#include "kernels/cpu/planners.h"

namespace rooftree::cpu {
namespace {

// Values of one token that pass through the stack at a time: a multiple of every block's.
constexpr Count kStoredChunk = 64;
// Fewer tokens are scattered one by one.
constexpr Count kFewestTransposed = 8;

void store_tokens(const Launch& launch, const KvLayout& layout, const View& from, std::byte* cache,
                  Count slab, Range tokens) {
  const auto& op = std::get<KvStore>(launch.op);
  const Count position = op.offset + tokens.begin;
  const Count first_row =
      (slab / op.kv_heads * op.tokens + tokens.begin) * op.kv_heads + slab % op.kv_heads;
  const bool transposes =
      layout.transposed && is_float(op.kv) && tokens.size() >= kFewestTransposed;
  std::byte* const stored = cache + layout.offset(slab, position);
  const Count token_bytes = layout.transposed ? layout.element_bytes : layout.position_bytes;
  std::array<float, kStoredChunk> wide;
  std::array<std::array<float, kKvBlock>, kStoredChunk> by_dim;
  for (Count first = 0; first < layout.dims; first += kStoredChunk) {
    const Count count = std::min(kStoredChunk, layout.dims - first);
    for (Count t = 0; t < tokens.size(); ++t) {
      const std::byte* given =
          from.at(first_row + t * op.kv_heads, layout.dims) + first * from.element_bytes;
      const float* values =
          op.dtype == ElementType::kF32 ? reinterpret_cast<const float*>(given) : wide.data();
      if (values == wide.data()) launch.simd.widen(op.dtype, given, count, wide.data());
      if (transposes) {
        for (Count dim = 0; dim < count; ++dim) by_dim[dim][t] = values[dim];
      } else if (is_float(op.kv)) {
        launch.simd.store_as(op.kv, values, count, stored + t * token_bytes + first * layout.step(),
                             layout.step());
      } else {
        layout.write({values, static_cast<std::size_t>(count)}, slab, position + t, first, cache);
      }
    }
    for (Count dim = 0; transposes && dim < count; ++dim)
      launch.simd.store_as(op.kv, by_dim[dim].data(), tokens.size(),
                           stored + (first + dim) * layout.step(), layout.element_bytes);
  }
}

void run_kv_store(const Launch& launch) {
  const auto& op = std::get<KvStore>(launch.op);
  const std::span<const View> operands = launch.operands;
  const KvLayout keys(Role::kKeys, op.kv, op.head_dim, operands[KvStore::kKeys].capacity);
  const KvLayout values(Role::kValues, op.kv, op.value_dim, operands[KvStore::kValues].capacity);
  const Count skipped = op.offset % kKvBlock;  // positions of the first block
  const Count slabs = op.batch * op.kv_heads;
  const Count values_each = std::min<Count>(op.tokens, kKvBlock) * (op.head_dim + op.value_dim);
  launch.executor.for_items(
      ceil_div(skipped + op.tokens, kKvBlock) * slabs, values_each, [&](Range tasks) {
        for (Count task = tasks.begin; task < tasks.end; ++task) {
          const Count first = task / slabs * kKvBlock - skipped;
          const Range tokens{std::max<Count>(0, first), std::min(op.tokens, first + kKvBlock)};
          store_tokens(launch, keys, operands[KvStore::kNewKeys], operands[KvStore::kKeys].data,
                       task % slabs, tokens);
          store_tokens(launch, values, operands[KvStore::kNewValues],
                       operands[KvStore::kValues].data, task % slabs, tokens);
        }
      });
}

}  // namespace

PlanResult plan_kv_store(const Op& any, const DeviceDescription& /*device*/,
                         const Tuning& /*tuning*/) {
  if (auto refusal = refuse_row_form(any, 0)) return *refusal;
  return Plan{.kernel = {}, .run = run_kv_store, .stages = {{"pass", cost_of(any).bytes}}};
}

}  // namespace rooftree::cpu
