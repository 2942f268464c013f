#pragma once

#include "measure/profiler.h"

namespace rooftree {

struct OwnKernelRun {
  OwnKernel kernel;
  DriftSamples drift;
};

// Rooftree's default kernel at the shape of another engine's timed row, with cold buffers unless
// `hot`. Nothing if there is no such kernel, if it is not verified, or if it would take too much
// memory or time.
std::optional<OwnKernelRun> time_own_kernel(const Row& row, bool hot, CpuDevice& device,
                                            const InstructionSet& set);

}  // namespace rooftree
