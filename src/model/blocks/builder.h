#pragma once

#include "model/decoder.h"
#include "model/weight_table.h"

// What the blocks of a decoder are written with.
namespace rooftree::blocks {

// A size in the whole model, and the part of it that the busiest device has.
struct Split {
  Count whole = 0;
  Count own = 0;

  Split operator*(Count factor) const { return {product(whole, factor), product(own, factor)}; }
  Split operator+(Split other) const { return {sum(whole, other.whole), sum(own, other.own)}; }
};
inline Split unsplit(Count size) { return {size, size}; }

// One of the matrices that a matmul applies to the same input.
struct Projection {
  Weight weight;
  Split rows;
  std::string_view label;
  MatrixKind kind = MatrixKind::kLinear;
};

// A matrix buffer, and how it is multiplied.
struct Matrix {
  int buffer = 0;
  TensorSpec spec;  // one expert's or head's, where it has several
  bool narrow = false;
  std::optional<ElementType> x_type = {};  // where the activations are rounded to another type
};

class Builder {
 public:
  Builder(const Model& model, const StepShape& step_shape);

  const DecoderConfig& config;
  StepShape shape;
  const ElementType dtype;
  Count rows;  // new tokens, over the batch
  const bool has_gguf_layout;
  WeightTable table;
  DecoderStep step;
  Count layer = 0;
  Count idle_parameters = 0;  // of the experts that one token does not use

  Split divided(Count size) const { return {size, ceil_div(size, shape.devices)}; }
  // `groups` serve `heads` in equal runs. A device has a copy of each that its heads need.
  Split groups_for(Split heads, Count groups);

  // The devices among which each expert's width is split.
  Count devices_per_expert() const {
    return shape.layout ? shape.layout->stage_devices() / shape.layout->ep : shape.devices;
  }
  // Tokens must travel to their experts.
  bool dispatches_tokens() const { return shape.layout && shape.layout->dp > 1; }
  Count own_weight_bytes() const { return table.bytes() - bytes_elsewhere_; }
  // The new tokens as one group, for operators that treat every token alike.
  Sequences new_tokens() const;

  // From here on, only each sequence's last token goes through.
  void keep_last_tokens();

  int add(Buffer buffer);
  // Layers share the activations of one name and size.
  int activations(std::string_view name, Count row_count, Count cols);
  Binding columns(int buffer, Count first, Count width) const;
  int frequencies(Count rotary_dim, bool windowed);
  // One value: `weight`'s if the files have it, and otherwise 1.
  int scalar(const Weight& weight);
  int scalar(float value);
  // Keys or values of this layer.
  int cache(Role role, Split heads, Count dim, Count window);
  // A further cache, with one vector of `dim` for every `positions_each` positions.
  int side_cache(Count dim, Count positions_each);
  std::pair<int, int> cache_of(Count owner) const;
  int state(const TensorSpec& whole, const TensorSpec& own);

  // Laid end to end.
  int vectors(Role role, const std::vector<WeightTensor>& tensors);
  int vector(const Weight& weight, Count size, bool bias = false);
  // Stacks `tensors`, each cut down to its entry of `own`, in each of `copies` experts or heads.
  Matrix matrix(const std::vector<WeightTensor>& tensors, const std::vector<TensorSpec>& own,
                Split copies = {1, 1});
  Matrix matrix(const Weight& weight, Split row_count, Split cols, MatrixKind kind,
                Split copies = {1, 1});

  void call(std::string label, const Op& op, std::vector<Binding> bindings);
  // Adds up the tensor-parallel devices' parts of `x`, which is as wide as the model.
  void sum_over_devices(int x);
  // `input_scale` multiplies x first, and `gain_scale` the result.
  void norm(std::string label, const Weight& weight, Count row_count, Count cols, Binding x,
            Binding y, double input_scale = 1, double gain_scale = 1);
  void multiply(std::string_view label, Count row_count, Binding x, const Matrix& weights,
                std::optional<int> bias, Binding y, Count batch = 1);
  // Writes the projections side by side in `y`. Neighbours of one type become one matmul, which
  // saves a launch each.
  void project(std::string_view block, Binding x, Count k, const std::vector<Projection>& parts,
               bool bias, int y);
  // The matmul that ends a block: each device has some of its inputs.
  void project_back(std::string_view label, Binding x, Split k, const Weight& weight, Count n,
                    bool bias, int y);

  DecoderStep finish() &&;

 private:
  void count_cache(Split bytes_per_position, Count window);

  bool loads_;             // its weights from files
  Count first_token_ = 0;  // see Call
  std::map<std::pair<std::string, Count>, int> shared_;
  std::map<std::pair<Count, Role>, int> caches_;
  Count bytes_elsewhere_ = 0;  // of weights on the other devices
};

// Each reads `x`, which is normed, and writes `y`.
void add_mixer(Builder& builder, const SelfAttention& layer, int x, int y);
void add_mixer(Builder& builder, const LatentAttention& layer, int x, int y);
void add_mixer(Builder& builder, const CompressedAttention& layer, int x, int y);
void add_mixer(Builder& builder, const KimiDelta& delta, int x, int y);
void add_mixer(Builder& builder, const ShortConv& conv, int x, int y);
void add_mixer(Builder& builder, const DeltaNet& net, int x, int y);
void add_mixer(Builder& builder, const Mamba& mamba, int x, int y);
void add_feed_forward(Builder& builder, const Layer& layer, Binding residual, int x, int y);

void add_side_weights(Builder& builder, const std::vector<SideWeight>& weights);
// Those tensors of a GGUF file's layer, or with -1 outside its layers, that no block has used and
// whose names give their roles. `only` picks one by its stem.
void add_leftover_weights(Builder& builder, Count layer, std::string_view only = {});

}  // namespace rooftree::blocks
