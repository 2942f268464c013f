#pragma once

#include "cli/command.h"
#include "kernels/plan.h"

namespace rooftree::cli {

struct BenchCase {
  Op op;
  KernelChoice choice;
  std::string name;  // the values of the lists that made it
};

struct BenchSweep {
  std::string shared;  // the operator, and the keys that have one value
  std::vector<BenchCase> cases;
};

// Every combination of the lists among the operator's keys, --kernel and --tune. In a sweep, a
// kernel is given only the settings that it has.
BenchSweep given_cases(const Arguments& arguments, const DeviceDescription& device);

}  // namespace rooftree::cli
