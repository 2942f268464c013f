#pragma once

#include "analysis/series.h"
#include "importers/imported.h"
#include "tasks/floor/layouts.h"
#include "tasks/place.h"

namespace rooftree {

struct ImportContext {
  Place place;
  bool ran_here = false;  // known to have run on this machine, whatever the steps say
  bool times_own_kernels = true;
  StatedLinks links = {};
};

// Finds the roofs for another program's steps and assesses them. If they ran on this machine's CPU,
// it also times our kernels at the shapes of the operators with the most time to gain.
Series assess_imported_steps(std::vector<Imported> steps, const ImportContext& context,
                             const Progress& progress);

}  // namespace rooftree
