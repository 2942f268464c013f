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

struct ResultSweep {
  Verification verification;
  double share = 1;  // of the results that were checked
};

// Checks the results that a step's only call has left, if it left its inputs alone: all of them
// where `budget` allows, since nothing is held, and otherwise a sample that `seed` chooses. It
// calls `show_life` several times a second.
ResultSweep sweep_results(const Step& step, Count budget, std::uint32_t seed,
                          const std::function<void()>& show_life);

// A GPU's timed replays let operators overlap, which verify_call() does not. Throws CheckError
// unless a replay ends in the same bits as the calls give one at a time.
void require_same_in_replay(const Step& step);

}  // namespace rooftree
