#pragma once

#include <bit>
#include <optional>

#include "base/element_type.h"
#include "ggml/abi/ggml.h"

namespace rooftree::ggml {

inline constexpr Count kFloat = sizeof(float);  // bytes

// Our name for a tensor's type, if ggml's number still means that type.
std::optional<ElementType> element_type_of(const Tensor& tensor);

// Of this type, with the values of each row side by side.
bool has_rows_of(const Tensor& tensor, ElementType type);

inline std::byte* bytes_of(const Tensor& tensor) { return static_cast<std::byte*>(tensor.data); }

inline float float_parameter(const Tensor& node, int index) {
  return std::bit_cast<float>(node.op_params[index]);
}

// Sources from `first` on would change a node's meaning in a way that is not known here.
bool has_sources_from(const Tensor& node, int first);

// The node has no more than `sources`, and it and they are rows of f32.
bool is_all_f32(const Tensor& node, int sources);

// A tensor's rows. It is a copy, since ggml's tensors may be gone when a cached step is reused.
struct Rows {
  explicit Rows(const Tensor& tensor);

  Count count() const { return size[1] * size[2] * size[3]; }
  // The row's place along dimensions 1, 2 and 3.
  std::array<Count, 3> place_of(Count row) const {
    return {row % size[1], row / size[1] % size[2], row / size[1] / size[2]};
  }
  // A smaller tensor is repeated along each dimension, as ggml broadcasts it.
  std::byte* at(const std::array<Count, 3>& place) const {
    std::byte* row = data;
    for (int dim = 1; dim < 4; ++dim) {
      const Count index = place[dim - 1];
      if (size[dim] > 1) row += (index < size[dim] ? index : index % size[dim]) * step[dim];
    }
    return row;
  }
  // Bytes from each row to the next, if that is the same throughout.
  std::optional<Count> even_step() const;
  // The rows follow one another without gaps.
  bool is_dense() const { return count() == 1 || even_step() == size[0] * step[0]; }

  std::byte* data;
  std::array<Count, 4> size;
  std::array<Count, 4> step;  // bytes
};

}  // namespace rooftree::ggml
