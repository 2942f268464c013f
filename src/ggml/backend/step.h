#pragma once

#include <functional>
#include <optional>

#include "ggml/backend/tensors.h"
#include "kernels/cpu/launch.h"

namespace rooftree::ggml {

struct Workplace {
  Executor& executor;
  const SimdKernels& simd;
  std::byte* scratch;
};

// The work of one node, or of a few in a row, on our kernels. All is planned when it is made.
struct Step {
  // Allocates nothing. False if an index in the node's inputs is out of range.
  std::function<bool(const Workplace&)> run;
  Count scratch_bytes = 0;
  int nodes = 1;
  const Tensor* packed = nullptr;  // a source that it reads in panels
};

// An operator with its plan.
struct Kernel {
  // Empty if the operator is invalid or the kernel refuses it.
  static std::optional<Kernel> plan_for(const Op& op, const DeviceDescription& device,
                                        const std::string& kernel = {});

  void run(const Workplace& place, std::span<const View> operands) const {
    plan.run({op, plan, operands, place.scratch, place.executor, place.simd});
  }

  Op op;
  Plan plan;
};

// A node for which a step is wanted.
struct Site {
  const Tensor& node;
  const Tensor* next;  // the node that runs after it, if there is one
  const DeviceDescription& device;
};

// Each gives nothing for a form that our kernels lack, which ggml's then run.
using StepMaker = std::optional<Step>(const Site&);
StepMaker matmul_step, experts_step, attention_step, convolution_step, delta_rule_step;
StepMaker rms_norm_step, add_step, multiply_step, swiglu_step, geglu_step, rope_step, set_rows_step;
StepMaker silu_step, get_rows_step, copy_step;

}  // namespace rooftree::ggml
