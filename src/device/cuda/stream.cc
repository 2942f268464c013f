#include "device/cuda/stream.h"

#include <utility>

#include "device/programs.h"

namespace rooftree::cuda {
namespace {

constexpr std::size_t kMarksInPage = 4096;
constexpr int kFirstOverlappingArchitecture = 90;
constexpr int kFirstDriverThatCapturesOverlap = 12030;

// A kernel's first parameter: see code/dialect.h.
struct Slots {
  GpuSlots of;
  CUdeviceptr start_time;
};

Dispatch marking_dispatch() { return {&gpu::clock_program(), "mark_time", 1, 32}; }

}  // namespace

Stream::Stream(Count architecture, int driver_version)
    : architecture_(architecture),
      allows_overlap_(driver_version >= kFirstDriverThatCapturesOverlap) {
  cu_.check(cu_.cuStreamCreate(&handle_, CU_STREAM_DEFAULT), "cuStreamCreate");
}

Stream::~Stream() {
  for (const CUdeviceptr page : mark_pages_) cu_.cuMemFree(page);
  for (const auto& [program, module] : modules_) cu_.cuModuleUnload(module);
  cu_.cuStreamDestroy(handle_);
}

void Stream::launch(const Dispatch& dispatch, const GpuSlots& slots,
                    std::span<const std::byte> arguments) {
  const Function& function = function_of(dispatch);
  Slots first{slots, std::exchange(is_mark_waiting_, false) ? place_of_mark(marks_ - 1) : 0};
  std::array<void*, 2> parameters{&first, const_cast<std::byte*>(arguments.data())};
  CUlaunchAttribute overlap{};
  overlap.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
  overlap.value.programmaticStreamSerializationAllowed = 1;
  const CUlaunchConfig config{
      .gridDimX = static_cast<unsigned>(dispatch.groups),
      .gridDimY = 1,
      .gridDimZ = 1,
      .blockDimX = static_cast<unsigned>(dispatch.threads),
      .blockDimY = 1,
      .blockDimZ = 1,
      .sharedMemBytes = static_cast<unsigned>(dispatch.dynamic_bytes),
      .hStream = handle_,
      .attrs = &overlap,
      .numAttrs = allows_overlap_ && function.awaits_inputs && follows_own_kernel_ ? 1U : 0U};
  const CUresult status =
      cu_.cuLaunchKernelEx(&config, function.handle, parameters.data(), nullptr);
  if (status != CUDA_SUCCESS) cu_.check(status, "launching " + dispatch.kernel);
  follows_own_kernel_ = true;
}

void Stream::yield_to_other_work() {
  take_waiting_mark();
  follows_own_kernel_ = false;
}

void Stream::take_waiting_mark() {
  constexpr std::uint32_t kUnused = 0;
  if (is_mark_waiting_) launch(marking_dispatch(), {}, std::as_bytes(std::span(&kUnused, 1)));
}

void Stream::mark() {
  take_waiting_mark();
  ++marks_;
  is_mark_waiting_ = true;
}

CUdeviceptr Stream::place_of_mark(std::size_t index) {
  if (index / kMarksInPage == mark_pages_.size()) {
    CUdeviceptr page = 0;
    cu_.check(cu_.cuMemAlloc(&page, kMarksInPage * sizeof(std::uint64_t)), "cuMemAlloc");
    mark_pages_.push_back(page);
  }
  return mark_pages_[index / kMarksInPage] + index % kMarksInPage * sizeof(std::uint64_t);
}

std::vector<double> Stream::take_intervals() {
  yield_to_other_work();
  std::vector<std::uint64_t> nanoseconds(std::exchange(marks_, 0));
  for (std::size_t first = 0; first < nanoseconds.size(); first += kMarksInPage) {
    const std::size_t count = std::min(kMarksInPage, nanoseconds.size() - first);
    cu_.check(
        cu_.cuMemcpyDtoH(&nanoseconds[first], place_of_mark(first), count * sizeof(std::uint64_t)),
        "cuMemcpyDtoH");
  }
  std::vector<double> seconds;
  for (std::size_t i = 1; i < nanoseconds.size(); ++i)
    seconds.push_back(1e-9 * static_cast<double>(nanoseconds[i] - nanoseconds[i - 1]));
  return seconds;
}

// The relaxed mode lets the work allocate room for its marks. Its own kernels have been loaded.
Device::Replay Stream::record(const std::function<void()>& work) {
  function_of(marking_dispatch());
  yield_to_other_work();
  cu_.check(cu_.cuStreamBeginCapture(handle_, CU_STREAM_CAPTURE_MODE_RELAXED),
            "cuStreamBeginCapture");
  std::exception_ptr failure;
  try {
    work();
    yield_to_other_work();
  } catch (...) {
    failure = std::current_exception();
  }
  const std::size_t marks = std::exchange(marks_, 0);
  is_mark_waiting_ = false;
  CUgraph captured = nullptr;
  const CUresult status = cu_.cuStreamEndCapture(handle_, &captured);
  const std::unique_ptr<CUgraph_st, CUresult (*)(CUgraph)> graph(captured, cu_.cuGraphDestroy);
  if (failure) std::rethrow_exception(failure);
  cu_.check(status, "cuStreamEndCapture");

  CUgraphExec made = nullptr;
  cu_.check(cu_.cuGraphInstantiateWithFlags(&made, captured, 0), "cuGraphInstantiateWithFlags");
  const std::shared_ptr<CUgraphExec_st> executable(made, cu_.cuGraphExecDestroy);
  cu_.check(cu_.cuGraphUpload(made, handle_), "cuGraphUpload");
  return [this, executable, marks] {
    yield_to_other_work();
    cu_.check(cu_.cuGraphLaunch(executable.get(), handle_), "cuGraphLaunch");
    marks_ = marks;
  };
}

CUmodule Stream::module_of(const GpuProgram& program) {
  if (const auto found = modules_.find(&program); found != modules_.end()) return found->second;
  CUmodule module = nullptr;
  const CUresult status = cu_.cuModuleLoadData(&module, program.cuda_image.data());
  if (status == CUDA_ERROR_NO_BINARY_FOR_GPU) {
    throw UnavailableError(
        fmt::format("this build has no code for sm_{}; build with an nvcc that "
                    "has, or reach the card through OpenCL",
                    architecture_));
  }
  if (status == CUDA_ERROR_UNSUPPORTED_PTX_VERSION) {
    throw UnavailableError(
        fmt::format("sm_{} runs this build's PTX, which needs a driver for CUDA {}.{}; update "
                    "it, or build with an older nvcc",
                    architecture_, CUDA_VERSION / 1000, CUDA_VERSION % 1000 / 10));
  }
  cu_.check(status, "cuModuleLoadData");
  return modules_[&program] = module;
}

const Stream::Function& Stream::function_of(const Dispatch& dispatch) {
  Function& function = functions_[{dispatch.program, dispatch.kernel}];
  if (function.handle == nullptr) {
    cu_.check(cu_.cuModuleGetFunction(&function.handle, module_of(*dispatch.program),
                                      dispatch.kernel.c_str()),
              "cuModuleGetFunction");
    int written_for = 0;
    cu_.check(cu_.cuFuncGetAttribute(&written_for, CU_FUNC_ATTRIBUTE_PTX_VERSION, function.handle),
              "cuFuncGetAttribute");
    function.awaits_inputs = written_for >= kFirstOverlappingArchitecture;
  }
  // A kernel has 48 KiB of shared memory in all, unless it asks for more.
  if (dispatch.dynamic_bytes > function.dynamic_bytes) {
    cu_.check(
        cu_.cuFuncSetAttribute(function.handle, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                               static_cast<int>(dispatch.dynamic_bytes)),
        "cuFuncSetAttribute");
    function.dynamic_bytes = dispatch.dynamic_bytes;
  }
  return function;
}

}  // namespace rooftree::cuda
