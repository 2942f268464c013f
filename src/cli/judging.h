#pragma once

#include "cli/command.h"
#include "importers/imported.h"
#include "report/report.h"

namespace rooftree::cli {

Option no_proof_option();

// Finds the roofs for another program's times. Where it ran on this machine's processor, also times
// our own kernels at the shapes of its top rows.
Series judge_imports(std::vector<Imported> imports, bool ran_here, const Arguments& arguments);

}  // namespace rooftree::cli
