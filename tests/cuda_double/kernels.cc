// The kernels' CUDA form, over the fibers of threads.h.

#include "cuda_double/kernels.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "base/half.h"
#include "cuda_double/card.h"
#include "cuda_double/threads.h"

std::map<std::string, cuda_double::Kernel>& cuda_double::kernels() {
  static std::map<std::string, Kernel> all{{"probe_f16_x2", {256}},      {"probe_mma_f16", {256}},
                                           {"probe_mma_bf16", {256}},    {"probe_mma_tf32", {256}},
                                           {"probe_mma_int8", {256}},    {"probe_mma_fp8", {256}},
                                           {"probe_mma_f16_sums", {256}}};
  return all;
}

// NOLINTBEGIN: these are CUDA's own names, and the kernels are C.
namespace {

using cuda_double::await_inputs, cuda_double::close_batch, cuda_double::copy_later;
using std::exp, std::exp2, std::fabs, std::fma, std::fmax, std::log, std::max, std::min, std::round,
    std::size_t, std::sqrt, std::tanh;

struct alignas(16) uint4 {
  unsigned x, y, z, w;
};
struct alignas(8) uint2 {
  unsigned x, y;
};

float from_f16(unsigned short bits) { return rooftree::f16_to_float(bits); }
unsigned short to_f16(float value) { return rooftree::float_to_f16(value); }

float rsqrt(float value) { return 1 / sqrt(value); }
void let_next_kernel_start() {}
void await_older_batches() { cuda_double::await_batches(1); }
unsigned atomicAdd(unsigned* counter, unsigned more) {
  return std::exchange(*counter, *counter + more);
}
float __shfl_xor_sync(unsigned, float value, unsigned apart) {
  const cuda_double::Offer* offers = cuda_double::offer_to_warp(&value, sizeof value);
  return cuda_double::offered<float>(offers, cuda_double::thread_index.x % 32 ^ apart);
}

#define __device__
#define __forceinline__ inline
#define threadIdx cuda_double::thread_index
#define blockIdx cuda_double::group_index
#define __syncthreads cuda_double::wait_for_group
#define __uint_as_float std::bit_cast<float>
#define __float_as_uint std::bit_cast<unsigned>
#define BARE_KERNEL(name, Args, threads, resident, fixed_floats, call)                            \
  void run_##name(u8* const* s, const void* arguments, float* fixed, u8* dynamic) {               \
    const Group group = {                                                                         \
        {s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7]}, fixed, dynamic, nullptr};               \
    const Group* g = &group;                                                                      \
    const Args* a = static_cast<const Args*>(arguments);                                          \
    call;                                                                                         \
  }                                                                                               \
  const bool has_##name = cuda_double::kernels()                                                  \
                              .insert({#name, {threads, fixed_floats, sizeof(Args), run_##name}}) \
                              .second;

// clang-format off
#include "gpu_kernels/code/dialect.h"
#include "gpu_kernels/code/arguments.h"
#include "gpu_kernels/code/values.cl"
#include "gpu_kernels/code/weights.cl"
#include "gpu_kernels/code/statistics.cl"
#include "gpu_kernels/code/elementwise.cl"
#include "gpu_kernels/code/positions.cl"
#include "gpu_kernels/code/gemv.cl"
#include "gpu_kernels/code/gemv_quantized.cl"
#include "gpu_kernels/code/routes.cl"
#include "gpu_kernels/code/tiled.cl"
#include "gpu_kernels/code/attention_tiles.cl"
#include "gpu_kernels/code/attention.cl"
#include "gpu_kernels/code/staged.cl"
#include "cuda_double/tensor_cores.h"
#include "gpu_kernels/code/attention_mma.cu"
#include "gpu_kernels/code/matmul_mma.cu"
#include "gpu_kernels/code/probes.cl"
#include "gpu_kernels/code/clock.cu"
// clang-format on

}  // namespace
// NOLINTEND
