#pragma once

#include <cuda.h>

#include "device/gpu_device.h"

namespace rooftree::cuda {

// cuBLAS, in the current context and on one stream. Its failures are UnavailableErrors.
class Blas {
 public:
  // Only loads the library: the first matmul makes its handle, which takes device memory.
  // Version 13 needs a driver as new, and a card from sm_75 on.
  Blas(bool allows_13, CUstream stream);
  ~Blas();

  void multiply(const BlasMatmul& product);

 private:
  struct Loaded;
  std::unique_ptr<Loaded> loaded_;
};

}  // namespace rooftree::cuda
