#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/element_type.h"

namespace rooftree::ggml {

// The named values in one line of a log: "m=4096 n=1", "bs=[1,1],type=f16" or "q(64,1,9,1)".
// A value that is missing or malformed throws InputError.
class Settings {
 public:
  explicit Settings(std::string_view text);

  bool has(const std::string& key) const { return values_.contains(key); }
  Count count(const std::string& key) const;
  Count count_or(const std::string& key, Count fallback) const {
    return has(key) ? count(key) : fallback;
  }
  // A list of exactly `size` counts.
  std::vector<Count> counts(const std::string& key, std::size_t size) const;
  // The product of a list's counts.
  Count elements(const std::string& key) const;
  ElementType type(const std::string& key) const { return parse_element_type(text(key)); }

 private:
  const std::string& text(const std::string& key) const;

  std::map<std::string, std::string> values_;
};

}  // namespace rooftree::ggml
