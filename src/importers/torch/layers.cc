// Norms, activations and look-ups: PyTorch's own, and the fused ones of vLLM, SGLang and AITER.

#include <map>

#include "base/error.h"
#include "importers/torch/call.h"

namespace rooftree::torch {
namespace {

Elementwise rows_of(const Argument& x, Count cols) {
  if (cols < 1) reject("the rows are empty");
  return {x.elements() / cols, cols, *x.type};
}

// The second argument lists the last dimensions, over which the norm is taken.
Elementwise normalized(const Call& call) {
  const std::vector<Count> shape = call.has_tensor(1) ? std::vector<Count>() : call.integers(1);
  Count cols = shape.empty() ? call.tensor(0).dim(-1) : 1;
  for (const Count size : shape) cols = product(cols, size);
  return rows_of(call.tensor(0), cols);
}

Mapped layer_norm(const Call& call) {
  const Elementwise x = normalized(call);
  return {LayerNorm{x.rows, x.cols, x.dtype}};
}

RmsNorm norm_of(const Call& call) {
  const Elementwise x = normalized(call);
  return {.rows = x.rows,
          .cols = x.cols,
          .dtype = x.dtype,
          .gain = call.has_tensor(1) || call.has_tensor(2)};
}

Mapped rms_norm(const Call& call) { return {norm_of(call)}; }
Mapped add_rms_norm(const Call& call) { return {AddRmsNorm{norm_of(call)}}; }

// The result comes first, and is half as wide as the input.
template <class Gated>
Mapped gated(const Call& call) {
  const Argument& y = call.tensor(0);
  if (call.tensor(1).elements() != product(2, y.elements()))
    reject("the input is not twice the result");
  return {Gated{{rows_of(y, y.dim(-1))}}};
}

Mapped softmax(const Call& call) {
  const Argument& x = call.tensor(0);
  const std::vector<Count> axis = call.integers(1);
  return {Softmax{{rows_of(x, x.dim(axis.empty() ? -1 : static_cast<int>(axis[0])))}}};
}

Mapped embedding(const Call& call) {
  const Argument& table = call.tensor(0);
  return {
      Embedding{call.tensor(1).elements(), table.dim(0), table.dim(1), *table.type, *table.type}};
}

// Positions, queries, keys, and a head's size.
Mapped rotary_embedding(const Call& call) {
  const Count tokens = call.tensor(0).elements();
  const Count head_dim = call.integer(3);
  const Count values =
      sum(call.tensor(1).elements(), call.has_tensor(2) ? call.tensor(2).elements() : 0);
  if (tokens < 1 || head_dim < 1) reject("there are no heads");
  return {Rope{.tokens = tokens,
               .heads = values / tokens / head_dim,
               .head_dim = head_dim,
               .dtype = *call.tensor(1).type}};
}

}  // namespace

Mapper layer_mapper(std::string_view name) {
  static const std::map<std::string_view, Mapper> kMappers{{"native_layer_norm", layer_norm},
                                                           {"rms_norm", rms_norm},
                                                           {"_fused_rms_norm", rms_norm},
                                                           {"rmsnorm", rms_norm},
                                                           {"add_rmsnorm", add_rms_norm},
                                                           {"fused_add_rmsnorm", add_rms_norm},
                                                           {"fused_add_rms_norm", add_rms_norm},
                                                           {"silu_and_mul", gated<Swiglu>},
                                                           {"gelu_and_mul", gated<Geglu>},
                                                           {"gelu_tanh_and_mul", gated<Geglu>},
                                                           {"_softmax", softmax},
                                                           {"_safe_softmax", softmax},
                                                           {"_log_softmax", softmax},
                                                           {"embedding", embedding},
                                                           {"rotary_embedding", rotary_embedding}};
  return kMappers.contains(name) ? kMappers.at(name) : nullptr;
}

}  // namespace rooftree::torch
