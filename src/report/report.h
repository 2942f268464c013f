#pragma once

#include <string>

#include "analysis/assessment.h"
#include "records/catalogue.h"
#include "records/generation.h"

namespace rooftree {

enum class Format { kText, kMarkdown, kCsv, kJson, kHtml, kSvg };

// For text, Markdown and HTML. CSV and JSON always hold every row and column.
struct Detail {
  bool wide = false;     // every row, with its counts and rates
  bool explain = false;  // the arithmetic behind each row
};

std::string render(const Assessment& assessment, Format format, const Detail& detail = {});
// Several steps or runs side by side: a sweep, a benchmark's log, or the steps of a recording.
using Series = std::vector<Assessment>;
std::string render(const Series& series, Format format, const Detail& detail = {});
// Gives steps that have the same title a variant each, from what differs between them.
void tell_apart(Series& steps);
// Each once.
std::vector<Warning> warnings_of(const Series& series);

std::string render(const Machine& machine, Format format);

std::string render(const Generation& generation, Format format);

// What one of several machines gave: its roofs, a run, or why it has neither.
struct HostResult {
  std::string host;
  std::string error;
  std::optional<Machine> machine;
  std::optional<Assessment> assessment;
};
inline constexpr std::string_view kHostsSchema = "rooftree.hosts/1";
std::string render(const std::vector<HostResult>& hosts, Format format);
std::vector<Warning> warnings_of(const std::vector<HostResult>& hosts);

struct DeviceListing {
  std::string id;
  std::string name;
  int threads = 0;  // or compute units
  std::vector<std::string> instruction_sets = {};
  std::string kind = "cpu";
  std::string reason = {};  // why it cannot be used; it then has no name
};
std::string render(const std::vector<DeviceListing>& listed,
                   const std::vector<CatalogueEntry>& catalogue, Format format);

}  // namespace rooftree
