// The traces of one job: a file for each rank, and perhaps one of the graphs' capture.
#pragma once

#include "base/progress.h"
#include "importers/formats.h"

namespace rooftree {

// Reads files and folders. One that cannot be read is left out with a warning, unless all are.
// Throws InputError.
std::vector<Imported> read_traces(const std::vector<std::string>& paths,
                                  const TraceOptions& options, const Progress& progress);

// Gives the steps the shapes from the captures, and drops a trace that only holds those.
void use_captures(std::vector<Imported>& imports);

}  // namespace rooftree
