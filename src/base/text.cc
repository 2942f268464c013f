#include "base/text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "base/error.h"

namespace rooftree {
namespace {

// Bytes in the printable UTF-8 character that starts `text`; 0 if there is none.
std::size_t printable_length(std::string_view text) {
  const auto byte = [&](std::size_t i) {
    return i < text.size() ? static_cast<unsigned char>(text[i]) : 0U;
  };
  const unsigned lead = byte(0);
  if (lead >= 0x20 && lead < 0x7F) return 1;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  const std::size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  for (std::size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xC0U) != 0x80) return 0;
  }
  // Leaves out C1 controls, over-long forms, surrogates and values past U+10FFFF.
  const unsigned low = lead == 0xC2 || lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  const unsigned high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  return byte(1) >= low && byte(1) <= high ? length : 0;
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& c : result) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return result;
}

std::string trimmed(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos) return "";
  return std::string(text.substr(first, text.find_last_not_of(" \t\r\n") + 1 - first));
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::size_t length = printable_length(text);
    if (length > 0) {
      result += text.substr(0, length);
    } else {
      result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

std::string shell_quoted(std::string_view text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("-_./:@,+=").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!text.empty() && std::all_of(text.begin(), text.end(), is_plain)) return std::string(text);
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

std::vector<std::string> shell_words(std::string_view command) {
  std::vector<std::string> words;
  bool in_word = false;
  char quote = 0;
  for (std::size_t i = 0; i < command.size(); ++i) {
    const char c = command[i];
    if (quote == 0 && std::isspace(static_cast<unsigned char>(c)) != 0) {
      in_word = false;
      continue;
    }
    if (!in_word) words.emplace_back();
    in_word = true;
    const bool escapes =
        c == '\\' && i + 1 < command.size() && quote != '\'' &&
        (quote == 0 || std::string_view("\"\\$`").find(command[i + 1]) != std::string_view::npos);
    if (escapes) {
      words.back() += command[++i];
    } else if (c == quote || (quote == 0 && (c == '\'' || c == '"'))) {
      quote = quote == 0 ? c : '\0';
    } else {
      words.back() += c;
    }
  }
  if (quote != 0) reject("a {} is not closed in `{}`", quote, command);
  return words;
}

std::vector<std::string> split(std::string_view text, std::string_view separators) {
  std::vector<std::string> pieces;
  std::size_t begin = text.find_first_not_of(separators);
  while (begin != std::string_view::npos) {
    const std::size_t end = text.find_first_of(separators, begin);
    pieces.emplace_back(text.substr(begin, end - begin));
    begin = text.find_first_not_of(separators, end);
  }
  return pieces;
}

Count parse_count(std::string_view text) {
  Count value = 0;
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (status == std::errc::result_out_of_range) reject("'{}' is too large", text);
  const std::string suffix = lower_case(text.substr(end - text.data()));
  if (status != std::errc() || value < 0 || !(suffix.empty() || suffix == "k" || suffix == "m")) {
    reject("'{}' is not a whole number such as 512 or 32k", text);
  }
  return suffix.empty() ? value : product(value, suffix == "k" ? kKiB : kMiB);
}

std::string counted(Count count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::size_t width_of(std::string_view text) {
  return std::count_if(text.begin(), text.end(), [](char c) { return (c & 0xC0) != 0x80; });
}

std::string shortened(std::string_view text, std::size_t width) {
  if (width_of(text) <= width) return std::string(text);
  const auto offset_of = [&](std::size_t character) {
    std::size_t at = 0;
    while (at < text.size() && ((text[at] & 0xC0) == 0x80 || character-- > 0)) ++at;
    return at;
  };
  // Names that begin alike mostly differ at their ends.
  const std::size_t kept = std::max<std::size_t>(width, 3) - 3;
  const std::size_t head = kept * 2 / 5;
  return fmt::format("{}...{}", text.substr(0, offset_of(head)),
                     text.substr(offset_of(width_of(text) - (kept - head))));
}

std::string first_few(const std::vector<std::string>& items) {
  constexpr std::size_t kShown = 4;
  constexpr std::size_t kLongest = 70;
  std::string text;
  for (std::size_t i = 0; i < std::min(kShown, items.size()); ++i)
    text += (i > 0 ? ", " : "") + shortened(items[i], kLongest);
  return items.size() > kShown ? fmt::format("{} and {} more", text, items.size() - kShown) : text;
}

std::string did_you_mean(std::string_view name, const std::vector<std::string>& known) {
  constexpr std::size_t kLongest = 100;
  const std::string typed = lower_case(name.substr(0, kLongest));
  std::size_t least = 1 + std::clamp<std::size_t>(typed.size() / 3, 1, 3);
  std::string nearest;
  for (const std::string& candidate : known) {
    // Edits between their beginnings; a swap of neighbours is one.
    const std::string other = lower_case(candidate.substr(0, kLongest));
    std::vector edits(typed.size() + 1, std::vector<std::size_t>(other.size() + 1));
    for (std::size_t i = 0; i <= typed.size(); ++i) {
      for (std::size_t j = 0; j <= other.size(); ++j) {
        edits[i][j] =
            i == 0 || j == 0
                ? i + j
                : std::min({edits[i - 1][j] + 1, edits[i][j - 1] + 1,
                            edits[i - 1][j - 1] + (typed[i - 1] != other[j - 1] ? 1 : 0)});
        if (i > 1 && j > 1 && typed[i - 1] == other[j - 2] && typed[i - 2] == other[j - 1])
          edits[i][j] = std::min(edits[i][j], edits[i - 2][j - 2] + 1);
      }
    }
    if (edits.back().back() >= std::min(least, other.size())) continue;
    least = edits.back().back();
    nearest = candidate;
  }
  return nearest.empty() ? "" : fmt::format(" (did you mean '{}'?)", nearest);
}

std::string with_commas(Count count) {
  std::string digits = std::to_string(count);
  for (Count at = std::ssize(digits) - 3; at > (count < 0 ? 1 : 0); at -= 3) digits.insert(at, ",");
  return digits;
}

std::string three_digits(double value) {
  if (value == 0 || !std::isfinite(value)) return fmt::format("{}", value);
  // 9.996 rounds to 10.0, which has one decimal fewer.
  const int exponent = static_cast<int>(std::floor(std::log10(std::abs(value) / 0.9995)));
  return fmt::format("{:.{}f}", value, std::max(0, 2 - exponent));
}

std::string format_si(double value, std::string_view unit) {
  constexpr std::array kPrefixes{"", "k", "M", "G", "T", "P", "E"};
  std::size_t prefix = 0;
  for (; std::abs(value) >= 999.5 && prefix + 1 < kPrefixes.size(); ++prefix) value /= 1000;
  return fmt::format("{} {}{}", three_digits(value), kPrefixes[prefix], unit);
}

std::string format_bytes(Count bytes) {
  return bytes < 1000 ? fmt::format("{} B", bytes) : format_si(static_cast<double>(bytes), "B");
}

std::string format_seconds(double seconds) {
  constexpr std::array kUnits{"s", "ms", "us", "ns"};
  std::size_t unit = 0;
  for (; seconds != 0 && std::abs(seconds) < 0.9995 && unit + 1 < kUnits.size(); ++unit) {
    seconds *= 1000;
  }
  return fmt::format("{} {}", three_digits(seconds), kUnits[unit]);
}

}  // namespace rooftree
