#pragma once

#include <cstddef>
#include <span>

#include "base/element_type.h"

// Rows of stored values to and from f32. A span's size is a whole number of the type's blocks.
namespace rooftree {

// The float types and the block formats of blocks.h.
bool is_convertible(ElementType type);
inline constexpr const char* kConvertibleTypes =
    "f32, f16, bf16, q8_0, q4_0, q4_1, q5_0, q5_1, q4_K, q5_K, q6_K, mxfp4, and affine2, 4 or 8 "
    "with "
    "_g32, _g64 or _g128";

inline bool is_cache_type(ElementType type) { return is_float(type) || type == ElementType::kQ8_0; }
inline constexpr const char* kCacheTypes = "f32, f16, bf16, q8_0";

void decode(ElementType type, const std::byte* from, std::span<float> values);
void encode(ElementType type, std::span<const float> values, std::byte* to);

}  // namespace rooftree
