#include "cli/command.h"

#include "base/error.h"
#include "base/text.h"

namespace rooftree::cli {

Arguments Arguments::with(const std::string& key, std::vector<std::string> words) const {
  Arguments changed = *this;
  changed.given_[key] = std::move(words);
  return changed;
}

std::vector<std::string> Arguments::values(const std::string& key) const {
  return has(key) ? given_.at(key) : std::vector<std::string>();
}

std::string Arguments::value(const std::string& key, const std::string& fallback) const {
  return values(key).empty() ? fallback : values(key).back();
}

Count Arguments::count(const std::string& key, Count fallback, Count minimum, Count maximum) const {
  const std::vector<Count> numbers = counts(key, fallback, minimum, maximum);
  if (numbers.size() > 1) reject("{}: '{}' is a list, and one number is expected", key, value(key));
  return numbers.front();
}

double Arguments::share(const std::string& key, double fallback) const {
  if (!has(key)) return fallback;
  const std::string text = value(key);
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  const std::string_view unit = end;
  const double part = unit == "%" ? number / 100 : number;
  if (end == text.c_str() || (!unit.empty() && unit != "%") || !(part >= 0 && part <= 1))
    reject("{}: '{}' is not a share from 0 to 1, such as 0.7", key, text);
  return part;
}

std::vector<Count> Arguments::counts(const std::string& key, Count fallback, Count minimum,
                                     Count maximum) const {
  if (!has(key)) return {fallback};
  return in_context(key, [&] {
    std::vector<Count> numbers;
    for (const std::string& word : split(value(key), ", ")) {
      if (!numbers.empty() && word.starts_with('0'))
        reject("'{}' is read as a list; write a number without commas", value(key));
      numbers.push_back(parse_count(word));
      if (numbers.back() < minimum || numbers.back() > maximum)
        reject("{} is not from {} to {}", numbers.back(), minimum, maximum);
    }
    if (numbers.empty()) reject("the number is missing");
    return numbers;
  });
}

}  // namespace rooftree::cli
