#include "importers/token_ids.h"

#include <algorithm>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "io/encoding.h"
#include "io/files.h"

namespace rooftree {
namespace {

constexpr Count kMostFileBytes = 64 * kMiB;
constexpr std::string_view kDigits = "0123456789";
constexpr auto kNotFound = std::string_view::npos;

std::string_view hint_for(const std::string& word) {
  std::error_code ignored;
  if (word.starts_with("\x93NUMPY")) return "; this is a .npy file, so print its tolist()";
  if (std::filesystem::is_regular_file(word, ignored))
    return "; to read that file, put @ before it";
  return word.find_first_of(kDigits) == kNotFound
             ? "; text has to go through the model's tokenizer first"
             : "";
}

std::vector<std::int32_t> parse_ids(std::string_view text, Count vocabulary) {
  if (text.find(",,") != kNotFound) reject("an id is missing between two commas");
  std::vector<std::int32_t> ids;
  for (const std::string& word : split(text, ", \t\r\n[]")) {
    if (word.find("...") != kNotFound)
      reject("'...' stands for ids that were left out; print the array's tolist()");
    if (word.size() > 9 || word.find_first_not_of(kDigits) != kNotFound ||
        parse_count(word) >= vocabulary) {
      reject("'{}' is not a token id from 0 to {}{}", printable(shortened(word, 40)),
             vocabulary - 1, hint_for(word));
    }
    ids.push_back(static_cast<std::int32_t>(parse_count(word)));
  }
  if (ids.empty()) reject("the prompt is empty; give ids such as 1,2,3");
  return ids;
}

// From llama-tokenize's lines, "  1234 -> 'piece'". A piece may hold line ends of its own.
std::string ids_before_arrows(std::string_view text) {
  std::string ids;
  for (const std::string& line : split(text, "\r\n")) {
    const std::size_t arrow = line.find(" -> ");
    const std::string id = trimmed(line.substr(0, arrow));
    if (arrow != kNotFound && id.find_first_not_of(kDigits) == kNotFound) ids += id + " ";
  }
  return ids;
}

// The list that opens at the start of `text`, up to its own end.
std::string_view list_at(std::string_view text) {
  int depth = 0;
  bool has_closed = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '[' && has_closed) reject("holds several sequences; give one");
    depth += text[at] == '[' ? 1 : text[at] == ']' ? -1 : 0;
    has_closed = has_closed || text[at] == ']';
    if (depth == 0) return text.substr(0, at + 1);
  }
  reject("is cut off: a '[' is never closed");
}

// Leaves out "tensor(...)", a dictionary's other entries, and the like.
std::string without_wrapping(std::string_view text) {
  if (std::string ids = ids_before_arrows(text); !trimmed(ids).empty()) return ids;
  for (const std::string_view key : {"input_ids", "\"ids\"", "'ids'", "\"tokens\"", "'tokens'"}) {
    const std::size_t open = text.find('[', std::min(text.size(), text.find(key)));
    if (open == kNotFound) continue;
    const std::size_t value = text.find(key) + key.size();
    if (text.substr(value, open - value).find(',') != kNotFound)
      reject("its {} is not a list", key);
    if (text.find(key, open) != kNotFound) reject("holds several sequences; give one");
    return std::string(list_at(text.substr(open)));
  }
  const std::size_t open = text.find('[');
  if (open == kNotFound) return std::string(text);
  const std::string before = trimmed(text.substr(0, open));
  const std::string_view list = list_at(text.substr(open));
  const std::string after = trimmed(text.substr(open + list.size()));
  if (after.find('[') != kNotFound) reject("holds several lists; give one");
  const bool is_wrapped = before.ends_with('(') || before.ends_with(':') || before.ends_with('=');
  const bool ends_there = after.empty() || after.starts_with("Total number of tokens") ||
                          (before.ends_with('(') && after.ends_with(')'));
  // Anything else may be ids too, or a sign of another kind of file.
  return std::string((before.empty() || is_wrapped) && ends_there ? list : text);
}

}  // namespace

std::vector<std::int32_t> read_token_ids(const std::string& argument, Count vocabulary) {
  if (!argument.starts_with('@')) return parse_ids(argument, vocabulary);
  const std::string path = argument == "@-" ? "/dev/stdin" : argument.substr(1);
  if (path.empty()) reject("a file's name has to follow '@'");
  const std::string text = to_utf8(read_file(path, kMostFileBytes));
  return in_context(path, [&] {
    const std::string ids = trimmed(without_wrapping(text));
    if (ids.starts_with(',')) reject("an id is missing before the first comma");
    return parse_ids(ids, vocabulary);
  });
}

}  // namespace rooftree
