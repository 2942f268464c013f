#pragma once

#include "model/decoder.h"
#include "runtime/feature_drafter.h"

namespace rooftree {

// One model's part in `generate`.
struct SequenceNeeds {
  Count prompt_tokens = 1;
  Count positions = 1;  // that are ever run
  Count drafts = 0;
  ElementType kv = ElementType::kF16;
  std::optional<Count> ring = {};  // by default the window, the drafts and a chunk of the prompt
  KernelChoice choice = {};        // for decoding
  std::vector<Count> captured_layers = {};  // for a block drafter
};

// `model` and `device` outlive the result. Throws InputError for a ring that is too small.
SequenceSetup setup_for(const Model& model, const SequenceNeeds& needs,
                        const DeviceDescription& device);

// For a block drafter, beside the target that `target` sets up with `needs`.
FeatureDrafterSetup drafter_setup_for(const Model& drafter, const SequenceSetup& target,
                                      const SequenceNeeds& needs, const DeviceDescription& device);

}  // namespace rooftree
