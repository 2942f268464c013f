// PyTorch's elementwise operators, copies and reductions.

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/error.h"
#include "importers/torch/call.h"

namespace rooftree::torch {
namespace {

using enum ElementType;

std::string function_of(const Call& call) {
  std::string name = call.name.substr(call.name.rfind(':') + 1);
  if (name.ends_with('_')) name.pop_back();
  return name;
}

// PyTorch's promotion: a float beats an integer, then the wider type wins.
ElementType promoted(ElementType a, ElementType b) {
  if ((a == kF16 && b == kBf16) || (a == kBf16 && b == kF16)) return kF32;
  const auto rank = [](ElementType type) {
    return std::pair(is_float(type) || type == kF64, info(type).block_bytes);
  };
  return rank(a) < rank(b) ? b : a;
}

bool gives_booleans(const std::string& function) {
  static const std::set<std::string> kNames{"eq",    "ne",    "lt",       "le",  "gt", "ge",
                                            "isnan", "isinf", "isneginf", "all", "any"};
  return kNames.contains(function) || function.starts_with("logical_");
}

// Any later tensor is an `out` argument.
std::size_t inputs_of(const std::string& function) {
  static const std::set<std::string> kOfThree{"where", "lerp", "addcmul", "addcdiv", "clamp"};
  static const std::set<std::string> kOfTwo{
      "add",          "sub",        "rsub",        "mul",         "div",        "true_divide",
      "floor_divide", "remainder",  "fmod",        "pow",         "maximum",    "minimum",
      "clamp_min",    "clamp_max",  "masked_fill", "eq",          "ne",         "lt",
      "le",           "gt",         "ge",          "logical_and", "logical_or", "bitwise_and",
      "bitwise_or",   "bitwise_xor"};
  return kOfThree.contains(function) ? 3 : kOfTwo.contains(function) ? 2 : 1;
}

Mapped pointwise(const Call& call) {
  const std::string function = function_of(call);
  std::vector<Count> shape;  // innermost first
  std::vector<Pointwise::Input> inputs;
  ElementType type = kI8;
  // A tensor without dimensions stands for a number, and widens only a result that is no float.
  std::optional<ElementType> number;
  for (std::size_t i = 0; i < inputs_of(function); ++i) {
    if (!call.has_tensor(i)) continue;
    const Argument& input = call.tensor(i);
    if (input.dims.empty()) {
      number = promoted(number.value_or(kI8), *input.type == kF64 ? kF32 : *input.type);
      continue;
    }
    shape.resize(std::max(shape.size(), input.dims.size()), 1);
    for (std::size_t at = 0; at < input.dims.size(); ++at)
      shape[at] = std::max(shape[at], input.dim(-1 - static_cast<int>(at)));
    inputs.push_back({input.distinct_elements(), *input.type});
    type = promoted(type, *input.type);
  }
  if (inputs.empty()) inputs.push_back({1, *call.tensor(0).type});
  if (number && type != kF64 && !is_float(type) && (type == kI8 || is_float(*number)))
    type = *number;
  Count values = 1;
  for (const Count size : shape) values = product(values, size);
  if (call.name.ends_with('_')) {
    type = inputs.front().type;
  } else if (gives_booleans(function)) {
    type = kI8;
  }
  if (function == "fill" || function == "zero") inputs.clear();
  inputs.resize(3, {0, type});
  return {Pointwise{values, *steps_of_function(function), type, inputs[0], inputs[1], inputs[2]}};
}

// The destination comes first.
Mapped copy(const Call& call) {
  return {Copy{call.tensor(0).elements(), *call.tensor(1).type, *call.tensor(0).type,
               call.tensor(1).distinct_elements()}};
}

Mapped concatenate(const Call& call) {
  Count values = 0;
  for (const std::vector<Count>& dims : call.tensor(0).list) {
    Argument part;
    part.dims = dims;
    values = sum(values, part.elements());
  }
  return {Copy::of(values, *call.tensor(0).type, *call.tensor(0).type), Doubt::kType};
}

Copy picked(const Argument& from, Count values) {
  return {values, *from.type, *from.type, std::min(values, from.distinct_elements())};
}

Mapped index_select(const Call& call) {
  const Argument& from = call.tensor(0);
  return {picked(from, product(from.elements() / from.dim(static_cast<int>(call.integer(1))),
                               call.tensor(2).elements()))};
}

Mapped gather(const Call& call) { return {picked(call.tensor(0), call.tensor(2).elements())}; }

// The tensor, a dimension, indices, and the source.
Mapped index_copy(const Call& call) {
  return {Copy::of(call.tensor(3).elements(), *call.tensor(3).type, *call.tensor(0).type)};
}

// The second argument names the dimensions; without any, all are reduced.
Mapped reduce(const Call& call) {
  if (call.has_tensor(1)) reject("this is the elementwise form");
  const Argument& x = call.tensor(0);
  const std::vector<Count> axes = call.arguments.size() > 2 || !call.name.ends_with("sum")
                                      ? call.integers(1)
                                      : std::vector<Count>();
  Count cols = axes.empty() ? x.elements() : 1;
  for (const Count axis : axes) cols = product(cols, x.dim(static_cast<int>(axis)));
  if (cols < 1) reject("the tensor is empty");
  const std::string function = function_of(call);
  return {Reduce{x.elements() / cols, cols, *x.type,
                 function.starts_with("arg") ? kI64
                 : gives_booleans(function)  ? kI8
                                             : *x.type}};
}

}  // namespace

Mapper tensor_mapper(std::string_view name) {
  static const std::map<std::string_view, Mapper> kMappers{{"copy", copy},
                                                           {"cat", concatenate},
                                                           {"index_select", index_select},
                                                           {"gather", gather},
                                                           {"index_copy", index_copy},
                                                           {"sum", reduce},
                                                           {"mean", reduce},
                                                           {"max", reduce},
                                                           {"min", reduce},
                                                           {"amax", reduce},
                                                           {"amin", reduce},
                                                           {"argmax", reduce},
                                                           {"argmin", reduce},
                                                           {"all", reduce},
                                                           {"any", reduce}};
  if (kMappers.contains(name)) return kMappers.at(name);
  return steps_of_function(name) ? pointwise : nullptr;
}

}  // namespace rooftree::torch
