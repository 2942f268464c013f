#pragma once

#include <span>
#include <string>
#include <variant>
#include <vector>

#include "ops/op.h"

// Operators as text: "matmul m=1 n=4096 k=4096 weights=q4_0".
namespace rooftree {

struct SpecEntry {
  std::string_view key;
  std::variant<Count, double, std::string> value;
  bool is_default = false;

  std::string text() const;
};

// `settings` are "key=value". The result is valid; otherwise throws InputError.
Op parse_op(std::string_view name, std::span<const std::string> settings);
// The same from one line.
Op parse_op(std::string_view spec);

// Every key of the operator.
std::vector<SpecEntry> shape_of(const Op& op);

// The name and the keys that differ from their defaults: parse_op() reads it back.
std::string spec_of(const Op& op);

std::vector<std::string_view> operator_names();

// The keys of the operator with this name; none if there is no such operator.
std::vector<std::string_view> keys_of(std::string_view name);

// One line per operator, with its keys and their defaults.
std::string describe_operators();

}  // namespace rooftree
