#pragma once

#include "analysis/series.h"
#include "tasks/floor/layouts.h"
#include "tasks/floor/offload.h"
#include "tasks/place.h"

namespace rooftree {

struct AnalyzeRequest {
  // One file, where "-" is standard input; or the traces of one job, as files or folders.
  std::vector<std::string> paths;
  Place place = {};
  std::optional<std::string> model = {};    // of a log or of a serving engine's trace
  std::optional<std::string> quant = {};    // that model's, for a benchmark's log
  std::optional<ElementType> weights = {};  // for a log that leaves the type out
  bool times_own_kernels = true;            // if the file was made on this machine's CPU
  // These three replace what a benchmark's log says.
  OffloadRequest offload = {};
  std::optional<ElementType> kv = {};
  std::optional<Count> devices = {};
  // These are for a serving engine's trace, and so is `kv`.
  std::optional<Parallelism> layout = {};
  StatedLinks links = {};
  std::optional<Count> context = {};
  std::optional<Count> batch = {};
};

// Assesses another program's log or trace, or a saved report again. Throws InputError.
Report analyze_file(AnalyzeRequest request, const Progress& progress = no_progress);

}  // namespace rooftree
