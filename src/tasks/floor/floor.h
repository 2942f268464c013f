#pragma once

#include "analysis/series.h"
#include "tasks/floor/layouts.h"
#include "tasks/floor/offload.h"
#include "tasks/model_choice.h"
#include "tasks/place.h"

namespace rooftree {

struct DraftRequest {
  std::string drafter = "lookup";  // a model, or "lookup" for drafts that are free
  Count tokens = kDefaultDrafts;
  double acceptance = 0.7;  // the probability that a draft is right, given that those before it are
};

struct FloorRequest {
  ModelChoice model;
  Place place = {};
  Phase phase = Phase::kDecode;
  std::vector<Count> contexts = {kDefaultContext};
  std::vector<Count> batches = {};  // by default 1, or for `layouts` a range up to the largest
  std::optional<Count> steps = {};  // consecutive decode steps, as the cache grows
  Count devices = 1;                // each layer is split over these, without communication
  // By default f32, as in llama.cpp; but on a GPU, a checkpoint that is not GGUF has its own type.
  std::optional<ElementType> activations = {};
  std::optional<double> measured_tokens_per_second = {};  // over the whole batch
  std::optional<DraftRequest> drafts = {};
  // Choices to compare. Each list that is not empty replaces its value in `model` or `place`.
  std::vector<std::string> quants = {};
  std::vector<ElementType> kv_types = {};
  std::vector<MachineChoice> machines = {};
  OffloadRequest offload = {};
  std::optional<Parallelism> layout = {};
  std::optional<Count> layouts = {};  // compares every layout of so many devices
  StatedLinks links = {};
  std::optional<Count> prefill_tokens = {};  // of a prompt that joins a decode step
};

// One assessment for each choice, context and batch, from the model's shapes alone. Throws
// InputError.
Series compute_floors(const FloorRequest& request, const Progress& progress = no_progress);

}  // namespace rooftree
