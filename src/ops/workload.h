#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "ops/op.h"

namespace rooftree {

// Rows of a WeightSource's tensor.
struct SourceRows {
  std::string tensor;
  Range rows = {};  // empty for all
};

// A tensor that calls read or write.
struct Buffer {
  std::string name;
  Role role = Role::kActivation;
  TensorSpec spec;
  Count slabs = 1;
  // Tensors of a WeightSource whose values, one after another, fill the buffer.
  std::vector<SourceRows> sources = {};
  // Or the values themselves. With neither, the buffer holds seeded values.
  std::vector<float> constant = {};
  IdRange ids = {};
  // A vector's stored values v become v * factor + addend.
  float factor = 1;
  float addend = 0;
  // It has no memory of its own, and is this buffer of another workload.
  std::optional<int> borrows = {};
};

// Where an operand lies in a buffer, in elements. With a `width`, the operand breaks after every
// `width` elements and resumes `stride` elements after the previous break: a slice of columns.
struct Binding {
  int buffer = 0;
  Count offset = 0;
  Count width = 0;
  Count stride = 0;
};

struct Call {
  std::string label;
  Op op;
  std::vector<Binding> bindings;  // one per operand
  Count first_token = 0;          // of the step's; later where the call sees only the last
};

// One step: calls that run in order.
struct Workload {
  std::vector<Buffer> buffers;
  std::vector<Call> calls;

  // The index of the buffer with this name, which exists.
  int find(std::string_view name) const;
};

// The caches of the layers that share a window, for one sequence.
struct CacheGrowth {
  Count bytes_per_position = 0;
  Count window = 0;  // the most positions that they keep; 0 is no limit

  Count positions_at(Count context) const {
    return window > 0 && window < context ? window : context;
  }
  Count bytes_at(Count context) const { return product(bytes_per_position, positions_at(context)); }
};

// A cache that is shorter than its sequence is a ring, with position p in slot p mod its capacity.
// That capacity is a multiple of this.
inline constexpr Count kRingMultiple = 64;

// The buffers of a decoder's step that its caller writes and reads.
inline constexpr std::string_view kTokensBuffer = "tokens";
inline constexpr std::string_view kLogitsBuffer = "logits";
inline constexpr std::string_view kFeaturesBuffer = "features";  // hidden states, side by side
// And those of a block drafter, with a row for each draft.
inline constexpr std::string_view kPreviousTokensBuffer = "previous tokens";
inline constexpr std::string_view kDraftLogitsBuffer = "draft logits";
inline constexpr std::string_view kConfidencesBuffer = "confidences";  // before the sigmoid

// One call, with a buffer of its own for each operand.
Workload workload_of(const Op& op);

// For each operand of each call, the distinct bytes touched from its previous use up to this one,
// when the step runs again and again.
std::vector<std::vector<Count>> reuse_distances(const Workload& workload);

// Weights as a model's files store them.
class WeightSource {
 public:
  virtual ~WeightSource() = default;
  virtual TensorSpec spec_of(const std::string& tensor) const = 0;
  // Copies those rows into `bytes`, which it resizes. Throws InputError if the file has shrunk.
  virtual void read(const std::string& tensor, Range rows, std::vector<std::byte>& bytes) const = 0;
};

}  // namespace rooftree
