#pragma once

#include <span>
#include <vector>

#include "device/device.h"
#include "kernels/view.h"
#include "ops/workload.h"
#include "runtime/stored_rows.h"

namespace rooftree {

// Bytes as the kernels lay the buffers out.
struct BufferBytes {
  Count weights = 0;
  Count kv_cache = 0;
  Count activations = 0;

  Count total() const { return sum(weights, kv_cache, activations); }
};
BufferBytes buffer_bytes(const std::vector<Buffer>& buffers, const DeviceDescription& device);

// A workload's buffers, `replicas` times over: a benchmark rotates through the replicas so that
// none stays in cache. On the CPU they are one allocation. A GPU may limit an allocation's size, so
// there each buffer has its own. Plain buffers, for a plug-in, each end in a guard band.
class BufferSet {
 public:
  BufferSet(Device& device, std::vector<Buffer> buffers, Count replicas = 1, bool is_plain = false);

  Device& device() const { return device_; }
  Arrangement arrangement() const { return arrangement_; }
  bool is_on_gpu() const { return arrangement_ == Arrangement::kGpu; }
  const std::vector<Buffer>& buffers() const { return buffers_; }
  Count replicas() const { return replicas_; }
  Count replica_bytes() const { return replica_bytes_; }
  // Of a CPU's set.
  std::span<std::byte> memory() const;

  std::span<std::byte> memory_of(int buffer, Count replica = 0) const;
  // In the first replica.
  View view(const Binding& binding) const;
  // From a buffer to the same one in the next replica.
  Count replica_stride(int buffer) const {
    return is_on_gpu() ? std::ssize(places_[buffer]) : replica_bytes_;
  }

  // Gives the buffers that borrow their memory. `owner` outlives this, and neither has replicas.
  void borrow_from(const BufferSet& owner);
  // Makes the other replicas copies of the first.
  void replicate();

 private:
  Device& device_;
  Arrangement arrangement_;
  std::vector<Buffer> buffers_;
  std::vector<std::span<std::byte>> places_;
  Count replicas_;
  Count replica_bytes_ = 0;
  std::vector<Allocation> allocations_;
};

}  // namespace rooftree
