#pragma once

#include "analysis/roofline.h"

namespace rooftree {

// Where a step stops fitting, and where its costs change places. All are for one device.
struct Limits {
  Count needed_bytes = 0;
  std::optional<bool> fits;  // not known without the machine's memory
  bool fits_host = true;     // if not, `fits` is false too
  // At this batch; 0 if not even the weights fit. Nothing if any context does, or `fits` is not
  // known.
  std::optional<Count> longest_context;
  // At this context, over all devices. Not known for an offloaded model or a mixed step.
  std::optional<Count> largest_batch;
  // These two are for decoding. The first context at which a step reads more keys and values than
  // weights; nothing if windows keep it from that.
  std::optional<Count> kv_passes_weights_context;
  // The first batch at which multiplying by the weights takes as long as reading them from main
  // memory; nothing without compute roofs, or if the weights stay in a cache.
  std::optional<Count> compute_bound_batch;
};

// `profile` has a step.
Limits limits_of(const Profile& profile, const std::optional<Machine>& machine);

}  // namespace rooftree
