#include "importers/serving/kernel_names.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/error.h"
#include "base/text.h"
#include "io/environment.h"

namespace rooftree {
namespace {

// In the order of KernelClass.
constexpr auto kClassNames = std::to_array<std::string_view>(
    {"other", "attention", "matmul", "experts", "route", "combine", "norm", "rope", "kv_store",
     "activation", "indexer", "recurrence", "convolution", "part", "all_reduce", "all_gather",
     "all_to_all", "collective"});

// Only the identifiers at the start are read. The C++ library's demangler gives up on a whole name
// if any argument has a type that is newer than it, and bf16 is one.
std::string qualified_name_in(std::string_view mangled) {
  std::string_view rest =
      mangled.substr(std::min(mangled.find_first_not_of("NL", 2), mangled.size()));
  const bool is_nested = mangled.starts_with("_ZN");
  std::vector<std::string_view> parts;
  do {
    std::size_t size = 0;
    const char* first = rest.data();
    const auto [end, status] = std::from_chars(first, first + rest.size(), size);
    rest.remove_prefix(end - first);
    if (status != std::errc() || size > rest.size()) break;
    if (!rest.starts_with("_GLOBAL__N")) parts.push_back(rest.substr(0, size));
    rest.remove_prefix(size);
    if (rest.starts_with('L')) rest.remove_prefix(1);
  } while (is_nested);
  return parts.empty() ? std::string(mangled) : fmt::to_string(fmt::join(parts, "::"));
}

// Without the return type, the template arguments and the parameters.
std::string short_name(std::string name) {
  if (name.starts_with("Mem")) return name;
  if (name.starts_with("_Z")) return qualified_name_in(name);
  for (const std::string_view unnamed : {"(anonymous namespace)::", "<unnamed>::"}) {
    for (std::size_t at = 0; (at = name.find(unnamed, at)) != std::string::npos;)
      name.erase(at, unnamed.size());
  }
  std::string kept;
  Count brackets = 0;
  Count parentheses = 0;  // within brackets, where they may hold comparisons
  for (const char c : name) {
    if (brackets == 0 && c == '(' && !kept.empty()) break;
    if (brackets == 0 && c != '<') kept += c;
    if (brackets > 0) parentheses += c == '(' ? 1 : c == ')' ? -1 : 0;
    if (parentheses == 0) brackets += c == '<' ? 1 : c == '>' && brackets > 0 ? -1 : 0;
  }
  for (const std::string_view result : {"void ", "std::enable_if::type "}) {
    if (kept.starts_with(result)) kept.erase(0, result.size());
  }
  return kept.empty() ? name : kept;
}

std::vector<std::string> parts_in(const JsonValue& list) {
  std::vector<std::string> parts;
  for (const JsonValue& item : list.items()) {
    if (trimmed(item.string()).empty()) item.refuse("expected a part of a kernel's name");
    parts.push_back(lower_case(trimmed(item.string())));
  }
  return parts;
}

}  // namespace

std::string_view name_of(KernelClass kind) {
  return kClassNames.at(static_cast<std::size_t>(kind));
}

KernelNames KernelNames::load() {
  KernelNames names;
  const std::filesystem::path folder = user_folder("XDG_CONFIG_HOME", ".config");
  const std::filesystem::path own = folder / "rooftree/kernels.json";
  if (std::error_code ignored; !folder.empty() && std::filesystem::exists(own, ignored)) {
    const JsonValue table = read_json_file(own);
    in_context(own.string(), [&] { names.append(table); });
  }
  for (const EmbeddedFile& file : kernels()) names.append(JsonValue::parse(file.text));
  return names;
}

void KernelNames::append(const JsonValue& table) {
  constexpr std::size_t kMostParts = 10'000;
  for (const std::string& key : table.keys()) {
    if (key != "classes" && key != "fp8_cache")
      reject("'{}' is not a known key; the keys are classes and fp8_cache", key);
  }
  if (const auto classes = table.find("classes")) {
    for (const JsonValue& entry : classes->items()) {
      const JsonValue name = entry.at("class");
      const auto* known = std::ranges::find(kClassNames, lower_case(trimmed(name.string())));
      if (known == kClassNames.end())
        name.refuse(fmt::format("expected one of {}", fmt::join(kClassNames, ", ")));
      for (std::string& part : parts_in(entry.at("names")))
        parts_.emplace_back(std::move(part), static_cast<KernelClass>(known - kClassNames.begin()));
    }
  }
  if (const auto list = table.find("fp8_cache")) {
    for (std::string& part : parts_in(*list)) fp8_cache_parts_.push_back(std::move(part));
  }
  if (parts_.size() + fp8_cache_parts_.size() > kMostParts)
    reject("has more than the limit of {} names", kMostParts);
}

KernelName KernelNames::read(const std::string& full_name) const {
  KernelName name{short_name(full_name)};
  const std::string full = lower_case(full_name);
  // Template arguments name the work of a generic kernel, but also the helpers of any other.
  for (const std::string& text : {lower_case(name.text), full}) {
    const auto match = std::ranges::find_if(
        parts_, [&](const auto& part) { return text.find(part.first) != std::string::npos; });
    if (match == parts_.end()) continue;
    name.kind = match->second;
    break;
  }
  name.has_fp8_cache = std::ranges::any_of(fp8_cache_parts_, [&](const std::string& part) {
    return full.find(part) != std::string::npos;
  });
  return name;
}

}  // namespace rooftree
