#include "ggml/backend/lowering.h"

#include <string_view>

#include "ggml/backend/process_ledger.h"

namespace rooftree::ggml {
namespace {

struct NativeOp {
  std::string_view name;
  StepMaker* make;
  int typed_source = -1;  // whose type the ledger gives, in place of the result's
};

constexpr std::array<NativeOp, 15> kNativeOps{{{"MUL_MAT", matmul_step, 0},
                                               {"MUL_MAT_ID", experts_step, 0},
                                               {"FLASH_ATTN_EXT", attention_step, 1},
                                               {"SSM_CONV", convolution_step},
                                               {"GATED_DELTA_NET", delta_rule_step},
                                               {"RMS_NORM", rms_norm_step},
                                               {"ADD", add_step},
                                               {"MUL", multiply_step},
                                               {"SWIGLU", swiglu_step},
                                               {"GEGLU", geglu_step},
                                               {"ROPE", rope_step},
                                               {"SILU", silu_step},
                                               {"SET_ROWS", set_rows_step},
                                               {"GET_ROWS", get_rows_step},
                                               {"CPY", copy_step}}};

const NativeOp* native_op_of(const Tensor& node) {
  const std::string_view name = Ggml::get().op_description(&node);
  for (const NativeOp& op : kNativeOps) {
    if (op.name == name) return &op;
  }
  return nullptr;
}

void count_node(const Tensor& node, bool is_native, Lowering& lowering) {
  const Ggml& ggml = Ggml::get();
  const NativeOp* op = native_op_of(node);
  const Tensor& typed = op != nullptr && op->typed_source >= 0 ? *node.src[op->typed_source] : node;
  ++lowering.tally[&process_ledger().counter(ggml.op_description(&node), ggml.type_name(typed.type),
                                             is_native)];
}

// `packed` is the first source, if a step reads that in panels.
void note_uses(const Tensor& node, const Tensor* packed, WeightUses& uses) {
  if (packed != nullptr) uses.packed.push_back(packed);
  if (node.view_src != nullptr) uses.plain.push_back(node.view_src);
  for (const Tensor* source : std::span(node.src).subspan(packed != nullptr ? 1 : 0)) {
    if (source == nullptr) continue;
    const Tensor* whole = source->view_src != nullptr ? source->view_src : source;
    if (whole->op == 0) uses.plain.push_back(whole);
  }
}

}  // namespace

Lowering lower(Graph* graph, const DeviceDescription& device) {
  const Ggml& ggml = Ggml::get();
  std::vector<Tensor*> nodes;
  for (int index = 0; index < ggml.graph_size(graph); ++index) {
    if (Tensor* node = ggml.graph_node(graph, index); ggml.has_work(*node)) nodes.push_back(node);
  }
  Lowering lowering;
  for (std::size_t index = 0; index < nodes.size();) {
    Tensor* node = nodes[index];
    const Tensor* next = index + 1 < nodes.size() ? nodes[index + 1] : nullptr;
    const NativeOp* op = native_op_of(*node);
    std::optional<Step> step = op != nullptr ? op->make({*node, next, device}) : std::nullopt;
    for (const std::size_t end = index + (step ? step->nodes : 1); index < end; ++index) {
      count_node(*nodes[index], step.has_value(), lowering);
      note_uses(*nodes[index], step ? step->packed : nullptr, lowering.weights);
    }
    lowering.instructions.push_back(step ? Instruction(std::move(*step)) : node);
  }
  return lowering;
}

}  // namespace rooftree::ggml
