#pragma once

#include "records/generation.h"
#include "runtime/generator.h"

namespace rooftree {

// Runs `generator` to its end, and fills in the tokens, the times and the counts of
// `result.drafting`, if it has that. With `baseline`, each step's tokens are decoded again plainly
// straight after it, so that both ways meet the same load.
void run_generation(Generator& generator, bool baseline, const Progress& progress,
                    Generation& result);

}  // namespace rooftree
