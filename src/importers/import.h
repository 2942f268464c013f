// The one way in for every file of timings, whichever program wrote it.
#pragma once

#include <variant>

#include "importers/formats.h"
#include "importers/input.h"
#include "importers/logs/bench_log.h"
#include "records/saved_report.h"

namespace rooftree {

struct ImportedFile {
  // Empty (std::monostate) if the input is in none of the formats.
  using Contents = std::variant<std::monostate, SavedReport, std::vector<Imported>, BenchLog>;

  Contents contents;
  bool is_cut_off = false;  // its gzip data ends early
};

// Called only for a format that leaves out the weights' types, at most once.
using WeightHintSource = std::function<WeightHints()>;

// Recognises the format and reads it. Throws InputError for a damaged file of a known format.
ImportedFile import_stream(std::unique_ptr<ByteSource> bytes,
                           const WeightHintSource& weight_hints = {},
                           const TraceOptions& options = {});
// The same for a file, where "-" is standard input. Errors name the file.
ImportedFile import_file(const std::string& path, const WeightHintSource& weight_hints = {},
                         const TraceOptions& options = {});

// One line for each format, for help texts.
std::vector<std::string_view> format_descriptions();

}  // namespace rooftree
