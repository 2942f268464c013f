#pragma once

#include <optional>

#include "base/progress.h"
#include "runtime/buffers.h"

namespace rooftree {

struct FillOptions {
  const WeightSource* source = nullptr;  // for the buffers that name sources
  bool seed_cache = true;                // false leaves keys and values zero
  std::uint32_t seed = 0;
  float spread = 1;              // of seeded activations and biases
  std::optional<int> only = {};  // the one buffer to fill
};

// Gives every buffer its values: from the source, converted to the buffer's type and packed; its
// constant; or seeded ones, scaled so that activations stay near 1.
void fill_buffers(BufferSet& buffers, const FillOptions& options = {},
                  const Progress& progress = no_progress);

}  // namespace rooftree
