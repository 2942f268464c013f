#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/element_type.h"

// Block formats, taken apart into one common form and put together from it.
namespace rooftree {

inline constexpr int kMaxBlockValues = 256;

// value[i] = scale * sub_scale * (level(codes[i]) - zero_point) + minimum * -sub_minimum, where a
// factor that a format lacks is 1, and a minimum 0. A code is its own level, except in fp4.
struct Block {
  std::uint16_t scale = 0;  // these two are of the format's ScaleType
  std::uint16_t minimum = 0;
  std::array<std::int8_t, 16> sub_scales;
  std::array<std::int8_t, 8> sub_minimums;
  std::array<std::uint8_t, kMaxBlockValues> codes;
};

// kPowerOfTwo is one byte e, and means 2^(e - 128).
enum class ScaleType { kF16, kBf16, kPowerOfTwo };

// Twice fp4's values, plus 12.
inline constexpr std::array<std::uint8_t, 16> kFp4Levels{12, 13, 14, 15, 16, 18, 20, 24,
                                                         12, 11, 10, 9,  8,  6,  4,  0};

struct BlockFormat {
  int values = 0;
  int bits = 0;
  int zero_point = 0;
  bool has_minimum = false;
  // The values under one sub-scale: 16 with 8 bits each, or 32 with 6 bits and a 6-bit sub-minimum.
  int sub_values = 0;
  ScaleType scale = ScaleType::kF16;

  constexpr bool is_fp4() const { return scale == ScaleType::kPowerOfTwo; }
  constexpr int scale_bytes() const { return is_fp4() ? 1 : has_minimum ? 4 : 2; }
  constexpr int sub_scale_bytes() const {
    return sub_values == 16 ? 16 : sub_values == 32 ? 12 : 0;
  }
  constexpr int bytes() const { return scale_bytes() + sub_scale_bytes() + values * bits / 8; }
};

// `values` is 0 for a type that is not one of GGUF's, or cannot be decoded.
constexpr BlockFormat gguf_block_format(ElementType type) {
  switch (type) {
    case ElementType::kQ4_0:
      return {.values = 32, .bits = 4, .zero_point = 8};
    case ElementType::kQ4_1:
      return {.values = 32, .bits = 4, .has_minimum = true};
    case ElementType::kQ5_0:
      return {.values = 32, .bits = 5, .zero_point = 16};
    case ElementType::kQ5_1:
      return {.values = 32, .bits = 5, .has_minimum = true};
    case ElementType::kQ8_0:
      return {.values = 32, .bits = 8, .zero_point = 128};
    case ElementType::kQ4_K:
      return {.values = 256, .bits = 4, .has_minimum = true, .sub_values = 32};
    case ElementType::kQ5_K:
      return {.values = 256, .bits = 5, .has_minimum = true, .sub_values = 32};
    case ElementType::kQ6_K:
      return {.values = 256, .bits = 6, .zero_point = 32, .sub_values = 16};
    case ElementType::kMxfp4:
      return {.values = 32, .bits = 4, .zero_point = 12, .scale = ScaleType::kPowerOfTwo};
    default:
      return {};
  }
}

// Those, and affine groups of 32, 64 or 128 codes of 2, 4 or 8 bits. Such a block is stored as its
// scale, its bias, and its codes from the low bits of each byte up.
BlockFormat block_format(ElementType type);

void read_block(ElementType type, const std::byte* from, Block& block);
void write_block(ElementType type, const Block& block, std::byte* to);

// Exact: every value is what the format defines in f32 arithmetic.
void dequantize_block(ElementType type, const Block& block, float* values);

// Rounds to the nearest code, with scales from each block's extreme values.
void quantize_block(ElementType type, const float* values, Block& block);

// value = code * scale + bias, for a group that spans `low` to `high`. As in MLX, the end of larger
// magnitude is code 0, and 0 is on the grid.
struct AffineGrid {
  float scale;
  float bias;
};
AffineGrid affine_grid(float low, float high, int bits);

}  // namespace rooftree
