#pragma once

#include "base/gpu_dispatch.h"

namespace rooftree::gpu {

const GpuProgram& clock_program();  // for CUDA alone

}  // namespace rooftree::gpu
