#include "runtime/buffers.h"

#include <cstring>

#include "base/convert.h"
#include "kernels/cpu/kv_layout.h"
#include "kernels/cpu/panels.h"

namespace rooftree {
namespace {

Count laid_out_bytes(const Buffer& buffer) {
  const TensorSpec& spec = buffer.spec;
  Count bytes = spec.bytes();
  if (buffer.role == Role::kMatrix) bytes = cpu::PanelLayout(spec, buffer.slabs).bytes();
  if (is_cache(buffer.role)) {
    bytes = product(
        buffer.slabs,
        cpu::KvLayout(buffer.role, spec.type, spec.cols, spec.rows / buffer.slabs).slab_bytes);
  }
  return round_up(bytes, kCacheLineBytes);
}

}  // namespace

BufferBytes buffer_bytes(const std::vector<Buffer>& buffers) {
  BufferBytes bytes;
  for (const Buffer& buffer : buffers) {
    const bool is_activation = buffer.role == Role::kActivation || buffer.role == Role::kTokenIds;
    Count& kind = is_cache(buffer.role) ? bytes.kv_cache
                  : is_activation       ? bytes.activations
                                        : bytes.weights;
    kind = sum(kind, laid_out_bytes(buffer));
  }
  return bytes;
}

BufferSet::BufferSet(Device& device, std::vector<Buffer> buffers, Count replicas)
    : buffers_(std::move(buffers)), replicas_(replicas) {
  for (const Buffer& buffer : buffers_) {
    offsets_.push_back(replica_bytes_);
    replica_bytes_ = sum(replica_bytes_, laid_out_bytes(buffer));
  }
  memory_ = device.allocate(product(replica_bytes_, replicas_));
}

std::span<std::byte> BufferSet::memory() const {
  return {memory_.get(), static_cast<std::size_t>(replica_bytes_ * replicas_)};
}

View BufferSet::view(const Binding& binding) const {
  const Buffer& buffer = buffers_[binding.buffer];
  return {.data = memory_.get() + offsets_[binding.buffer] +
                  TensorSpec{buffer.spec.type, 1, binding.offset}.bytes(),
          .width = binding.width,
          .stride = binding.stride,
          .capacity = buffer.spec.rows / buffer.slabs,
          .element_bytes = info(buffer.spec.type).block_bytes};
}

void BufferSet::replicate() {
  for (Count replica = 1; replica < replicas_; ++replica) {
    std::memcpy(memory_.get() + replica * replica_bytes_, memory_.get(), replica_bytes_);
  }
}

std::vector<float> read_row(const Operand& operand, const View& view, Count row) {
  const TensorSpec& spec = operand.spec;
  std::vector<float> values(spec.cols);
  if (operand.role == Role::kMatrix) {
    cpu::PanelLayout(spec, operand.slabs).unpack_row(view.data, row, values);
  } else if (is_cache(operand.role)) {
    const cpu::KvLayout layout(operand.role, spec.type, spec.cols, view.capacity);
    const Count positions = spec.rows / operand.slabs;
    layout.read(view.data, row / positions, row % positions, values);
  } else if (spec.type == ElementType::kI32) {
    std::copy_n(reinterpret_cast<const std::int32_t*>(view.at(row, spec.cols)), spec.cols,
                values.begin());
  } else if (spec.type == ElementType::kI8) {
    std::copy_n(reinterpret_cast<const std::uint8_t*>(view.at(row, spec.cols)), spec.cols,
                values.begin());
  } else {
    decode(spec.type, view.at(row, spec.cols), values);
  }
  return values;
}

}  // namespace rooftree
