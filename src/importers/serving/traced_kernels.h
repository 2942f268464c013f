// Kernels as a trace records them, and the rows that their times are added to.
#pragma once

#include <map>
#include <memory>
#include <unordered_set>

#include "importers/serving/kernel_names.h"
#include "importers/serving/step_work.h"
#include "importers/torch/call.h"
#include "records/profile.h"

namespace rooftree {

// An operator at one shape. The kernels that point to it make one row.
struct Attribution {
  std::string name;
  Op op = Opaque();
  torch::Doubt doubt = torch::Doubt::kNone;
  std::string detail = {};
  std::vector<Count> reuse_bytes = {};  // empty if they are not known

  bool is_priced() const { return !std::holds_alternative<Opaque>(op); }
};
using SharedAttribution = std::shared_ptr<const Attribution>;

struct TracedKernel {
  static constexpr Count kOwnCall = -1;
  static constexpr Count kNotReplayed = -1;

  std::shared_ptr<const KernelName> name;  // null in a capture that does not give it
  SharedAttribution row;
  Count call = kOwnCall;        // the kernels of one call of an operator share this number
  Count replay = kNotReplayed;  // and those of one launch of a graph share this one
  Count nanoseconds = 0;
};

// The launches that were captured into one graph, in order.
using Capture = std::vector<TracedKernel>;

// The step of median length among those of one kind.
struct TracedStep {
  StepWork work;
  std::vector<TracedKernel> kernels;  // in the order of their starts
};

class RowTally {
 public:
  void add(const TracedKernel& kernel);
  void add(const SharedAttribution& row, Count calls, Count nanoseconds);
  // Replaces the profile's rows, and warns of what had to be assumed.
  void write_to(Profile& profile) const;

 private:
  struct Tally {
    SharedAttribution row;
    Count calls = 0;
    Count kernels = 0;
    double nanoseconds = 0;
    std::map<const KernelName*, double> by_kernel = {};
  };
  Tally& tally_of(const SharedAttribution& row);

  std::vector<Tally> tallies_;
  std::map<const Attribution*, std::size_t> places_;
  std::unordered_set<Count> calls_;
};

// Sets the rows and the step of `profile`.
void describe_step(const TracedStep& step, Profile& profile);

// Gives replayed kernels the operators that launched them when their graph was captured. Returns
// whether any graph was among the captures.
bool apply_captures(const std::vector<Capture>& captures, TracedStep& step);

}  // namespace rooftree
