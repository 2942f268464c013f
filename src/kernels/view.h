#pragma once

#include <cstddef>
#include <vector>

#include "device/device.h"

namespace rooftree {

// An operand in a device's memory, laid out as its role and its device require.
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

// Marks the end of each stage of a plan on the device's clock.
struct StageClock {
  Device& device;
  std::vector<int> stages = {};  // one for each mark

  void end(int stage) {
    device.mark();
    stages.push_back(stage);
  }
};

}  // namespace rooftree
