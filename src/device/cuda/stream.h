#pragma once

#include <map>

#include "device/cuda/driver.h"
#include "device/gpu_device.h"

namespace rooftree::cuda {

// The launches of one context, in order: at once, or captured in graphs. Copies on the default
// stream keep their place among them.
//
// A time mark is taken by the kernel that follows it, from the card's own timer. Unlike an event,
// that puts nothing between two kernels.
class Stream {
 public:
  Stream(Count architecture, int driver_version);
  ~Stream();
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  CUstream handle() const { return handle_; }

  void launch(const Dispatch& dispatch, const GpuSlots& slots,
              std::span<const std::byte> arguments);
  // Comes before any work that is not one of our kernels.
  void yield_to_other_work();

  // As those of Device.
  void mark();
  std::vector<double> take_intervals();
  Device::Replay record(const std::function<void()>& work);

 private:
  struct Function {
    CUfunction handle = nullptr;
    Count dynamic_bytes = 0;     // that it has been allowed
    bool awaits_inputs = false;  // so it may start before the kernel ahead of it ends
  };

  CUmodule module_of(const GpuProgram& program);
  const Function& function_of(const Dispatch& dispatch);
  CUdeviceptr place_of_mark(std::size_t index);
  void take_waiting_mark();

  const Driver& cu_ = driver();
  Count architecture_;
  bool allows_overlap_;
  CUstream handle_ = nullptr;
  std::map<const GpuProgram*, CUmodule> modules_;
  std::map<std::pair<const GpuProgram*, std::string>, Function> functions_;
  bool follows_own_kernel_ = false;
  std::vector<CUdeviceptr> mark_pages_;  // a graph holds their addresses, so they never move
  std::size_t marks_ = 0;
  bool is_mark_waiting_ = false;
};

}  // namespace rooftree::cuda
