#pragma once

#include <string>
#include <variant>
#include <vector>

#include "ops/affine.h"
#include "ops/attention.h"
#include "ops/collectives.h"
#include "ops/custom.h"
#include "ops/elementwise.h"
#include "ops/embedding.h"
#include "ops/experts.h"
#include "ops/generic.h"
#include "ops/indexer.h"
#include "ops/kv_store.h"
#include "ops/layer_norm.h"
#include "ops/masked_attention.h"
#include "ops/matmul.h"
#include "ops/recurrent.h"
#include "ops/rms_norm.h"
#include "ops/rope.h"
#include "ops/softmax.h"

namespace rooftree {

// Every operator. A new one is its own files and its name here.
using Op = std::variant<Matmul, Attention, RmsNorm, Rope, Swiglu, Add, Embedding, KvStore,
                        GatherMatmul, Route, Combine, LayerNorm, Geglu, SigmoidGate, Gelu, Relu2,
                        Softcap, CausalConv, DeltaRule, MambaScan, Softmax, Logsumexp, CrossEntropy,
                        AddRmsNorm, Quantize, Dequantize, Pointwise, Copy, Reduce, MaskedAttention,
                        Indexer, AllReduce, AllGather, AllToAll, Send, Custom, Opaque>;

struct Cost {
  Count flops = 0;
  Count bytes = 0;
  // A count that is not known is 0 here, and null in a report.
  bool has_flops = true;
  bool has_bytes = true;
};

std::string_view name_of(const Op& op);
std::vector<Operand> operands_of(const Op& op);
Cost cost_of(const Op& op);
std::string flops_formula(const Op& op);

// Throws InputError that names the operator, the key and its value.
void validate(const Op& op);

Arithmetic arithmetic_of(const Op& op);

// Null unless the operator moves data between devices.
const Collective* as_collective(const Op& op);
// Of a collective.
LinkTraffic link_traffic_of(const Op& op, Node node);

// The precision that the operator's error bound allows for, in words.
std::string precision_of(const Op& op);

// Only the operators that have kernels have references.
Pieces pieces_of(const Op& op);
Expected reference_of(const Op& op, const OperandReader& inputs, Count piece);

// Moves an operator that depends on the sequence position so that its first token is `position`.
void seek(Op& op, Count position);

}  // namespace rooftree
