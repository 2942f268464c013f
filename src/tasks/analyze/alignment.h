// Gives the kernels of a traced step the operators of a model's own step.
#pragma once

#include <set>

#include "importers/serving/traced_kernels.h"
#include "model/decoder.h"

namespace rooftree {

struct Alignment {
  std::string mismatch;  // why the trace is not of this model; empty if it may be
  bool has_anchors = false;
  bool has_checked_shapes = false;                    // recorded matmuls agree with the model's
  std::optional<ElementType> other_weight_type = {};  // of one of those, if it is not the model's
  // The classes of matmul or attention whose kernels could not be told apart, and are priced
  // together.
  std::set<KernelClass> pooled;
};

// The attention kernels divide the step into layers. Between two of them, the kernels of one class
// take that class's operators in order, if they are as many. `traced` is changed only if it
// matches. Without `counts_attention`, the attention kernels get their role but no counts.
Alignment align(TracedStep& traced, const DecoderStep& step, Count vocabulary,
                bool counts_attention);

}  // namespace rooftree
