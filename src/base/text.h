#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/count.h"

namespace rooftree {

std::string lower_case(std::string_view text);

// Without the spaces, tabs and line ends around it.
std::string trimmed(std::string_view text);

// Control characters and bytes that are not UTF-8 become \xNN, so that a name taken from a file
// cannot steer a terminal.
std::string printable(std::string_view text);

// As one word of a POSIX shell; unchanged if it is one already.
std::string shell_quoted(std::string_view text);

// The words of a command as a shell would part them, by its quotes and backslashes alone: nothing
// is expanded. Throws InputError for a quote that is not closed.
std::vector<std::string> shell_words(std::string_view command);

// The pieces between any of `separators`, empty ones left out.
std::vector<std::string> split(std::string_view text, std::string_view separators);

// A whole number from 0 up, with an optional binary suffix: "32k" is 32768 and "1m" 1048576.
Count parse_count(std::string_view text);

// "1 thread", "2 threads".
std::string counted(Count count, std::string_view noun);

// At most `width` characters, with "..." for those left out of the middle.
std::string shortened(std::string_view text, std::size_t width);

// Characters of UTF-8.
std::size_t width_of(std::string_view text);

// "a, b, c, d and 7 more".
std::string first_few(const std::vector<std::string>& items);

// For a name that is none of `known`: " (did you mean 'x'?)", or nothing if none is near.
std::string did_you_mean(std::string_view name, const std::vector<std::string>& known);
inline std::string did_you_mean(std::string_view name, const std::vector<std::string_view>& known) {
  return did_you_mean(name, std::vector<std::string>(known.begin(), known.end()));
}

// "1,234,567".
std::string with_commas(Count count);

// Three significant digits, without an exponent: "0.0123", "12.3", "1234".
std::string three_digits(double value);

// Decimal prefixes: format_si(2.5e10, "B/s") is "25.0 GB/s".
std::string format_si(double value, std::string_view unit);
std::string format_bytes(Count bytes);
// "12.3 ms", in s, ms, us or ns.
std::string format_seconds(double seconds);

}  // namespace rooftree
