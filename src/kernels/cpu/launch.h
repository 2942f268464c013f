#pragma once

#include <cstddef>
#include <span>
#include <utility>

#include "device/cpu/thread_pool.h"
#include "device/device.h"
#include "kernels/cpu/simd_kernels.h"
#include "kernels/plan.h"

namespace rooftree {

// An operand in memory, laid out as its role requires (panels.h, kv_layout.h, or plain rows).
struct View {
  std::byte* data = nullptr;
  Count width = 0;  // as in Binding
  Count stride = 0;
  Count capacity = 0;       // positions per slab of keys or values
  Count element_bytes = 4;  // of plain rows

  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data);
  }
  std::byte* at(Count index, Count cols) const {
    const Count element = index * cols;
    return data +
           element_bytes * (width == 0 ? element : element / width * stride + element % width);
  }
  float* row(Count index, Count cols) const { return reinterpret_cast<float*>(at(index, cols)); }
  // From one row to the next, for a view that breaks at every row or never.
  Count row_stride(Count cols) const { return width == 0 ? cols : stride; }
};

// Adds up the time of each of a plan's stages.
struct StageClock {
  std::vector<double> seconds;
  Stopwatch since_last = {};
};

// Everything that one run of a kernel gets.
struct Launch {
  const Op& op;
  const Plan& plan;
  std::span<const View> operands;
  std::byte* scratch;
  ThreadPool& pool;
  const SimdKernels& simd;
  StageClock* clock = nullptr;

  template <class T>
  T* region(int index) const {
    return reinterpret_cast<T*>(scratch + plan.regions[index].offset);
  }
  // A region that is divided evenly among the threads.
  std::byte* own_part(int index, int thread) const {
    return region<std::byte>(index) + plan.regions[index].bytes / pool.size() * thread;
  }
  void end_stage(int index) const {
    if (clock != nullptr) clock->seconds[index] += std::exchange(clock->since_last, {}).seconds();
  }
  Count setting(int index) const { return plan.settings[index].value; }

  // body(range) over `count` items of `values_each`; on one thread where a launch would cost more
  // than it saves.
  template <class Body>
  void for_items(Count count, Count values_each, const Body& body) const {
    constexpr Count kValuesWorthALaunch = 16384;
    if (count * values_each < kValuesWorthALaunch) return body(Range{0, count});
    pool.for_ranges(count, [&](Range range, int /*thread*/) { body(range); });
  }
};

}  // namespace rooftree
