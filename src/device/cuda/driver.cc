#include "device/cuda/driver.h"

#include "base/error.h"

namespace rooftree::cuda {

SharedLibrary Driver::load() {
  SharedLibrary library = [] {
    try {
      return SharedLibrary({"libcuda.so.1"});
    } catch (const UnavailableError& error) {
      throw UnavailableError(fmt::format("no NVIDIA driver is installed ({})", error.what()));
    }
  }();
  int version = 0;
  if (library.function<decltype(::cuDriverGetVersion)>("cuDriverGetVersion")(&version) !=
      CUDA_SUCCESS)
    throw UnavailableError("libcuda.so.1 is a stub, or does not match the kernel's driver");
  if (version / 1000 < CUDA_VERSION / 1000) {
    throw UnavailableError(
        fmt::format("the NVIDIA driver is for CUDA {}.{}, and this build needs {}.0; update it, or "
                    "build with an "
                    "older nvcc",
                    version / 1000, version % 1000 / 10, CUDA_VERSION / 1000));
  }
  return library;
}

void Driver::check(CUresult status, std::string_view call) const {
  if (status == CUDA_SUCCESS) return;
  const char* name = nullptr;
  const char* meaning = nullptr;
  if (cuGetErrorName(status, &name) != CUDA_SUCCESS ||
      cuGetErrorString(status, &meaning) != CUDA_SUCCESS)
    throw UnavailableError(fmt::format("{} failed with status {}", call, static_cast<int>(status)));
  throw UnavailableError(fmt::format("{} failed: {} ({})", call, meaning, name));
}

const Driver& driver() {
  static const Driver kDriver = [] {
    Driver loaded;
    loaded.check(loaded.cuInit(0), "cuInit");
    return loaded;
  }();
  return kDriver;
}

}  // namespace rooftree::cuda
