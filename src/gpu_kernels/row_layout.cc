#include "gpu_kernels/row_layout.h"

#include <bit>
#include <cstring>

#include "base/convert.h"

namespace rooftree::gpu {
namespace {

using Byte = std::uint8_t;

constexpr Count kAlignment = 16;
constexpr Count kSubScaleBytes = 2;  // of a run

// See Packing.
Count byte_of(Count col, u32 bits) { return col / 4 * bits / 8 * 4 + col % 4; }
Count shift_of(Count col, u32 bits) { return col / 4 * bits % 8; }

void put_bits(Byte* plane, Count col, u32 bits, u32 value) {
  if (bits > 0) plane[byte_of(col, bits)] |= (value & ((1U << bits) - 1)) << shift_of(col, bits);
}

u32 get_bits(const Byte* plane, Count col, u32 bits) {
  return bits > 0 ? plane[byte_of(col, bits)] >> shift_of(col, bits) & ((1U << bits) - 1) : 0;
}

}  // namespace

Storage storage_of(ElementType type) {
  if (type == ElementType::kF32 || type == ElementType::kI32) return kAsF32;
  if (type == ElementType::kF16) return kAsF16;
  return type == ElementType::kBf16 ? kAsBf16 : kAsCodes;
}

bool has_row_layout(ElementType type) {
  const BlockFormat format = block_format(type);
  const bool has_two_fields_per_run = format.sub_fields() * kRun == kSubScaleBytes * format.values;
  return format.bits != 3 && !format.is_non_linear &&
         (format.sub_values == 0 || has_two_fields_per_run);
}

RowLayout::RowLayout(ElementType stored_type, Count row_cols) : type(stored_type), cols(row_cols) {
  const BlockFormat format = block_format(type);
  if (format.values == 0) {
    bytes = round_up(TensorSpec{type, 1, cols}.bytes(), kAlignment);
    return;
  }
  const int low_bits = format.bits / 4 * 4;
  const Count scales_at = product(cols, format.bits) / 8;
  const Count subs_at = scales_at + cols / format.values * format.scale_bytes();
  bytes =
      round_up(subs_at + (format.sub_values > 0 ? cols / kRun * kSubScaleBytes : 0), kAlignment);
  packing = {.low_bits = narrow(low_bits),
             .high_bits = narrow(format.bits - low_bits),
             .zero_point = narrow(format.zero_point),
             .block_shift = narrow(std::countr_zero(narrow(format.values / kRun))),
             .scale_type = format.is_fp4()                   ? kAsPowerOfTwo
                           : format.scale == ScaleType::kF16 ? kAsF16
                                                             : kAsBf16,
             .scale_bytes = narrow(format.scale_bytes()),
             .sub_values = narrow(format.sub_values),
             .high_at = narrow(cols * low_bits / 8),
             .scales_at = narrow(scales_at),
             .subs_at = narrow(subs_at)};
}

void RowLayout::pack(const std::byte* stored, std::byte* row) const {
  const BlockFormat format = block_format(type);
  if (format.values == 0) {
    std::memcpy(row, stored, TensorSpec{type, 1, cols}.bytes());
    return;
  }
  const Packing& p = packing;
  auto* to = reinterpret_cast<Byte*>(row);
  Block block{};
  for (Count index = 0, col = 0; col < cols; ++index, col += format.values) {
    read_block(type, stored + index * format.bytes(), block);
    for (int i = 0; i < format.values; ++i) {
      put_bits(to, col + i, p.low_bits, block.codes[i]);
      put_bits(to + p.high_at, col + i, p.high_bits, block.codes[i] >> p.low_bits);
    }
    const std::array scales{block.scale, block.minimum};
    std::memcpy(to + p.scales_at + index * p.scale_bytes, scales.data(), p.scale_bytes);
    for (int i = 0; i < format.sub_fields(); ++i)
      to[p.subs_at + col / kRun * kSubScaleBytes + i] =
          block.sub_fields[i] - format.sub_zero_point();
  }
}

void RowLayout::unpack(const std::byte* row, std::span<float> values) const {
  const BlockFormat format = block_format(type);
  if (format.values == 0) return decode(type, row, values);
  const Packing& p = packing;
  const auto* from = reinterpret_cast<const Byte*>(row);
  Block block{};
  for (Count index = 0, col = 0; col < cols; ++index, col += format.values) {
    for (int i = 0; i < format.values; ++i) {
      block.codes[i] = get_bits(from, col + i, p.low_bits) |
                       get_bits(from + p.high_at, col + i, p.high_bits) << p.low_bits;
    }
    std::array<std::uint16_t, 2> scales{};
    std::memcpy(scales.data(), from + p.scales_at + index * p.scale_bytes, p.scale_bytes);
    block.scale = scales[0];
    block.minimum = scales[1];
    for (int i = 0; i < format.sub_fields(); ++i)
      block.sub_fields[i] =
          from[p.subs_at + col / kRun * kSubScaleBytes + i] + format.sub_zero_point();
    dequantize_block(type, block, &values[col]);
  }
}

}  // namespace rooftree::gpu
