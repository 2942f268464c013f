#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ops/op.h"

namespace rooftree::torch {

// One input of an operator, as the profiler recorded it.
struct Argument {
  std::optional<ElementType> type;  // nothing unless it is a tensor
  std::vector<Count> dims;
  std::vector<Count> strides;            // empty in older traces
  std::vector<std::vector<Count>> list;  // the dims of each tensor of a list
  std::string value;                     // a scalar's, as text; empty in older traces

  Count elements() const;
  // Fewer, where a dimension was expanded.
  Count distinct_elements() const;
  // Counted from the end if negative. Throws InputError if there is none.
  Count dim(int index) const;
};

// A profiler's name for a tensor's type, such as "c10::BFloat16".
std::optional<ElementType> type_named(std::string_view name);

struct Call {
  std::string name;
  std::vector<Argument> arguments;

  // These throw InputError if the call has no such argument.
  const Argument& tensor(std::size_t index) const;
  Count integer(std::size_t index) const;
  // A list such as "[-1, 2]"; empty for None.
  std::vector<Count> integers(std::size_t index) const;

  bool has_tensor(std::size_t index) const {
    return index < arguments.size() && arguments[index].type;
  }
  bool is_true(std::size_t index) const {
    return index < arguments.size() && arguments[index].value == "True";
  }
};

// What had to be assumed to count a call.
// With kStepLengths, the operator is an Attention that still lacks its lengths.
enum class Doubt { kNone, kMask, kLengths, kType, kInPlace, kStepLengths };

struct Mapped {
  Op op;
  Doubt doubt = Doubt::kNone;
};

// Opaque for an operator that is not known, or whose arguments are not the expected ones.
// `usual_type` stands for the tensors of a list, whose type the profiler leaves out.
Mapped map_call(const Call& call, ElementType usual_type);

// Whether map_call() knows the name.
bool is_priced(std::string_view name);
// Views, allocations, and wrappers that only choose another operator.
bool is_bookkeeping(std::string_view name);

// The parts of map_call(), by an operator's name without its namespace. Null if it is not theirs.
using Mapper = Mapped (*)(const Call&);
Mapper matmul_mapper(std::string_view name);
Mapper attention_mapper(std::string_view name);
Mapper layer_mapper(std::string_view name);
Mapper tensor_mapper(std::string_view name);
Mapper compiled_mapper(std::string_view name);
// An all-reduce does not record its ranks, so its operator has 2 until the trace's header is read.
Mapper collective_mapper(std::string_view name);

}  // namespace rooftree::torch
