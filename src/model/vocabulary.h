#pragma once

#include "model/model.h"

namespace rooftree {

// Throws InputError unless the two give their token ids the same meaning: the same spellings where
// both have them, in a GGUF file or a tokenizer.json, and as many ids but for a little padding.
void require_same_vocabulary(const Model& target, const Model& drafter);

}  // namespace rooftree
