#pragma once

#include "records/profile.h"
#include "runtime/step.h"

namespace rooftree {

struct CallCheck {
  Verification verification;
  Count scratch_touched_bytes = 0;
  Count overrun_bytes = 0;  // that it wrote in the scratch block, outside its regions
};

// Runs one call on what its inputs hold now, and compares it with the float64 reference: all of the
// output if that means reading at most `budget` values, otherwise its ends and a seeded sample.
// Scratch is poisoned first; writing past a region fails the call. `run` may wrap the call.
CallCheck verify_call(const Step& step, std::size_t call, Count budget,
                      const std::function<void()>& run = {});

}  // namespace rooftree
