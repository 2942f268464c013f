#pragma once

#include "model/model.h"

namespace rooftree {

// Throws InputError unless the two give their token ids the same meaning: as many ids, and the same
// spellings where both have them, in a GGUF file or a tokenizer.json.
void require_same_vocabulary(const Model& target, const Model& drafter);

}  // namespace rooftree
