#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "base/device_description.h"
#include "base/error.h"
#include "base/warning.h"

namespace rooftree {

// Device memory, zero-filled and aligned to 128 bytes or more. It must not outlive its device.
using Allocation = std::unique_ptr<std::byte, std::function<void(std::byte*)>>;

// Where kernels run. A device knows no operator.
class Device {
 public:
  virtual ~Device() = default;

  virtual const DeviceDescription& description() const = 0;
  // What a reader of any measurement on this device should know.
  virtual const std::vector<Warning>& warnings() const = 0;

  // Throws InputError when the memory is not to be had.
  virtual Allocation allocate(Count bytes) = 0;
  // What could be allocated now, without swapping or passing a container's limit.
  virtual Count available_bytes() const = 0;

  // Only the CPU's memory can be reached through a pointer. These follow all earlier work.
  virtual void read(const std::byte* from, std::span<std::byte> to) = 0;
  virtual void write(std::span<const std::byte> from, std::byte* to) = 0;
  virtual void copy(const std::byte* from, std::byte* to, Count bytes) = 0;

  // Notes, on the device's own clock, when the work that was launched so far ends.
  virtual void mark() = 0;
  // Waits for the last mark, and forgets them all. Returns the seconds from each to the next.
  virtual std::vector<double> take_intervals() = 0;

  // Something that repeats `work`, which only launches and marks, and has been run before. A device
  // may call `work` just once, now, and replay what it did without the host. No marks may be
  // waiting, either now or at a replay.
  using Replay = std::function<void()>;
  virtual Replay record(std::function<void()> work) { return work; }

  // Bytes that are allocated now, and the most that were since reset_peak().
  Count active() const { return active_; }
  Count peak() const { return peak_; }
  void reset_peak() { peak_ = active_; }

 protected:
  // Negative for memory that is given back.
  void count_allocation(Count bytes) {
    active_ += bytes;
    peak_ = std::max(peak_, active_);
  }

 private:
  Count active_ = 0;
  Count peak_ = 0;
};

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

}  // namespace rooftree
