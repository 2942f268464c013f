#include "device/gpu_device.h"

#include "base/format.h"

namespace rooftree {

void GpuDevice::multiply(const BlasMatmul& /*product*/) {
  throw UnavailableError(description_.name + " has no BLAS library");
}

void require_device(std::string_view api, int index, int count) {
  if (index >= count)
    throw UnavailableError(fmt::format("{} has {} here", api, counted(count, "device")));
}

std::vector<Warning> untested_gpu_warnings(const GpuLimits& limits) {
  constexpr Count kTestedArchitecture = 90;
  if (!limits.is_cuda()) {
    return {{"gpu_untested",
             "Rooftree's OpenCL kernels have been tested on only one GPU, an NVIDIA H100, and they "
             "are not tuned."}};
  }
  if (limits.architecture == kTestedArchitecture) return {};
  return {
      {"gpu_untested",
       fmt::format("Rooftree's CUDA kernels have been tested and tuned only on an H100 (sm_{}). "
                   "They have not yet run on sm_{}.",
                   kTestedArchitecture, limits.architecture)}};
}

#ifndef ROOFTREE_CUDA
int count_cuda_devices() { throw UnavailableError("this build was made without nvcc"); }
std::unique_ptr<GpuDevice> open_cuda_device(int /*index*/) {
  count_cuda_devices();
  return nullptr;
}
#endif

#ifndef ROOFTREE_OPENCL
int count_opencl_devices() {
  throw UnavailableError("this build was made without OpenCL's headers");
}
std::unique_ptr<GpuDevice> open_opencl_device(int /*index*/) {
  count_opencl_devices();
  return nullptr;
}
#endif

}  // namespace rooftree
