#pragma once

#include <cstddef>
#include <functional>
#include <string>

// A stand-in for NVIDIA's driver and cuBLAS, which runs the CUDA form of the kernels on this
// processor. It aborts on a call that the real one would refuse. These variables steer it:
//   CUDA_DOUBLE_FAIL=NAME:N    the Nth call of that function fails, and every later one of it
//   CUDA_DOUBLE_LOG=FILE       a line for each launch, product and graph replay, and what was held
//   at the end CUDA_DOUBLE_DRY=1          launches and products are checked, and not computed
//   CUDA_DOUBLE_FAULTY_MMA=1   the tensor cores leave out some products
//   CUDA_DOUBLE_LOST_NODE=N    graphs leave out that launch, as if a later one had overtaken it
//   CUDA_DOUBLE_ARCHITECTURE, CUDA_DOUBLE_VERSION, CUDA_DOUBLE_DEVICES
// By its clock every launch and product takes 2.5 ms.
namespace cuda_double {

int setting(const char* name, int fallback);
bool is_told_to_fail(const char* function);
void log_line(const std::string& line);
void require(bool condition, const char* rule);

// The host's address for `bytes` at a device's, which the host cannot follow.
std::byte* reach(const void* address, std::size_t bytes);

// Does `work` now, or adds it to the graph that `stream` is capturing.
void enqueue(const void* stream, std::function<void()> work);
bool is_capturing();

// Moves the clock on. False if nothing is to be computed.
bool begin_work();

}  // namespace cuda_double
