#include "importers/cut_json.h"

#include <algorithm>

namespace rooftree {

JsonValue parse_complete_part(std::string_view text, std::size_t depth,
                              std::vector<Warning>& warnings) {
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  const bool is_alone = first != std::string_view::npos && text[first] == '{';
  const std::size_t begin = is_alone ? first : text.find("\n{");
  if (begin == std::string_view::npos) return JsonValue::parse(text);
  std::string open;  // the brackets that would close it, innermost last
  std::string open_at_cut;
  std::size_t cut = 0;
  bool quoted = false;
  for (std::size_t at = begin; at < text.size(); ++at) {
    const char c = text[at];
    if (quoted) {
      at += c == '\\' ? 1 : 0;
      quoted = c != '"';
    } else if (c == '"') {
      quoted = true;
    } else if (c == '{' || c == '[') {
      open += c == '{' ? '}' : ']';
    } else if (c == '}' || c == ']') {
      open.pop_back();
      if (open.empty()) return JsonValue::parse(text.substr(begin, at + 1 - begin));
      if (c == '}' && open.size() <= depth) {
        cut = at + 1;
        open_at_cut.assign(open.rbegin(), open.rend());
      }
    }
  }
  if (cut == 0) reject("is cut off before its first result");
  warnings.push_back(
      {"incomplete_file", fmt::format("The file is cut off; what follows line {} is left out.",
                                      1 + std::count(text.begin(), text.begin() + cut, '\n'))});
  return JsonValue::parse(std::string(text.substr(begin, cut - begin)) + open_at_cut);
}

}  // namespace rooftree
