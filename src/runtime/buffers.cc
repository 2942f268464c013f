#include "runtime/buffers.h"

#include "runtime/stored_rows.h"

namespace rooftree {
namespace {

Count laid_out_bytes(const Buffer& buffer, bool for_gpu) {
  return round_up(has_own_layout(buffer.role)
                      ? StoredRows(buffer.role, buffer.spec, buffer.slabs, for_gpu).bytes()
                      : buffer.spec.bytes(),
                  kCacheLineBytes);
}

// The copies double, so a million tiny replicas take twenty.
void repeat(Device& device, std::byte* first, Count bytes, Count times) {
  for (Count done = 1; done < times; done *= 2)
    device.copy(first, first + done * bytes, std::min(done, times - done) * bytes);
}

}  // namespace

BufferBytes buffer_bytes(const std::vector<Buffer>& buffers, const DeviceDescription& device) {
  BufferBytes bytes;
  for (const Buffer& buffer : buffers) {
    const bool is_activation = buffer.role == Role::kActivation || buffer.role == Role::kTokenIds;
    Count& kind = is_cache(buffer.role) ? bytes.kv_cache
                  : is_activation       ? bytes.activations
                                        : bytes.weights;
    kind = sum(kind, laid_out_bytes(buffer, device.gpu.has_value()));
  }
  return bytes;
}

BufferSet::BufferSet(Device& device, std::vector<Buffer> buffers, Count replicas)
    : device_(device),
      is_on_gpu_(device.description().gpu.has_value()),
      buffers_(std::move(buffers)),
      replicas_(replicas),
      replica_bytes_(buffer_bytes(buffers_, device.description()).total()) {
  if (!is_on_gpu_) allocations_.push_back(device.allocate(product(replica_bytes_, replicas_)));
  Count offset = 0;
  for (const Buffer& buffer : buffers_) {
    const Count bytes = laid_out_bytes(buffer, is_on_gpu_);
    if (is_on_gpu_) allocations_.push_back(device.allocate(product(bytes, replicas_)));
    places_.emplace_back(allocations_.back().get() + offset, bytes);
    if (!is_on_gpu_) offset += bytes;
  }
}

std::span<std::byte> BufferSet::memory() const {
  return {allocations_.front().get(), static_cast<std::size_t>(replica_bytes_ * replicas_)};
}

std::span<std::byte> BufferSet::memory_of(int buffer, Count replica) const {
  return {places_[buffer].data() + replica * replica_stride(buffer), places_[buffer].size()};
}

View BufferSet::view(const Binding& binding) const {
  const Buffer& buffer = buffers_[binding.buffer];
  return {.data = memory_of(binding.buffer).data() +
                  TensorSpec{buffer.spec.type, 1, binding.offset}.bytes(),
          .width = binding.width,
          .stride = binding.stride,
          .capacity = buffer.spec.rows / buffer.slabs,
          .element_bytes = info(buffer.spec.type).block_bytes};
}

void BufferSet::replicate() {
  if (!is_on_gpu_) return repeat(device_, allocations_.front().get(), replica_bytes_, replicas_);
  for (const std::span<std::byte> place : places_)
    repeat(device_, place.data(), std::ssize(place), replicas_);
}

}  // namespace rooftree
