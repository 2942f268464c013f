#pragma once

#include <array>
#include <string_view>

#include "base/gpu_dispatch.h"
#include "base/warning.h"
#include "device/device.h"

namespace rooftree {

// Every kernel takes this many addresses, of which some may be null, and one block of arguments.
inline constexpr int kGpuSlots = 8;
using GpuSlots = std::array<std::byte*, kGpuSlots>;

enum class BlasType { kF64, kF32, kTf32, kF16, kF16Sums, kBf16, kInt8, kFp8 };

// y[m, n] = alpha * x[m, k] * w[n, k]^T + (adds ? y : 0). Strides are in elements. Sums are f32 or
// wider, except in kF16Sums; the result of kInt8 is i32, and that of kFp8 is bf16.
struct BlasMatmul {
  BlasType type = BlasType::kF32;
  bool f32_result = false;  // of 16-bit operands
  Count m = 0, n = 0, k = 0;
  const std::byte* x = nullptr;
  const std::byte* w = nullptr;
  std::byte* y = nullptr;
  Count x_stride = 0, w_stride = 0, y_stride = 0;
  float alpha = 1;
  bool adds = false;
  std::span<std::byte> workspace = {};
};

// A device that runs kernels in order, apart from the host. Its failures are UnavailableErrors.
class GpuDevice : public Device {
 public:
  const DeviceDescription& description() const final { return description_; }
  const std::vector<Warning>& warnings() const final { return warnings_; }
  const GpuLimits& limits() const { return *description_.gpu; }

  // Loads the kernel on its first use, which may mean compiling it.
  virtual void launch(const Dispatch& dispatch, const GpuSlots& slots,
                      std::span<const std::byte> arguments) = 0;
  // Only where limits().has_blas.
  virtual void multiply(const BlasMatmul& product);

  // From now on nothing is planned for the tensor-core kernels.
  void give_up_mma(Warning why) {
    description_.gpu->avoids_mma = true;
    warnings_.push_back(std::move(why));
  }

  bool has_f64() const { return has_f64_; }
  bool has_f16() const { return has_f16_; }
  Count memory_bytes() const { return memory_bytes_; }
  Count largest_allocation() const { return largest_allocation_; }

 protected:
  DeviceDescription description_;
  std::vector<Warning> warnings_;
  bool has_f64_ = true;
  bool has_f16_ = true;
  Count memory_bytes_ = 0;
  Count largest_allocation_ = 0;
};

// These throw UnavailableError, with the reason, if there is no driver or no such device.
int count_cuda_devices();
std::unique_ptr<GpuDevice> open_cuda_device(int index);
int count_opencl_devices();
std::unique_ptr<GpuDevice> open_opencl_device(int index);

// Throws UnavailableError unless `index` is below `count`.
void require_device(std::string_view api, int index, int count);

// What goes with every plan for such a GPU, and every figure from one. Empty for the kind of card
// on which the kernels have been tested and tuned.
std::vector<Warning> untested_gpu_warnings(const GpuLimits& limits);

}  // namespace rooftree
