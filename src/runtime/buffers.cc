#include "runtime/buffers.h"

namespace rooftree {
namespace {

constexpr Count kPlainGuardBytes = 1024;

Arrangement arrangement_for(const DeviceDescription& device) {
  return device.gpu ? Arrangement::kGpu : Arrangement::kCpu;
}

Count laid_out_bytes(const Buffer& buffer, Arrangement arrangement) {
  if (buffer.borrows) return 0;
  const Count bytes = has_own_layout(buffer.role)
                          ? StoredRows(buffer.role, buffer.spec, buffer.slabs, arrangement).bytes()
                          : buffer.spec.bytes();
  return round_up(sum(bytes, arrangement == Arrangement::kPlain ? kPlainGuardBytes : 0),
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
    const bool is_activation = buffer.role == Role::kActivation || buffer.role == Role::kTokenIds ||
                               buffer.role == Role::kMask;
    Count& kind = is_cache(buffer.role) || buffer.role == Role::kCacheRows ? bytes.kv_cache
                  : is_activation                                          ? bytes.activations
                                                                           : bytes.weights;
    kind = sum(kind, laid_out_bytes(buffer, arrangement_for(device)));
  }
  return bytes;
}

BufferSet::BufferSet(Device& device, std::vector<Buffer> buffers, Count replicas, bool is_plain)
    : device_(device),
      arrangement_(is_plain ? Arrangement::kPlain : arrangement_for(device.description())),
      buffers_(std::move(buffers)),
      replicas_(replicas) {
  for (const Buffer& buffer : buffers_)
    replica_bytes_ = sum(replica_bytes_, laid_out_bytes(buffer, arrangement_));
  if (!is_on_gpu()) allocations_.push_back(device.allocate(product(replica_bytes_, replicas_)));
  Count offset = 0;
  for (const Buffer& buffer : buffers_) {
    const Count bytes = laid_out_bytes(buffer, arrangement_);
    if (buffer.borrows) {
      places_.emplace_back();
      continue;
    }
    if (is_on_gpu()) allocations_.push_back(device.allocate(product(bytes, replicas_)));
    places_.emplace_back(allocations_.back().get() + offset, bytes);
    if (!is_on_gpu()) offset += bytes;
  }
}

void BufferSet::borrow_from(const BufferSet& owner) {
  for (std::size_t i = 0; i < buffers_.size(); ++i) {
    if (buffers_[i].borrows) places_[i] = owner.places_.at(*buffers_[i].borrows);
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
  if (!is_on_gpu()) return repeat(device_, allocations_.front().get(), replica_bytes_, replicas_);
  for (const std::span<std::byte> place : places_)
    repeat(device_, place.data(), std::ssize(place), replicas_);
}

}  // namespace rooftree
