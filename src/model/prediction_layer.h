#pragma once

#include "model/model.h"

namespace rooftree {

// One of a model's own multi-token-prediction layers, as a draft model to count. Throws InputError
// if it has none.
Model prediction_layer_of(const Model& model);

}  // namespace rooftree
