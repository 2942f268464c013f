#pragma once

#include "base/warning.h"
#include "device/cpu/cpu_device.h"
#include "device/gpu_device.h"
#include "kernels/cpu/isa.h"
#include "ops/workload.h"

namespace rooftree {

struct CheckedKernels {
  InstructionSet set;
  std::vector<Warning> warnings;
};

// The first of `candidates` whose kernels agree with their references on a small case of every
// operator and type, with a warning for each one passed over. Throws CheckError if none does.
CheckedKernels first_correct(const std::vector<InstructionSet>& candidates, CpuDevice& device);

// The best correct CPU kernels that `isa` allows (empty for any). For a GPU, these are the kernels
// that its host uses. The warnings include the device's.
CheckedKernels checked_kernels(Device& device, const std::string& isa);

// Comes before `workload` is planned. Rooftree's routine tests can only emulate the tensor cores,
// so each such kernel that the plan would use runs a small case here first. If one is wrong, the
// device gives them all up, with a warning.
void check_mma_kernels(const Workload& workload, Device& device);

// The same check as first_correct() for the kinds of call that `workloads` make. Throws CheckError.
void require_correct(const std::vector<Workload>& workloads, GpuDevice& device);

}  // namespace rooftree
