#pragma once

#include <algorithm>
#include <array>

#include "base/blocks.h"

namespace rooftree {

inline constexpr std::array kFloatTypes{"f32", "f16", "bf16"};
inline constexpr std::array kWeightTypes{
    "f32",  "f16",  "bf16", "q8_0",  "q4_0",         "q4_1",        "q5_0",       "q5_1",
    "q4_K", "q5_K", "q6_K", "mxfp4", "affine2_g128", "affine4_g64", "affine8_g32"};

inline Count block_of(const char* type) {
  return std::max(1, block_format(parse_element_type(type)).values);
}

}  // namespace rooftree
