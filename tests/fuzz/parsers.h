#pragma once

#include <map>
#include <string>

namespace rooftree {

// Each takes any bytes as far as a command would, and may throw only InputError.
using FuzzedParser = void (*)(const std::string& bytes);
const std::map<std::string, FuzzedParser>& fuzzed_parsers();

}  // namespace rooftree
