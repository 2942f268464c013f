#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/element_type.h"
#include "cli/caller.h"

namespace rooftree::cli {

// The words of one command line, by option. Errors are InputError that names the option.
class Arguments {
 public:
  Arguments(std::map<std::string, std::vector<std::string>> given, const Caller& caller)
      : given_(std::move(given)), caller_(&caller) {}

  const Caller& caller() const { return *caller_; }

  Arguments with(const std::string& key, std::vector<std::string> words) const;

  bool has(const std::string& key) const { return given_.contains(key); }
  std::vector<std::string> values(const std::string& key) const;
  std::string value(const std::string& key, const std::string& fallback = "") const;
  // All of its values, with spaces between them.
  std::string joined(const std::string& key) const;
  // Refuses any of `keys` unless `needed` is also given.
  void require_with(const std::string& needed, const std::vector<std::string>& keys) const;

  // Parses the option into `field`, which keeps its default if the option is not given. Ranges are
  // checked by the task that gets the request.
  template <class T>
  void read(const std::string& key, T& field) const {
    if (has(key)) parse(key, field);
  }
  template <class T>
  void read(const std::string& key, std::optional<T>& field) const {
    if (has(key)) parse(key, field.emplace());
  }
  // The same for a fraction, which may be written as "0.7" or "70%".
  void read_fraction(const std::string& key, double& field) const;

 private:
  void parse(const std::string& key, std::string& field) const { field = value(key); }
  void parse(const std::string& key, Count& field) const;               // "32k" is 32768
  void parse(const std::string& key, std::vector<Count>& field) const;  // "1k,8k"
  void parse(const std::string& key, double& field) const;
  void parse(const std::string& key, ElementType& field) const;

  std::map<std::string, std::vector<std::string>> given_;
  const Caller* caller_;
};

}  // namespace rooftree::cli
