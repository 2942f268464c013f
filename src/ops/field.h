#pragma once

#include <optional>
#include <string_view>
#include <variant>

#include "base/element_type.h"

namespace rooftree {

// A switch that is written as one of two words.
struct Choice {
  bool* value;
  std::string_view off;
  std::string_view on;
};

// One key of an operator's spec. The same list drives the command line and JSON.
struct Field {
  static constexpr std::string_view kRequired = "(required)";

  std::string_view key;
  // An optional value that is not set has no key in the spec.
  std::variant<Count*, bool*, double*, ElementType*, Choice, std::optional<Count>*,
               std::optional<ElementType>*>
      value;
  // kRequired; the key whose value is the default; or empty for the struct's own initial value.
  std::string_view fallback = {};
  Count minimum = 1;  // for counts
};

}  // namespace rooftree
