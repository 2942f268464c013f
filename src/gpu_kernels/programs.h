#pragma once

#include "device/gpu_device.h"

// The files of code/, as rooftree_gpu_program() joins and compiles them.
namespace rooftree::gpu {

const GpuProgram& rows_program();
const GpuProgram& matmul_program();
const GpuProgram& attention_program();
const GpuProgram& probes_program();
// For CUDA alone.
const GpuProgram& mma_program();
const GpuProgram& tensor_probes_program();

// In a thread block of the kernel with this name.
Count threads_of(std::string_view kernel);

}  // namespace rooftree::gpu
