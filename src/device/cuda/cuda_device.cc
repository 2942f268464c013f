#include <bit>
#include <optional>
#include <utility>

#include "base/format.h"
#include "base/ranges.h"
#include "device/cuda/blas.h"
#include "device/cuda/stream.h"

namespace rooftree {
namespace cuda {
namespace {

CUdeviceptr address_of(const std::byte* pointer) { return std::bit_cast<CUdeviceptr>(pointer); }

// A card's primary context, which cuBLAS shares. It becomes this thread's current one.
class Context {
 public:
  explicit Context(int index) {
    cu_.check(cu_.cuDeviceGet(&card_, index), "cuDeviceGet");
    cu_.check(cu_.cuDevicePrimaryCtxRetain(&context_, card_), "cuDevicePrimaryCtxRetain");
    const CUresult status = cu_.cuCtxSetCurrent(context_);
    if (status != CUDA_SUCCESS) cu_.cuDevicePrimaryCtxRelease(card_);
    cu_.check(status, "cuCtxSetCurrent");
  }
  ~Context() { cu_.cuDevicePrimaryCtxRelease(card_); }
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  CUdevice card() const { return card_; }

 private:
  const Driver& cu_ = driver();
  CUdevice card_ = 0;
  CUcontext context_ = nullptr;
};

// One such device is open at a time, on one thread. What is
// given back is not checked: after a fault every call fails, and the first has been reported.
class CudaDevice final : public GpuDevice {
 public:
  explicit CudaDevice(int index) : context_(index), stream_(architecture(), driver_version()) {
    try {
      blas_.emplace(driver_version() >= 13000 && architecture() >= 75, stream_.handle());
    } catch (const UnavailableError& error) {
      warnings_.push_back({"no_cublas", fmt::format("Without cuBLAS, large matmuls run on slower "
                                                    "kernels and tensor roofs may be low: {}.",
                                                    error.what())});
    }
    describe();
    append(warnings_, untested_gpu_warnings(limits()));
  }

  Allocation allocate(Count bytes) override {
    const std::size_t size = std::max<Count>(bytes, 1);
    CUdeviceptr address = 0;
    const CUresult status = cu_.cuMemAlloc(&address, size);
    if (status == CUDA_ERROR_OUT_OF_MEMORY)
      reject("the device refuses {} of memory", format_bytes(bytes));
    cu_.check(status, "cuMemAlloc");
    count_allocation(bytes);
    Allocation memory(std::bit_cast<std::byte*>(address), [this, bytes](std::byte* start) {
      cu_.cuMemFree(address_of(start));
      count_allocation(-bytes);
    });
    stream_.yield_to_other_work();
    cu_.check(cu_.cuMemsetD8(address, 0, size), "cuMemsetD8");
    return memory;
  }

  Count available_bytes() const override { return free_and_total().first; }

  void read(const std::byte* from, std::span<std::byte> to) override {
    stream_.yield_to_other_work();
    cu_.check(cu_.cuMemcpyDtoH(to.data(), address_of(from), to.size()), "cuMemcpyDtoH");
  }
  void write(std::span<const std::byte> from, std::byte* to) override {
    stream_.yield_to_other_work();
    cu_.check(cu_.cuMemcpyHtoD(address_of(to), from.data(), from.size()), "cuMemcpyHtoD");
  }
  void copy(const std::byte* from, std::byte* to, Count bytes) override {
    stream_.yield_to_other_work();
    cu_.check(cu_.cuMemcpyDtoD(address_of(to), address_of(from), bytes), "cuMemcpyDtoD");
  }

  void mark() override { stream_.mark(); }
  std::vector<double> take_intervals() override { return stream_.take_intervals(); }
  Replay record(std::function<void()> work) override { return stream_.record(work); }

  void launch(const Dispatch& dispatch, const GpuSlots& slots,
              std::span<const std::byte> arguments) override {
    stream_.launch(dispatch, slots, arguments);
  }

  void multiply(const BlasMatmul& product) override {
    stream_.yield_to_other_work();
    blas_ ? blas_->multiply(product) : GpuDevice::multiply(product);
  }

 private:
  Count attribute(CUdevice_attribute which) const {
    int value = 0;
    cu_.check(cu_.cuDeviceGetAttribute(&value, which, context_.card()), "cuDeviceGetAttribute");
    return value;
  }

  Count architecture() const {
    return 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
           attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  }

  std::pair<Count, Count> free_and_total() const {
    std::size_t free = 0;
    std::size_t total = 0;
    cu_.check(cu_.cuMemGetInfo(&free, &total), "cuMemGetInfo");
    return {free, total};
  }

  void describe() {
    std::array<char, 256> name{};
    cu_.check(cu_.cuDeviceGetName(name.data(), name.size() - 1, context_.card()),
              "cuDeviceGetName");
    const Count cache = attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
    description_ = {
        .kind = "gpu", .name = name.data(), .threads = 0, .caches = {{"L2", cache, cache}}};
    description_.gpu = {.api = "cuda",
                        .units = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
                        .block_threads = attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
                        .block_shared_bytes = std::max(
                            attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK),
                            attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)),
                        .architecture = architecture(),
                        .has_blas = blas_.has_value()};
    largest_allocation_ = memory_bytes_ = free_and_total().second;
  }

  int driver_version() const {
    int version = 0;
    cu_.check(cu_.cuDriverGetVersion(&version), "cuDriverGetVersion");
    return version;
  }

  const Driver& cu_ = driver();
  Context context_;
  Stream stream_;
  std::optional<Blas> blas_;
};

}  // namespace
}  // namespace cuda

int count_cuda_devices() {
  int count = 0;
  cuda::driver().check(cuda::driver().cuDeviceGetCount(&count), "cuDeviceGetCount");
  if (count == 0) throw UnavailableError("the NVIDIA driver has no device");
  return count;
}

std::unique_ptr<GpuDevice> open_cuda_device(int index) {
  require_device("CUDA", index, count_cuda_devices());
  return std::make_unique<cuda::CudaDevice>(index);
}

}  // namespace rooftree
