#include <map>

#include "importers/torch/call.h"

namespace rooftree::torch {
namespace {

Collective of_tensor(const Argument& x, Count devices) {
  return {x.elements() / x.dim(-1), x.dim(-1), devices, *x.type};
}

Mapped all_reduce(const Call& call) { return {AllReduce{of_tensor(call.tensor(0), 2)}}; }

// The result comes first, and holds every rank's input.
Mapped all_gather(const Call& call) {
  const Argument& x = call.tensor(1);
  return {AllGather{of_tensor(x, call.tensor(0).elements() / std::max<Count>(1, x.elements()))}};
}

}  // namespace

Mapper collective_mapper(std::string_view name) {
  static const std::map<std::string_view, Mapper> kMappers{{"all_reduce", all_reduce},
                                                           {"inplace_all_reduce", all_reduce},
                                                           {"outplace_all_reduce", all_reduce},
                                                           {"_allgather_base", all_gather}};
  return kMappers.contains(name) ? kMappers.at(name) : nullptr;
}

}  // namespace rooftree::torch
