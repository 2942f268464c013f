#include <sys/mman.h>

#include <map>

#include "base/format.h"
#include "base/text.h"
#include "device/cpu/limits.h"
#include "device/gpu_device.h"
#include "device/opencl/api.h"
#include "io/environment.h"

namespace rooftree {
namespace opencl {
namespace {

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cl_int (*)(Handle)>;

// Calls one of the functions that return an object, and give their status through a last argument.
template <class Handle, class... Parameters, class... Values>
Owned<Handle> create(std::string_view call, Handle (*make)(Parameters...),
                     cl_int (*release)(Handle), Values... arguments) {
  cl_int status = CL_SUCCESS;
  Owned<Handle> made(make(arguments..., &status), release);
  check(status, call);
  return made;
}

class OpenClDevice final : public GpuDevice {
 public:
  explicit OpenClDevice(cl_device_id id)
      : id_(id),
        context_(create("clCreateContext", cl_.clCreateContext, cl_.clReleaseContext, nullptr, 1,
                        &id_, nullptr, nullptr)),
        queue_(create("clCreateCommandQueue", cl_.clCreateCommandQueue, cl_.clReleaseCommandQueue,
                      context_.get(), id_, CL_QUEUE_PROFILING_ENABLE)) {
    describe();
  }
  ~OpenClDevice() override { cl_.clFinish(queue_.get()); }

  // A buffer has no address in OpenCL 1.2. It gets a range of the host's that cannot be touched, so
  // that views into it are pointers, as on every other device.
  Allocation allocate(Count bytes) override {
    const std::size_t size = round_up(std::max<Count>(bytes, 1), sizeof(cl_uint));
    if (static_cast<Count>(size) > largest_allocation_) {
      reject("a buffer of {} is above the device's limit of {}", format_bytes(bytes),
             format_bytes(largest_allocation_));
    }
    Owned<cl_mem> buffer = create("clCreateBuffer", cl_.clCreateBuffer, cl_.clReleaseMemObject,
                                  context_.get(), CL_MEM_READ_WRITE, size, nullptr);
    const cl_uint zero = 0;
    const cl_int status = cl_.clEnqueueFillBuffer(queue_.get(), buffer.get(), &zero, sizeof zero, 0,
                                                  size, 0, nullptr, nullptr);
    if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE)
      reject("the device refuses {} of memory", format_bytes(bytes));
    check(status, "clEnqueueFillBuffer");
    void* range =
        mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (range == MAP_FAILED) reject("the system refuses {} of addresses", format_bytes(bytes));
    buffers_.emplace(static_cast<std::byte*>(range), std::move(buffer));
    count_allocation(bytes);
    return {static_cast<std::byte*>(range), [this, size, bytes](std::byte* start) {
              buffers_.erase(start);
              munmap(start, size);
              count_allocation(-bytes);
            }};
  }

  Count available_bytes() const override {
    const Count own = memory_bytes_ - active();
    return description_.kind == "cpu" ? std::min(own, available_memory().value_or(own)) : own;
  }

  void read(const std::byte* from, std::span<std::byte> to) override {
    if (to.empty()) return;
    const auto [buffer, offset] = place_of(from);
    check(cl_.clEnqueueReadBuffer(queue_.get(), buffer, CL_TRUE, offset, to.size(), to.data(), 0,
                                  nullptr, nullptr),
          "clEnqueueReadBuffer");
  }

  void write(std::span<const std::byte> from, std::byte* to) override {
    if (from.empty()) return;
    const auto [buffer, offset] = place_of(to);
    check(cl_.clEnqueueWriteBuffer(queue_.get(), buffer, CL_TRUE, offset, from.size(), from.data(),
                                   0, nullptr, nullptr),
          "clEnqueueWriteBuffer");
  }

  void copy(const std::byte* from, std::byte* to, Count bytes) override {
    if (bytes == 0) return;
    const Place source = place_of(from);
    const Place target = place_of(to);
    check(cl_.clEnqueueCopyBuffer(queue_.get(), source.buffer, target.buffer, source.offset,
                                  target.offset, bytes, 0, nullptr, nullptr),
          "clEnqueueCopyBuffer");
  }

  void mark() override {
    cl_event event = nullptr;
    check(cl_.clEnqueueMarkerWithWaitList(queue_.get(), 0, nullptr, &event),
          "clEnqueueMarkerWithWaitList");
    marks_.emplace_back(event, cl_.clReleaseEvent);
  }

  std::vector<double> take_intervals() override {
    const std::vector<Owned<cl_event>> marks = std::exchange(marks_, {});
    std::vector<double> seconds;
    cl_ulong last = 0;
    for (const Owned<cl_event>& mark : marks) {
      cl_event event = mark.get();
      cl_ulong nanoseconds = 0;
      check(cl_.clWaitForEvents(1, &event), "clWaitForEvents");
      check(cl_.clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof nanoseconds,
                                        &nanoseconds, nullptr),
            "clGetEventProfilingInfo");
      if (nanoseconds == 0) throw UnavailableError("the driver does not time its markers");
      nanoseconds = std::max(nanoseconds, last);
      if (last > 0) seconds.push_back(1e-9 * static_cast<double>(nanoseconds - last));
      last = nanoseconds;
    }
    return seconds;
  }

  void launch(const Dispatch& dispatch, const GpuSlots& slots,
              std::span<const std::byte> arguments) override {
    cl_kernel kernel = kernel_of(dispatch);
    cl_uint index = 0;
    const auto pass = [&](std::size_t bytes, const void* value) {
      check(cl_.clSetKernelArg(kernel, index++, bytes, value), "clSetKernelArg");
    };
    std::array<cl_ulong, kGpuSlots> offsets{};
    for (int slot = 0; slot < kGpuSlots; ++slot) {
      const Place place = slots[slot] != nullptr ? place_of(slots[slot]) : Place();
      offsets[slot] = place.offset;
      pass(sizeof(cl_mem), &place.buffer);
    }
    pass(sizeof offsets, offsets.data());
    pass(arguments.size(), arguments.data());
    constexpr Count kLeastDynamicBytes = 16;  // OpenCL refuses none
    pass(std::max(dispatch.dynamic_bytes, kLeastDynamicBytes), nullptr);
    const std::size_t local = dispatch.threads;
    const std::size_t global = dispatch.groups * local;
    const cl_int status = cl_.clEnqueueNDRangeKernel(queue_.get(), kernel, 1, nullptr, &global,
                                                     &local, 0, nullptr, nullptr);
    if (status != CL_SUCCESS) check(status, "launching " + dispatch.kernel);
  }

 private:
  struct Place {
    cl_mem buffer = nullptr;
    std::size_t offset = 0;
  };

  Place place_of(const std::byte* address) const {
    const auto& [start, buffer] = *std::prev(buffers_.upper_bound(address));
    return {buffer.get(), static_cast<std::size_t>(address - start)};
  }

  template <class T>
  Count number(cl_device_info what) const {
    return static_cast<Count>(device_value<T>(id_, what));
  }

  void describe() {
    const auto type = device_value<cl_device_type>(id_, CL_DEVICE_TYPE);
    const bool is_cpu = (type & CL_DEVICE_TYPE_CPU) != 0;
    const std::string extensions = device_text(id_, CL_DEVICE_EXTENSIONS);
    has_f64_ = extensions.find("cl_khr_fp64") != std::string::npos;
    has_f16_ = extensions.find("cl_khr_fp16") != std::string::npos;
    memory_bytes_ = number<cl_ulong>(CL_DEVICE_GLOBAL_MEM_SIZE);
    largest_allocation_ = number<cl_ulong>(CL_DEVICE_MAX_MEM_ALLOC_SIZE);
    description_.kind = is_cpu ? "cpu" : "gpu";
    description_.name =
        device_text(id_, CL_DEVICE_NAME) + (is_cpu ? " (a CPU, through OpenCL)" : "");
    description_.threads = 0;
    description_.gpu = {.api = "opencl",
                        .units = number<cl_uint>(CL_DEVICE_MAX_COMPUTE_UNITS),
                        .block_threads = number<std::size_t>(CL_DEVICE_MAX_WORK_GROUP_SIZE),
                        .block_shared_bytes = number<cl_ulong>(CL_DEVICE_LOCAL_MEM_SIZE)};
    const Count cache = number<cl_ulong>(CL_DEVICE_GLOBAL_MEM_CACHE_SIZE);
    if (is_cpu) {
      if (cache > 0) description_.caches = {{"LLC", cache, cache}};
      return;
    }
    // Drivers report a first-level cache here, or the sum of them. The largest last-level caches
    // are assumed, so that cold data is cold.
    constexpr Count kLargestCache = 256 * kMiB;
    const Count assumed = std::min(kLargestCache, memory_bytes_ / 64);
    description_.caches = {{"L2", assumed, assumed}};
    warnings_ = untested_gpu_warnings(limits());
    warnings_.push_back(
        {"caches_unknown",
         fmt::format("OpenCL does not give the size of a GPU's last cache; {} is assumed.",
                     format_bytes(assumed))});
  }

  cl_program program_of(const GpuProgram& source) {
    if (const auto found = programs_.find(&source); found != programs_.end())
      return found->second.get();
    const char* text = source.opencl_source.data();
    const std::size_t size = source.opencl_source.size();
    Owned<cl_program> program = create("clCreateProgramWithSource", cl_.clCreateProgramWithSource,
                                       cl_.clReleaseProgram, context_.get(), 1, &text, &size);
    std::string options = "-cl-std=CL1.2 -w " + environment("ROOFTREE_OPENCL_OPTIONS");
    if ((number<cl_device_fp_config>(CL_DEVICE_SINGLE_FP_CONFIG) &
         CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0)
      options += " -cl-fp32-correctly-rounded-divide-sqrt";
    const cl_int status =
        cl_.clBuildProgram(program.get(), 1, &id_, options.c_str(), nullptr, nullptr);
    if (status == CL_BUILD_PROGRAM_FAILURE) {
      throw UnavailableError(fmt::format("the driver cannot compile the {} kernels: {}",
                                         source.name, build_log(program.get())));
    }
    check(status, "clBuildProgram");
    return programs_.emplace(&source, std::move(program)).first->second.get();
  }

  std::string build_log(cl_program program) const {
    std::size_t bytes = 0;
    check(cl_.clGetProgramBuildInfo(program, id_, CL_PROGRAM_BUILD_LOG, 0, nullptr, &bytes),
          "clGetProgramBuildInfo");
    std::vector<char> log(bytes + 1);
    check(cl_.clGetProgramBuildInfo(program, id_, CL_PROGRAM_BUILD_LOG, bytes, log.data(), nullptr),
          "clGetProgramBuildInfo");
    return first_few(split(log.data(), "\n"));
  }

  cl_kernel kernel_of(const Dispatch& dispatch) {
    auto found = kernels_.find(dispatch.kernel);
    if (found == kernels_.end()) {
      found = kernels_
                  .emplace(dispatch.kernel,
                           create("clCreateKernel", cl_.clCreateKernel, cl_.clReleaseKernel,
                                  program_of(*dispatch.program), dispatch.kernel.c_str()))
                  .first;
    }
    return found->second.get();
  }

  const Api& cl_ = api();
  cl_device_id id_;
  Owned<cl_context> context_;
  Owned<cl_command_queue> queue_;
  std::map<const std::byte*, Owned<cl_mem>> buffers_;
  std::map<const GpuProgram*, Owned<cl_program>> programs_;
  std::map<std::string, Owned<cl_kernel>> kernels_;
  std::vector<Owned<cl_event>> marks_;
};

}  // namespace
}  // namespace opencl

int count_opencl_devices() { return static_cast<int>(opencl::all_devices().size()); }

std::unique_ptr<GpuDevice> open_opencl_device(int index) {
  const std::vector<cl_device_id> devices = opencl::all_devices();
  require_device("OpenCL", index, static_cast<int>(devices.size()));
  // An older driver has no entry for some of the calls, and the loader would jump to nothing.
  const std::string version = opencl::device_text(devices[index], CL_DEVICE_VERSION);
  if (version.starts_with("OpenCL 1.0") || version.starts_with("OpenCL 1.1"))
    throw UnavailableError(fmt::format("its driver offers {}, and 1.2 is needed", version));
  return std::make_unique<opencl::OpenClDevice>(devices[index]);
}

}  // namespace rooftree
