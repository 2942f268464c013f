#pragma once

#include "device/gpu_device.h"
#include "gpu_kernels/row_layout.h"
#include "kernels/plan.h"
#include "kernels/view.h"

namespace rooftree::gpu {

inline constexpr int kOperandSlots = 5;
inline constexpr int kAbsent = -1;

// Everything that one run of a plan gets. Nothing here waits for the device.
struct Launch {
  const Op& op;
  const Plan& plan;
  std::span<const View> operands;
  std::byte* scratch;
  GpuDevice& device;
  StageClock* clock = nullptr;

  // Gives the slots those operands, in order, and the scratch regions; and `layouts` theirs. An
  // operand that is kAbsent, or that this operator lacks, has no columns.
  GpuSlots bind(std::initializer_list<int> chosen, std::span<Layout, kOperandSlots> layouts) const;

  template <class KernelArguments>
  void dispatch(int index, const GpuSlots& slots, const KernelArguments& arguments) const {
    device.launch(plan.dispatches[index], slots, std::as_bytes(std::span(&arguments, 1)));
  }
  template <class KernelArguments>
  void dispatch_on(int index, std::initializer_list<int> chosen, KernelArguments arguments) const {
    const GpuSlots slots = bind(chosen, arguments.of);
    dispatch(index, slots, arguments);
  }

  // For a stage that is the dispatch of the same index.
  template <class KernelArguments>
  void run_stage(int index, const GpuSlots& slots, const KernelArguments& arguments) const {
    dispatch(index, slots, arguments);
    end_stage(index);
  }

  std::byte* region(int index) const { return scratch + plan.regions[index].offset; }
  std::byte* last_region() const { return scratch + plan.regions.back().offset; }
  Count setting(int index) const { return plan.settings[index].value; }
  void end_stage(int index) const {
    if (clock != nullptr) clock->end(index);
  }
};

// A kernel whose KERNEL line has these threads and fixed floats.
Dispatch dispatch_of(const GpuProgram& program, std::string kernel, Count groups, Count threads,
                     Count fixed_floats, const GpuLimits& limits);

// A kernel of elementwise.cl.
Dispatch dispatch_by_chunks(std::string kernel, Count rows, Count cols);

}  // namespace rooftree::gpu
