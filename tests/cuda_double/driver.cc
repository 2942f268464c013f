#include <cuda.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <fstream>
#include <iostream>
#include <list>
#include <memory>
#include <vector>

#include "cuda_double/card.h"
#include "cuda_double/kernels.h"
#include "cuda_double/threads.h"

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
namespace cuda_double {
namespace {

constexpr CUdeviceptr kDeviceBit = CUdeviceptr{1} << 62;
constexpr std::size_t kMemoryBytes = std::size_t{2} << 30;
constexpr int kUsualGroupBytes = 48 << 10;
constexpr int kMostGroupBytes = 99 << 10;
constexpr std::size_t kGuardFloats = 64;

struct Function {
  std::string name;
  Kernel kernel;
  int dynamic_bytes;  // that it may have
};

using Graph = std::vector<std::function<void()>>;

struct Slots {
  std::array<unsigned char*, 8> of;
  void* start_time;
};

struct Card {
  bool is_initialized = false;
  bool has_context = false;
  int retained = 0;
  int objects = 0;  // modules, streams and graphs
  std::uint64_t nanoseconds = 0;
  std::unique_ptr<Graph> capture;
  std::size_t used = 0;
  std::map<CUdeviceptr, std::size_t> allocations;
  std::list<Function> functions;

  ~Card() { log_line("held " + std::to_string(allocations.size() + retained + objects)); }
} card;

void run_groups(const Function& function, unsigned groups, unsigned dynamic_bytes,
                const Slots& given, const void* arguments) {
  if (given.start_time != nullptr) std::memcpy(reach(given.start_time, 8), &card.nanoseconds, 8);
  if (function.name == "mark_time") return;
  std::array<unsigned char*, 8> slots = given.of;
  for (unsigned char*& slot : slots)
    slot = slot != nullptr ? reinterpret_cast<unsigned char*>(reach(slot, 0)) : nullptr;
  if (!begin_work()) return;
  require(function.kernel.run != nullptr, "PTX is launched only in a dry run");
  std::vector<float> fixed(function.kernel.fixed_floats + kGuardFloats);
  std::vector<float> dynamic(dynamic_bytes / sizeof(float) + kGuardFloats);
  for (group_index.x = 0; group_index.x < groups; ++group_index.x) {
    for (auto* memory : {&fixed, &dynamic}) std::fill(memory->begin(), memory->end(), NAN);
    run_group(function.kernel.threads, [&] {
      function.kernel.run(slots.data(), arguments, fixed.data(),
                          reinterpret_cast<unsigned char*>(dynamic.data()));
    });
    for (const auto* memory : {&fixed, &dynamic}) {
      require(std::all_of(memory->end() - kGuardFloats, memory->end(),
                          [](float value) { return std::isnan(value); }),
              "a group stays within its memory");
    }
  }
}

}  // namespace

int setting(const char* name, int fallback) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoi(text) : fallback;
}

bool is_told_to_fail(const char* function) {
  static int calls = 0;
  const char* order = std::getenv("CUDA_DOUBLE_FAIL");
  const std::string name = std::string(function).substr(0, std::string(function).find("_v2")) + ":";
  return order != nullptr && std::string(order).starts_with(name) &&
         ++calls >= std::stoi(order + name.size());
}

void log_line(const std::string& line) {
  if (const char* path = std::getenv("CUDA_DOUBLE_LOG"))
    std::ofstream(path, std::ios::app) << line << '\n';
}

void require(bool condition, const char* rule) {
  if (condition) return;
  std::cerr << "The CUDA double requires that " << rule << '\n';
  std::abort();
}

std::byte* reach(const void* address, std::size_t bytes) {
  const auto at = std::bit_cast<CUdeviceptr>(address);
  const auto after = card.allocations.upper_bound(at);
  require(after != card.allocations.begin() &&
              at + bytes <= std::prev(after)->first + std::prev(after)->second,
          "an access lies within an allocation");
  return std::bit_cast<std::byte*>(at ^ kDeviceBit);
}

void enqueue(const void* stream, std::function<void()> work) {
  require(stream == &card.capture, "work goes to the stream that was created");
  card.capture ? card.capture->push_back(std::move(work)) : work();
}

bool is_capturing() { return card.capture != nullptr; }

bool begin_work() {
  card.nanoseconds += 2'500'000;
  return setting("CUDA_DOUBLE_DRY", 0) == 0;
}

}  // namespace cuda_double

using namespace cuda_double;

#define ENTER(is_ready, failure)                  \
  require(is_ready, "calls come in their order"); \
  if (is_told_to_fail(__func__)) return failure
#define ENTER_DRIVER() ENTER(card.is_initialized, CUDA_ERROR_UNKNOWN)
#define ENTER_CONTEXT() ENTER(card.has_context, CUDA_ERROR_UNKNOWN)

static std::byte* at(CUdeviceptr address, std::size_t bytes) {
  require(!is_capturing(), "the default stream is left alone during a capture");
  return reach(std::bit_cast<void*>(address), bytes);
}

CUresult cuDriverGetVersion(int* version) {
  ENTER(true, CUDA_ERROR_STUB_LIBRARY);
  *version = setting("CUDA_DOUBLE_VERSION", CUDA_VERSION);
  return CUDA_SUCCESS;
}

CUresult cuInit(unsigned flags) {
  ENTER(flags == 0, CUDA_ERROR_NO_DEVICE);
  card.is_initialized = true;
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult /*status*/, const char** name) {
  *name = "CUDA_ERROR_PLANTED";
  return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult /*status*/, const char** meaning) {
  *meaning = "a planted fault";
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  ENTER_DRIVER();
  *count = setting("CUDA_DOUBLE_DEVICES", 1);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int index) {
  ENTER_DRIVER();
  *device = index;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
  ENTER_DRIVER();
  std::snprintf(name, size, "Test double %d", device);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice /*device*/) {
  ENTER_DRIVER();
  const int architecture = setting("CUDA_DOUBLE_ARCHITECTURE", 89);
  *value = std::map<CUdevice_attribute, int>{
      {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 1 << 20},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 3},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1024},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, kUsualGroupBytes},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, kMostGroupBytes},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, architecture / 10},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
       architecture %
           10}}.at(which);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice /*device*/) {
  ENTER_DRIVER();
  ++card.retained;
  *context = reinterpret_cast<CUcontext>(&card);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice /*device*/) {
  card.has_context = --card.retained > 0;
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  ENTER(context == reinterpret_cast<CUcontext>(&card), CUDA_ERROR_UNKNOWN);
  card.has_context = true;
  return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(std::size_t* free, std::size_t* total) {
  ENTER_CONTEXT();
  *total = kMemoryBytes;
  *free = kMemoryBytes - card.used;
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* address, std::size_t bytes) {
  ENTER(card.has_context && bytes > 0, CUDA_ERROR_OUT_OF_MEMORY);
  if (bytes > kMemoryBytes - card.used) return CUDA_ERROR_OUT_OF_MEMORY;
  void* memory = std::memset(std::aligned_alloc(256, (bytes + 255) / 256 * 256), 0xFF, bytes);
  *address = reinterpret_cast<CUdeviceptr>(memory) | kDeviceBit;
  card.allocations[*address] = bytes;
  card.used += bytes;
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
  require(card.has_context, "memory is freed before its context");
  std::free(at(address, 0));
  card.used -= card.allocations.at(address);
  card.allocations.erase(address);
  return CUDA_SUCCESS;
}

CUresult cuMemsetD8(CUdeviceptr to, unsigned char value, std::size_t bytes) {
  ENTER_CONTEXT();
  std::memset(at(to, bytes), value, bytes);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, std::size_t bytes) {
  ENTER_CONTEXT();
  std::copy_n(at(from, bytes), bytes, static_cast<std::byte*>(to));
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, std::size_t bytes) {
  ENTER_CONTEXT();
  std::copy_n(static_cast<const std::byte*>(from), bytes, at(to, bytes));
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, std::size_t bytes) {
  ENTER_CONTEXT();
  std::memcpy(at(to, bytes), at(from, bytes), bytes);
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  ENTER(card.has_context, CUDA_ERROR_NO_BINARY_FOR_GPU);
  require(reinterpret_cast<std::size_t>(image) % 8 == 0 &&
              *static_cast<const unsigned*>(image) == 0xBA55ED50,
          "an image is a fat binary");
  ++card.objects;
  *module = reinterpret_cast<CUmodule>(&card);
  return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule /*module*/) {
  --card.objects;
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule /*module*/, const char* name) {
  ENTER_CONTEXT();
  if (!kernels().contains(name)) return CUDA_ERROR_NOT_FOUND;
  const Kernel& kernel = kernels().at(name);
  const int left = kUsualGroupBytes - static_cast<int>(sizeof(float) * kernel.fixed_floats);
  *function =
      reinterpret_cast<CUfunction>(&card.functions.emplace_back(Function{name, kernel, left}));
  return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction handle, CUfunction_attribute which, int value) {
  ENTER_CONTEXT();
  auto& function = *reinterpret_cast<Function*>(handle);
  if (which != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES ||
      value + sizeof(float) * function.kernel.fixed_floats > kMostGroupBytes)
    return CUDA_ERROR_INVALID_VALUE;
  function.dynamic_bytes = value;
  return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute which, CUfunction /*handle*/) {
  ENTER(which == CU_FUNC_ATTRIBUTE_PTX_VERSION, CUDA_ERROR_UNKNOWN);
  *value = std::min(setting("CUDA_DOUBLE_ARCHITECTURE", 89), 90);
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction handle, void** parameters,
                          void** extra) {
  ENTER_CONTEXT();
  const auto& function = *reinterpret_cast<const Function*>(handle);
  const CUlaunchConfig c = *config;
  require(c.gridDimX > 0 && c.gridDimY * c.gridDimZ * c.blockDimY * c.blockDimZ == 1 &&
              extra == nullptr,
          "a grid is a line");
  require(c.blockDimX == function.kernel.threads, "a group has its kernel's threads");
  require(c.numAttrs == 0 || setting("CUDA_DOUBLE_ARCHITECTURE", 89) >= 90,
          "kernels overlap only from sm_90 on");
  if (static_cast<int>(c.sharedMemBytes) > function.dynamic_bytes) return CUDA_ERROR_INVALID_VALUE;
  std::vector<std::uint64_t> arguments((function.kernel.argument_bytes + 7) / 8);
  std::memcpy(arguments.data(), parameters[1], function.kernel.argument_bytes);
  enqueue(c.hStream, [&function, c, slots = *static_cast<const Slots*>(parameters[0]), arguments] {
    log_line("launch " + function.name + " " + std::to_string(c.gridDimX) + " " +
             std::to_string(c.blockDimX) + " " + std::to_string(c.sharedMemBytes) +
             (c.numAttrs > 0 ? " early" : ""));
    run_groups(function, c.gridDimX, c.sharedMemBytes, slots, arguments.data());
  });
  return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  ENTER(card.has_context && flags == CU_STREAM_DEFAULT, CUDA_ERROR_UNKNOWN);
  ++card.objects;
  *stream = reinterpret_cast<CUstream>(&card.capture);
  return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream /*stream*/) {
  require(!is_capturing(), "every capture is ended");
  --card.objects;
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream /*stream*/, CUstreamCaptureMode mode) {
  ENTER(!is_capturing() && mode == CU_STREAM_CAPTURE_MODE_RELAXED, CUDA_ERROR_UNKNOWN);
  card.capture = std::make_unique<Graph>();
  return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream /*stream*/, CUgraph* graph) {
  std::unique_ptr<Graph> captured = std::move(card.capture);
  ENTER(captured != nullptr, CUDA_ERROR_UNKNOWN);
  ++card.objects;
  *graph = reinterpret_cast<CUgraph>(captured.release());
  return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph,
                                     unsigned long long /*flags*/) {
  ENTER_CONTEXT();
  ++card.objects;
  *executable = reinterpret_cast<CUgraphExec>(new Graph(*reinterpret_cast<Graph*>(graph)));
  return CUDA_SUCCESS;
}

CUresult cuGraphUpload(CUgraphExec /*executable*/, CUstream /*stream*/) {
  ENTER_CONTEXT();
  return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  ENTER(!is_capturing(), CUDA_ERROR_UNKNOWN);
  const Graph& graph = *reinterpret_cast<Graph*>(executable);
  log_line("graph " + std::to_string(graph.size()));
  for (int node = 0; node < std::ssize(graph); ++node) {
    if (node != setting("CUDA_DOUBLE_LOST_NODE", -1)) enqueue(stream, graph[node]);
  }
  return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
  --card.objects;
  delete reinterpret_cast<Graph*>(graph);
  return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  return cuGraphDestroy(reinterpret_cast<CUgraph>(executable));
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
