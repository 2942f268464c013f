#include "importers/formats.h"

#include "base/text.h"
#include "importers/text_tables.h"

namespace rooftree {

bool is_own_document(std::string_view text) {
  return trimmed(text.substr(0, 4096)).starts_with('{') &&
         text.find("\"schema\"") != std::string::npos &&
         text.find("\"avg_ts\"") == std::string::npos;
}

std::vector<Imported> import_text(std::string_view text, WeightHints hints) {
  ImportText input{text, clean_lines(text), std::move(hints)};
  // JSON is read from the text, so that too has to lose its time stamps and colours.
  std::string cleaned;
  if (!text.starts_with(input.lines.front()) || text.find('\x1b') != std::string_view::npos) {
    for (const std::string& line : input.lines) cleaned.append(line).append("\n");
    input.text = cleaned;
  }
  for (const auto read : {read_vulkan_log, read_backend_ops, read_nsight_compute, read_nvbench,
                          read_google_benchmark, read_operator_table}) {
    if (std::vector<Imported> imports = read(input); !imports.empty()) return imports;
  }
  return {};
}

}  // namespace rooftree
