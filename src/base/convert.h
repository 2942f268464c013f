#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "base/element_type.h"

// Rows of stored values to and from f32. A span's size is a whole number of the type's blocks.
namespace rooftree {

// The float types and the block formats of blocks.h.
bool is_convertible(ElementType type);
inline bool is_cache_type(ElementType type) {
  return is_float(type) || type == ElementType::kQ8_0 || type == ElementType::kQ4_0;
}

// The names of the types in kTypeTable that `wanted` accepts, such as is_convertible.
std::vector<std::string_view> type_names(bool (*wanted)(ElementType));
// For help and messages: the weight types and the KV cache types that have kernels.
std::string kernel_weight_names();
std::string kernel_cache_names();

void decode(ElementType type, const std::byte* from, std::span<float> values);
void encode(ElementType type, std::span<const float> values, std::byte* to);

}  // namespace rooftree
