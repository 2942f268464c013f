#pragma once

#include <cuda.h>

#include <string_view>

#include "io/shared_library.h"

namespace rooftree::cuda {

// CUDA's driver API. Nothing here changes a card's settings, or allocates managed memory.
struct Driver {
  // Throws UnavailableError if the driver is absent, too old for this build's code, or has no card.
  static SharedLibrary load();

  SharedLibrary library = load();
  ROOFTREE_IMPORT(cuInit);
  ROOFTREE_IMPORT(cuDriverGetVersion);
  ROOFTREE_IMPORT(cuGetErrorName);
  ROOFTREE_IMPORT(cuGetErrorString);
  ROOFTREE_IMPORT(cuDeviceGetCount);
  ROOFTREE_IMPORT(cuDeviceGet);
  ROOFTREE_IMPORT(cuDeviceGetName);
  ROOFTREE_IMPORT(cuDeviceGetAttribute);
  ROOFTREE_IMPORT(cuDevicePrimaryCtxRetain);
  ROOFTREE_IMPORT(cuDevicePrimaryCtxRelease);
  ROOFTREE_IMPORT(cuCtxSetCurrent);
  ROOFTREE_IMPORT(cuMemGetInfo);
  ROOFTREE_IMPORT(cuMemAlloc);
  ROOFTREE_IMPORT(cuMemFree);
  ROOFTREE_IMPORT(cuMemsetD8);
  ROOFTREE_IMPORT(cuMemcpyDtoH);
  ROOFTREE_IMPORT(cuMemcpyHtoD);
  ROOFTREE_IMPORT(cuMemcpyDtoD);
  ROOFTREE_IMPORT(cuModuleLoadData);
  ROOFTREE_IMPORT(cuModuleUnload);
  ROOFTREE_IMPORT(cuModuleGetFunction);
  ROOFTREE_IMPORT(cuFuncSetAttribute);
  ROOFTREE_IMPORT(cuFuncGetAttribute);
  ROOFTREE_IMPORT(cuLaunchKernelEx);
  ROOFTREE_IMPORT(cuStreamCreate);
  ROOFTREE_IMPORT(cuStreamDestroy);
  ROOFTREE_IMPORT(cuStreamBeginCapture);
  ROOFTREE_IMPORT(cuStreamEndCapture);
  ROOFTREE_IMPORT(cuGraphInstantiateWithFlags);
  ROOFTREE_IMPORT(cuGraphUpload);
  ROOFTREE_IMPORT(cuGraphLaunch);
  ROOFTREE_IMPORT(cuGraphDestroy);
  ROOFTREE_IMPORT(cuGraphExecDestroy);

  // Throws UnavailableError, which names the call and the status, unless it succeeded.
  void check(CUresult status, std::string_view call) const;
};

// Loaded and initialized on first use.
const Driver& driver();

}  // namespace rooftree::cuda
