#pragma once

#include <set>

#include "kernels/cpu/isa.h"
#include "measure/verify.h"
#include "ops/spec.h"
#include "runtime/fill.h"
#include "runtime/host_operands.h"

namespace rooftree {

// One operator on seeded data, ready to run on any device.
class SingleCall {
 public:
  SingleCall(PlannedStep planned, Device& device, const SimdKernels& kernels)
      : buffers_(device, planned.workload.buffers), step_(std::move(planned), buffers_, kernels) {
    fill_buffers(buffers_);
    host_.emplace(step_, 0);
  }
  SingleCall(const std::string& spec, Device& device, const SimdKernels& kernels,
             const KernelChoice& choice = {})
      : SingleCall(plan_step(parse_op(spec), device.description(), choice), device, kernels) {}

  Step& step() { return step_; }
  const View& view(int operand) const { return host_->view(operand); }
  std::vector<float> row(int operand, Count row) const { return host_->row(operand, row); }

  // A plain operand's values. What is written there reaches the next run or check.
  std::span<float> values(int operand) {
    opened_.insert(operand);
    return {view(operand).as<float>(),
            static_cast<std::size_t>(host_->operands()[operand].spec.elements())};
  }

  void run() {
    for (const int operand : opened_) host_->send(operand);
    step_.run();
    host_->fetch_results();
  }

  CallCheck verify() {
    for (const int operand : opened_) host_->send(operand);
    return verify_call(step_, 0, Count{1} << 23);
  }

  // Runs, and returns the bit patterns of a plain operand.
  std::vector<std::uint32_t> bits_after_run(int operand) {
    run();
    const auto* bits = view(operand).as<std::uint32_t>();
    return {bits, bits + values(operand).size()};
  }

 private:
  BufferSet buffers_;
  Step step_;
  std::optional<HostOperands> host_;
  std::set<int> opened_;
};

}  // namespace rooftree
