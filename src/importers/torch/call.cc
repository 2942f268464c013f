#include "importers/torch/call.h"

#include <algorithm>
#include <charconv>
#include <set>

#include "base/text.h"
#include "importers/imported.h"

namespace rooftree::torch {
namespace {

Count parse_integer(const std::string& text) {
  Count value = 0;
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (status != std::errc() || end != text.data() + text.size())
    reject("'{}' is not an integer", text);
  return value;
}

// "add" for "aten::add_". Serving engines give their fused operators the same names, each in a
// namespace of its own.
std::string_view base_name(std::string_view name) {
  if (const std::size_t colons = name.rfind("::"); colons != std::string_view::npos)
    name.remove_prefix(colons + 2);
  if (name.ends_with('_') && !name.ends_with("__")) name.remove_suffix(1);
  return name;
}

Mapper mapper_of(std::string_view name) {
  for (const auto find :
       {matmul_mapper, attention_mapper, layer_mapper, compiled_mapper, collective_mapper}) {
    if (const Mapper mapper = find(base_name(name))) return mapper;
  }
  return name.starts_with("aten::") ? tensor_mapper(base_name(name)) : nullptr;
}

}  // namespace

Count Argument::elements() const {
  Count count = 1;
  for (const Count size : dims) count = product(count, size);
  return count;
}

Count Argument::distinct_elements() const {
  Count count = 1;
  for (std::size_t i = 0; i < dims.size(); ++i)
    count = product(count,
                    i < strides.size() && strides[i] == 0 ? std::min<Count>(1, dims[i]) : dims[i]);
  return count;
}

Count Argument::dim(int index) const {
  const Count at = index < 0 ? std::ssize(dims) + index : index;
  if (at < 0 || at >= std::ssize(dims) || dims[at] < 1) reject("there is no dimension {}", index);
  return dims[at];
}

std::optional<ElementType> type_named(std::string_view name) {
  using enum ElementType;
  static const std::map<std::string_view, ElementType> kTypes{
      {"float", kF32},    {"double", kF64},       {"c10::Half", kF16},   {"c10::BFloat16", kBf16},
      {"long int", kI64}, {"long", kI64},         {"long long", kI64},   {"__int64", kI64},
      {"int", kI32},      {"unsigned int", kI32}, {"short int", kI16},   {"short", kI16},
      {"bool", kI8},      {"signed char", kI8},   {"unsigned char", kI8}};
  if (name.starts_with("c10::Float8")) return kF8E4m3;
  const auto found = kTypes.find(name);
  return found == kTypes.end() ? std::nullopt : std::optional(found->second);
}

const Argument& Call::tensor(std::size_t index) const {
  if (!has_tensor(index)) reject("argument {} is not a tensor", index);
  return arguments[index];
}

Count Call::integer(std::size_t index) const {
  if (index >= arguments.size()) reject("there is no argument {}", index);
  return parse_integer(arguments[index].value);
}

std::vector<Count> Call::integers(std::size_t index) const {
  std::vector<Count> list;
  if (index >= arguments.size()) return list;
  for (const std::string& word : split(arguments[index].value, "[], "))
    list.push_back(parse_integer(word));
  return list;
}

Mapped map_call(const Call& call, ElementType usual_type) {
  Doubt doubt = Doubt::kNone;
  const Op op = valid_or_opaque([&]() -> Op {
    const Mapper mapper = mapper_of(call.name);
    if (mapper == nullptr) return Opaque();
    Call typed = call;
    for (Argument& argument : typed.arguments) {
      if (!argument.list.empty()) argument.type = usual_type;
    }
    const Mapped mapped = mapper(typed);
    doubt = mapped.doubt;
    return mapped.op;
  });
  return {op, doubt};
}

bool is_priced(std::string_view name) { return mapper_of(name) != nullptr; }

bool is_bookkeeping(std::string_view name) {
  static const auto kNames = [] {
    const std::vector<std::string> names = split(
        "view _unsafe_view view_as reshape _reshape_alias as_strided t transpose permute expand "
        "expand_as "
        "slice select narrow squeeze unsqueeze flatten unflatten split split_with_sizes chunk "
        "unbind alias detach "
        "lift_fresh resolve_conj resolve_neg empty empty_like empty_strided new_empty resize set "
        "to "
        "_to_copy type_as contiguous clone linear matmul einsum dropout item is_nonzero "
        "result_type zeros ones "
        "full zeros_like ones_like full_like new_ones new_zeros scaled_dot_product_attention "
        "layer_norm "
        "softmax log_softmax stack repeat_interleave",
        " ");
    return std::set<std::string, std::less<>>(names.begin(), names.end());
  }();
  return name.starts_with("aten::") && kNames.contains(base_name(name));
}

}  // namespace rooftree::torch
