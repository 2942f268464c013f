#include "gpu_kernels/launch.h"

#include <fmt/ranges.h>

#include "base/convert.h"
#include "base/format.h"
#include "gpu_kernels/planners.h"
#include "gpu_kernels/programs.h"
#include "gpu_kernels/row_layout.h"

namespace rooftree::gpu {
namespace {

Layout layout_of(const Operand& operand, const View& view) {
  const TensorSpec& spec = operand.spec;
  Layout layout{static_cast<u64>(spec.cols), 1, storage_of(spec.type), narrow(spec.cols), 0};
  if (operand.role == Role::kMatrix || is_cache(operand.role)) {
    layout.stride = RowLayout(spec.type, spec.cols).bytes;
    layout.slots = narrow(cache_slots(view.capacity));
  } else if (view.width != 0 && view.width != view.stride) {
    layout.stride = view.stride;
    layout.per_line = narrow(view.width / spec.cols);
  }
  return layout;
}

}  // namespace

GpuSlots Launch::bind(std::initializer_list<int> chosen,
                      std::span<Layout, kOperandSlots> layouts) const {
  const std::vector<Operand> all = operands_of(op);
  GpuSlots slots{};
  std::fill(layouts.begin(), layouts.end(), Layout{0, 1, kAsF32, 0, 0});
  for (int slot = 0; slot < std::ssize(chosen); ++slot) {
    const int operand = chosen.begin()[slot];
    if (operand == kAbsent || operand >= std::ssize(all)) continue;
    slots[slot] = operands[operand].data;
    layouts[slot] = layout_of(all[operand], operands[operand]);
  }
  for (int index = 0; index < std::ssize(plan.regions); ++index)
    slots[kOperandSlots + index] = region(index);
  return slots;
}

Dispatch dispatch_of(const GpuProgram& program, std::string kernel, Count groups, Count threads,
                     Count fixed_floats, const GpuLimits& limits) {
  const Count exchange = limits.is_cuda() ? 0 : kMostReduced * threads;
  return {&program, std::move(kernel),
          groups,   threads,
          0,        product(fixed_floats + exchange, sizeof(float))};
}

Count threads_of(std::string_view kernel) {
  if (kernel.starts_with("gemv_")) return kGemvThreads;
  if (kernel.starts_with("matmul_mma_")) return kMmaThreads;
  const bool attends = kernel.starts_with("attend_") || kernel == "merge_partitions" ||
                       kernel == "staged_scores" || kernel == "staged_values";
  return attends ? kAttentionThreads : kThreads;
}

Dispatch dispatch_by_chunks(std::string kernel, Count rows, Count cols) {
  return {&rows_program(), std::move(kernel), product(rows, ceil_div(cols, kChunk)), kThreads};
}

std::optional<Refusal> refuse_beyond_limits(const Op& op, const Plan& plan,
                                            const DeviceDescription& device) {
  const GpuLimits& limits = *device.gpu;
  constexpr Count kMostItems = (Count{1} << 31) - 1;
  constexpr Count kMostCols = Count{1} << 28;  // a column's first bit is counted in 32 bits
  for (const Operand& operand : operands_of(op)) {
    if (!has_row_layout(operand.spec.type)) {
      const auto is_taken = [](ElementType type) {
        return is_convertible(type) && has_row_layout(type);
      };
      return Refusal{fmt::format("only the CPU's kernels take {} weights; a GPU's take {}",
                                 name_of(operand.spec.type),
                                 fmt::join(type_names(is_taken), ", "))};
    }
    if (is_cache(operand.role) && operand.spec.type == ElementType::kQ4_0)
      return Refusal{"only the CPU's kernels take a q4_0 cache; a GPU's take f32, f16, bf16, q8_0"};
    const Count rows =
        is_cache(operand.role) ? operand.spec.rows / operand.slabs : operand.spec.rows;
    if (rows > kMostItems || operand.spec.cols > kMostCols)
      return Refusal{
          fmt::format("{} has more rows or columns than the GPU kernels count", operand.name)};
  }
  for (const Dispatch& dispatch : plan.dispatches) {
    const Count bytes = dispatch.fixed_bytes + dispatch.dynamic_bytes;
    if (dispatch.groups > kMostItems)
      return Refusal{fmt::format("{} would need {} thread blocks", dispatch.kernel,
                                 with_commas(dispatch.groups))};
    if (dispatch.threads > limits.block_threads || bytes > limits.block_shared_bytes) {
      return Refusal{
          fmt::format("{} needs blocks of {} threads and {} bytes, and the device has {} and {}",
                      dispatch.kernel, dispatch.threads, bytes, limits.block_threads,
                      limits.block_shared_bytes)};
    }
  }
  return std::nullopt;
}

}  // namespace rooftree::gpu
