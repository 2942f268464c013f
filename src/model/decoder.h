#pragma once

#include <map>

#include "base/warning.h"
#include "model/model.h"
#include "ops/parallelism.h"
#include "ops/workload.h"

namespace rooftree {

struct StepShape {
  Count batch = 1;
  Count tokens = 1;    // new, per sequence
  Count position = 0;  // of the first new token
  Count capacity = 1;  // positions that the cache can hold, per sequence
  // A windowed layer's cache is a ring of its window and so many more; by default, `tokens`.
  std::optional<Count> ring_spare = {};
  ElementType kv = ElementType::kF16;
  bool all_logits = false;  // otherwise the head runs on each sequence's last token
  // The layers whose inputs are kept for a drafter. The number of layers stands for the last
  // output.
  std::vector<Count> captured_layers = {};
  // The rest is for counting only.
  ElementType dtype = ElementType::kF32;  // of activations
  Count devices = 1;  // the workload is that of the busiest one in a tensor-parallel split
  // With a layout, the step includes its communication. `batch` is then that of one of the `dp`
  // copies, and the experts see the tokens of `batch_of_all` sequences.
  std::optional<Parallelism> layout = {};
  Count batch_of_all = 0;
  // A serving engine's step, whose sequences may differ. It runs every layer on every token.
  std::vector<Sequences> ragged = {};

  // Sets `ragged`, and the batch and the lengths to match.
  void set_sequences(std::vector<Sequences> groups);
  // In groups of equal lengths.
  std::vector<Sequences> sequences() const;
  Count rows() const;  // new tokens, over the batch
  // What all the sequences hold of `cache` after the step.
  Count bytes_in(const CacheGrowth& cache) const;
};

// One of the weights that a step uses, with all its experts.
struct StoredTensor {
  std::string name;  // GGUF's
  ElementType type = ElementType::kF32;
  Count cols = 0;  // 0 if it is no matrix
  Count values = 0;
  Count bytes = 0;
};

// What one layer keeps of a sequence, on one device.
struct LayerMemory {
  std::vector<CacheGrowth> caches;
  Count state_bytes = 0;  // for the whole batch
};

struct DecoderStep {
  Workload workload;
  // Of the whole model.
  Count parameters = 0;         // tied weights once
  Count active_parameters = 0;  // without the experts that one token does not use
  Count weight_bytes = 0;
  Count kv_cache_bytes = 0;  // what it needs to keep after the step, windows capped
  Count state_bytes = 0;     // of recurrent layers
  ElementType main_weight_type = ElementType::kF32;
  std::vector<StoredTensor> tensors;
  // Of one device.
  Count device_weight_bytes = 0;
  Count device_state_bytes = 0;
  std::vector<CacheGrowth> device_caches;
  // For placing a step on several devices.
  std::map<Count, LayerMemory> layer_memory;
  // One device's weights up to the start of each layer, and of the head.
  std::vector<Count> weight_bytes_before;
  std::vector<Count> layer_of_call;                           // the head's is the number of layers
  std::map<int, std::vector<std::size_t>> tensors_of_matrix;  // into `tensors`, by buffer
  std::vector<Warning> warnings;
};

// Needs no weights, but checks the shapes of those that the model has. Steps of one model have the
// same buffers in the same order.
DecoderStep build_step(const Model& model, const StepShape& shape);

}  // namespace rooftree
