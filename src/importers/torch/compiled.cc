// The Triton kernels that torch.compile generates. Each records its tensors, and then its sizes.

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "importers/torch/call.h"

namespace rooftree::torch {
namespace {

// Inductor writes the result of a binary operator over an input that is not needed again, and then
// passes that tensor first, and once.
bool is_likely_in_place(const Call& call, Count values) {
  const std::vector<std::string> operators = split(call.name, "_");
  const auto is_binary = [](const std::string& name) {
    return name == "add" || name == "sub" || name == "mul" || name == "div";
  };
  const Argument& first = call.tensor(0);
  const auto is_like_first = [&](const Argument& other) {
    return other.type == first.type && other.elements() == values;
  };
  const auto equals = std::ranges::count_if(call.arguments, is_like_first);
  return is_like_first(first) && equals >= 2 && std::ranges::any_of(operators, is_binary);
}

template <bool kReduces>
Mapped fused_kernel(const Call& call) {
  const std::size_t last = call.arguments.size() - 1;
  const Count values = product(call.integer(last), kReduces ? call.integer(last - 1) : 1);
  if (values < 1) reject("the kernel has no values");
  // Of a table that is only indexed, no more than the kernel's own values can be read.
  const auto bytes_of = [&](const Argument& tensor) {
    return TensorSpec{*tensor.type, 1, std::min(values, tensor.distinct_elements())}.bytes();
  };
  const bool is_in_place = !kReduces && is_likely_in_place(call, values);
  Count bytes = is_in_place ? bytes_of(call.tensor(0)) : 0;
  for (const Argument& argument : call.arguments) {
    if (argument.type) bytes = sum(bytes, bytes_of(argument));
  }
  return {Custom{{}, bytes}, is_in_place ? Doubt::kInPlace : Doubt::kNone};
}

}  // namespace

Mapper compiled_mapper(std::string_view name) {
  if (name.starts_with("triton_poi_")) return fused_kernel<false>;
  return name.starts_with("triton_red_") || name.starts_with("triton_per_") ? fused_kernel<true>
                                                                            : nullptr;
}

}  // namespace rooftree::torch
