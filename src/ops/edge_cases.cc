#include "ops/edge_cases.h"

#include <map>
#include <set>

#include "base/error.h"
#include "ops/spec.h"

namespace rooftree {
namespace {

using Settings = std::map<std::string, std::string>;

constexpr Count kLargestCaseBytes = 64 * kMiB;

// Nothing if it is not valid, or too large to be checked often.
std::optional<Op> with_settings(std::string_view name, Settings changes, const Settings& others) {
  changes.insert(others.begin(), others.end());
  std::vector<std::string> words;
  for (const auto& [key, value] : changes) words.push_back(fmt::format("{}={}", key, value));
  try {
    Op op = parse_op(name, words);
    return cost_of(op).bytes <= kLargestCaseBytes ? std::optional(op) : std::nullopt;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

std::vector<Settings> variations_of(const Op& op, const Settings& own) {
  std::vector<Settings> variations;
  const auto vary = [&](const std::string& key, std::initializer_list<Count> values,
                        Count unit = 1) {
    for (const Count value : values) {
      if (own.contains(key)) variations.push_back({{key, std::to_string(value * unit)}});
    }
  };
  for (const char* key : {"tokens", "n", "cols", "k"})
    vary(key, {1, 2, 3, 15, 17, 31, 32, 33, 63, 64, 65, 127, 129, 257, 513, 1025});
  for (const char* key : {"cols", "k"}) vary(key, {3, 8, 9, 24, 33}, 32);
  for (const char* key : {"m", "rows", "queries"}) vary(key, {1, 2, 3, 7, 8, 9, 17, 33, 65});
  vary("batch", {1, 3});
  for (const char* key : {"bias", "gain", "causal", "sinks", "scaled", "sorted", "normalize"})
    vary(key, {0, 1});
  for (const char* key : {"eps", "softcap", "cap", "base", "scale"}) vary(key, {2});
  if (std::holds_alternative<Matmul>(op)) variations.push_back({{"batch", "3"}, {"bias", "1"}});
  if (std::holds_alternative<Rope>(op)) {
    for (const char* pairs : {"halves", "neighbours"}) variations.push_back({{"pairs", pairs}});
  }
  vary("offset", {0, 63, 100'000});
  vary("window", {1, 33});
  if (const auto* attention = std::get_if<Attention>(&op)) {
    variations.push_back({{"q_heads", own.at("kv_heads")}});
    variations.push_back({{"q_heads", "3"}, {"kv_heads", "1"}});
    variations.push_back({{"head_dim", "40"}, {"value_dim", "40"}});
    variations.push_back({{"tokens", "1"}, {"queries", "1"}});
    variations.push_back(
        {{"scale", fmt::to_string(300 * attention->effective_scale())}});  // e^score overflows
    // A window without a causal mask is only for block drafters, and no kernel is held to it
    // unasked.
    std::erase_if(variations, [&](const Settings& one) {
      return attention->causal ? attention->window > 0 && one == Settings{{"causal", "0"}}
                               : attention->window == 0 && one.contains("window");
    });
  }
  return variations;
}

}  // namespace

std::vector<std::vector<Op>> edge_cases_of(const Op& op) {
  static const std::map<std::string_view, Count> kSmallSizes{
      {"tokens", 200}, {"queries", 9}, {"batch", 2},  {"m", 13},         {"n", 96},
      {"k", 512},      {"rows", 5},    {"cols", 512}, {"vocabulary", 99}};
  Settings own;
  Settings small;
  for (const SpecEntry& entry : shape_of(op)) {
    const std::string key(entry.key);
    const bool is_large =
        kSmallSizes.contains(key) && std::get<Count>(entry.value) > kSmallSizes.at(key);
    own[key] = entry.text();
    small[key] = is_large ? std::to_string(kSmallSizes.at(key)) : entry.text();
  }
  std::vector<std::vector<Op>> cases;
  std::set<std::string> seen;
  for (const Settings& changes : variations_of(op, own)) {
    std::vector<Op> forms;
    for (const Settings* rest : {&small, &own}) {
      const std::optional<Op> form = with_settings(name_of(op), changes, *rest);
      if (form && seen.insert(spec_of(*form)).second) forms.push_back(*form);
    }
    if (!forms.empty()) cases.push_back(std::move(forms));
  }
  return cases;
}

}  // namespace rooftree
