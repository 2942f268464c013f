// The kernels of one pass and no scratch. An operator has one if there is a pass_of() for it.

#include "gpu_kernels/launch.h"
#include "gpu_kernels/planners.h"
#include "gpu_kernels/programs.h"

namespace rooftree::gpu {
namespace {

enum class Spread { kByChunks, kByRows, kByGroups };

// A kernel, the operands of its slots, and the rest of its arguments.
template <class KernelArguments>
struct Pass {
  const char* kernel;
  Spread spread;
  Count rows;  // or thread blocks
  std::array<int, kOperandSlots> slots;
  KernelArguments arguments;
  Count fixed_floats = kThreads / 32;
};

constexpr int kNo = kAbsent;

RowArguments row_arguments(Count cols, double constant = 0, u32 form = 0, Count count = 0) {
  return {{}, {}, narrow(cols), form, narrow(count), 0, static_cast<float>(constant), 0};
}

Pass<RowArguments> per_value(const Elementwise& op, ValueForm form, bool has_b,
                             double constant = 1) {
  return {"elementwise", Spread::kByChunks, op.rows,
          has_b ? std::array{0, 1, 2, Add::kScale, kNo} : std::array{0, kNo, 1, kNo, kNo},
          row_arguments(op.cols, constant, form)};
}

auto pass_of(const Add& op) { return per_value(op, kAdd, true); }
auto pass_of(const Swiglu& op) { return per_value(op, kSwiglu, true); }
auto pass_of(const Geglu& op) { return per_value(op, kGeglu, true); }
auto pass_of(const Gelu& op) { return per_value(op, kGelu, false); }
auto pass_of(const Softcap& op) { return per_value(op, kSoftcap, false, op.cap); }

Pass<RowArguments> pass_of(const RmsNorm& op) {
  return {"rms_norm",
          Spread::kByRows,
          op.rows,
          {0, op.gain ? 1 : kNo, 2, 3, 4},
          row_arguments(op.cols, op.eps)};
}
auto pass_of(const AddRmsNorm& op) {
  Pass<RowArguments> pass = pass_of(op.norm);
  pass.kernel = "add_rms_norm";
  return pass;
}

Pass<RowArguments> pass_of(const LayerNorm& op) {
  return {
      "layer_norm", Spread::kByRows, op.rows, {0, 1, 2, 3, kNo}, row_arguments(op.cols, op.eps)};
}

Pass<RowArguments> pass_of(const Softmax& op) {
  return {"softmax", Spread::kByRows, op.rows, {0, 1, kNo, kNo, kNo}, row_arguments(op.cols)};
}

// And cross_entropy.
Pass<RowArguments> pass_of(const Logsumexp& op) {
  return {"logsumexp", Spread::kByRows, op.rows, {0, 1, 2, kNo, kNo}, row_arguments(op.cols)};
}

Pass<RowArguments> pass_of(const Route& op) {
  return {"route",
          Spread::kByRows,
          op.rows,
          {0, 1, 2, 3, kNo},
          row_arguments(op.experts, 0, op.normalize ? 1 : 0, op.top_k),
          kThreads / 32 + kMostExperts};
}

Pass<RowArguments> pass_of(const Combine& op) {
  return {"combine",
          Spread::kByChunks,
          op.rows,
          {0, 1, 2, kNo, kNo},
          row_arguments(op.cols, 0, 0, op.top_k)};
}

Pass<RowArguments> pass_of(const Embedding& op) {
  RowArguments arguments = row_arguments(op.cols, op.scale);
  arguments.packing = RowLayout(op.weights, op.cols).packing;
  return {"embedding", Spread::kByChunks, op.tokens, {0, 1, 2, kNo, kNo}, arguments};
}

Pass<TokenArguments> pass_of(const Rope& op) {
  const Count heads_in_group = std::max<Count>(1, kThreads / ceil_div(op.head_dim, 2));
  return {"rope",
          Spread::kByGroups,
          ceil_div(op.rows(), heads_in_group),
          {0, 1, 2, kNo, kNo},
          {{},
           narrow(op.rows()),
           narrow(op.heads),
           narrow(op.tokens),
           narrow(op.offset),
           narrow(op.turned()),
           op.neighbours ? 1U : 0U}};
}

Pass<TokenArguments> pass_of(const KvStore& op) {
  return {"kv_store",
          Spread::kByGroups,
          product(2, op.batch, op.tokens),
          {0, 1, 2, 3, kNo},
          {{}, 0, narrow(op.kv_heads), narrow(op.tokens), narrow(op.offset), 0, 0}};
}

// Calls use(pass) if `op` has one, and says whether it has.
template <class Use>
bool with_pass(const Op& op, const Use& use) {
  return std::visit(
      [&](const auto& one) {
        if constexpr (requires { pass_of(one); }) use(pass_of(one));
        return requires { pass_of(one); };
      },
      op);
}

void enqueue_pass(const Launch& launch) {
  with_pass(launch.op, [&](const auto& pass) {
    const auto& slots = pass.slots;
    launch.dispatch_on(0, {slots[0], slots[1], slots[2], slots[3], slots[4]}, pass.arguments);
  });
}

template <class KernelArguments>
Dispatch dispatch_of_pass(const Pass<KernelArguments>& pass, const GpuLimits& limits) {
  if constexpr (std::is_same_v<KernelArguments, RowArguments>) {
    if (pass.spread == Spread::kByChunks)
      return dispatch_by_chunks(pass.kernel, pass.rows, pass.arguments.cols);
    return dispatch_of(rows_program(), pass.kernel, pass.rows, kThreads, pass.fixed_floats, limits);
  }
  return {&rows_program(), pass.kernel, pass.rows, kThreads};
}

}  // namespace

bool is_rowwise(const Op& op) {
  return with_pass(op, [](const auto& /*pass*/) {});
}

PlanResult plan_rowwise(const Op& any, const DeviceDescription& device, const Tuning& /*tuning*/) {
  if (auto refusal = refuse_row_form(any, kMostExperts)) return *refusal;
  Plan plan{.kernel = {}, .stages = {{"pass", cost_of(any).bytes}}, .enqueue = enqueue_pass};
  with_pass(any,
            [&](const auto& pass) { plan.dispatches = {dispatch_of_pass(pass, *device.gpu)}; });
  return plan;
}

}  // namespace rooftree::gpu
