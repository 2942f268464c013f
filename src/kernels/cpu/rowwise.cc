// The kernels that go through their rows one by one, and need no scratch. An operator has one if
// there is a run_rows() for it.

#include <cmath>

#include "kernels/cpu/launch.h"
#include "kernels/cpu/panels.h"
#include "kernels/cpu/planners.h"
#include "kernels/cpu/sum_rows.h"

namespace rooftree::cpu {
namespace {

// Only a plan whose operands outgrow the caches has this setting.
bool bypasses_cache(const Launch& launch) { return !launch.plan.settings.empty(); }

template <class Body>
void for_each_row(const Launch& launch, Count rows, Count values_each, const Body& body) {
  launch.executor.for_items(rows, values_each, [&](Range range) {
    for (Count row = range.begin; row < range.end; ++row) body(row);
    if (bypasses_cache(launch)) launch.simd.finish_writes();
  });
}

// One row, from operand `a` to operand `y`.
template <class Operator>
RowArgs row_args(const Launch& launch, const Operator& op, Count row, int a, int y) {
  const View& input = launch.operands[a];
  return {.type = op.dtype,
          .count = op.cols,
          .a = input.at(row, op.cols),
          .y = launch.operands[y].at(row, op.cols),
          .bypass_cache = bypasses_cache(launch) && input.data != launch.operands[y].data,
          .next = row + 1 < op.rows ? input.at(row + 1, op.cols) : nullptr};
}

template <int kInputs, Count kFlops>
void run_per_value(const Launch& launch, const PerValue<kInputs, kFlops>& op,
                   SimdKernels::RowFunction function, float constant = 0) {
  for_each_row(launch, op.rows, op.cols, [&](Count row) {
    RowArgs args = row_args(launch, op, row, Elementwise::kA, kInputs);
    if (kInputs == 2) args.b = launch.operands[Elementwise::kB].at(row, op.cols);
    args.constant = constant;
    function(args);
  });
}

void run_rows(const Launch& launch, const Swiglu& op) {
  run_per_value(launch, op, launch.simd.swiglu);
}
void run_rows(const Launch& launch, const Geglu& op) {
  run_per_value(launch, op, launch.simd.geglu);
}
void run_rows(const Launch& launch, const Gelu& op) {
  run_per_value(launch, op, launch.simd.geglu);
}
void run_rows(const Launch& launch, const Softmax& op) {
  run_per_value(launch, op, launch.simd.softmax, -INFINITY);
}
void run_rows(const Launch& launch, const Softcap& op) {
  run_per_value(launch, op, launch.simd.softcap, static_cast<float>(op.cap));
}
void run_rows(const Launch& launch, const Add& op) {
  run_per_value(launch, op, launch.simd.add,
                op.scaled ? *launch.operands[Add::kScale].as<float>() : 1);
}

void norm_row(const Launch& launch, const RmsNorm& op, RowArgs args) {
  args.b = op.gain ? launch.operands[RmsNorm::kGain].data : nullptr;
  args.constant = static_cast<float>(op.eps);
  launch.simd.rms_norm(args);
}

void run_rows(const Launch& launch, const RmsNorm& op) {
  for_each_row(launch, op.rows, op.cols, [&](Count row) {
    norm_row(launch, op, row_args(launch, op, row, RmsNorm::kX, RmsNorm::kY));
  });
}

// The sum is read back while it is in cache.
void run_rows(const Launch& launch, const AddRmsNorm& both) {
  const RmsNorm& op = both.norm;
  for_each_row(launch, op.rows, op.cols, [&](Count row) {
    RowArgs args = row_args(launch, op, row, AddRmsNorm::kX, AddRmsNorm::kY);
    std::byte* sums = launch.operands[AddRmsNorm::kSum].at(row, op.cols);
    launch.simd.add({.type = op.dtype,
                     .count = op.cols,
                     .a = args.a,
                     .b = launch.operands[AddRmsNorm::kResidual].at(row, op.cols),
                     .y = sums,
                     .constant = 1});
    args.a = sums;
    norm_row(launch, op, args);
  });
}

void run_rows(const Launch& launch, const LayerNorm& op) {
  for_each_row(launch, op.rows, op.cols, [&](Count row) {
    RowArgs args = row_args(launch, op, row, LayerNorm::kX, LayerNorm::kY);
    args.b = launch.operands[LayerNorm::kGain].data;
    args.c = launch.operands[LayerNorm::kBias].data;
    args.constant = static_cast<float>(op.eps);
    launch.simd.layer_norm(args);
  });
}

void run_rows(const Launch& launch, const Logsumexp& op) {
  const View& y = launch.operands[Logsumexp::kResult];
  const bool has_targets = std::holds_alternative<CrossEntropy>(launch.op);
  for_each_row(launch, op.rows, op.cols, [&](Count row) {
    RowArgs args = row_args(launch, op, row, Elementwise::kA, Elementwise::kA);
    if (has_targets) {
      const std::int32_t target = *launch.operands[CrossEntropy::kTargets].ids(row, 1);
      launch.simd.widen(op.dtype, args.a + target * y.element_bytes, 1, &args.constant);
    }
    const float result = launch.simd.logsumexp(args);
    launch.simd.store_as(op.dtype, &result, 1, y.at(row, 1), y.element_bytes);
  });
}

void run_rows(const Launch& launch, const Rope& op) {
  const Count cols = op.heads * op.head_dim;
  const View& x = launch.operands[Rope::kX];
  const View& y = launch.operands[Rope::kY];
  for_each_row(launch, op.batch * op.tokens, cols, [&](Count token) {
    launch.simd.rope({.type = op.dtype,
                      .x = x.at(token, cols),
                      .y = y.at(token, cols),
                      .frequencies = launch.operands[Rope::kFrequencies].as<float>(),
                      .heads = op.heads,
                      .head_dim = op.head_dim,
                      .dims = op.turned(),
                      .position = op.offset + token % op.tokens,
                      .neighbours = op.neighbours,
                      .bypass_cache = bypasses_cache(launch) && x.data != y.data});
  });
}

void run_affine(const Launch& launch, const AffineArrays& op, void (*function)(const AffineArgs&)) {
  const AffineType form = op.form();
  const Count groups = op.cols / form.group;
  for_each_row(launch, op.rows, op.cols, [&](Count row) {
    function({op.dtype, op.cols, form.bits, form.group,
              launch.operands[AffineArrays::kValues].at(row, op.cols),
              reinterpret_cast<std::uint8_t*>(
                  launch.operands[AffineArrays::kCodes].at(row, op.cols / 8 * form.bits)),
              launch.operands[AffineArrays::kScales].at(row, groups),
              launch.operands[AffineArrays::kBiases].at(row, groups)});
  });
}

void run_rows(const Launch& launch, const Quantize& op) {
  run_affine(launch, op, launch.simd.quantize_affine);
}
void run_rows(const Launch& launch, const Dequantize& op) {
  run_affine(launch, op, launch.simd.dequantize_affine);
}

// Values that pass through the stack at a time: a multiple of every block's.
constexpr Count kChunk = 1024;

// The table is in panels, as a tied output head needs it, so it is held once.
void run_rows(const Launch& launch, const Embedding& op) {
  const PanelLayout layout({op.weights, op.vocabulary, op.cols}, 1);
  const View& y = launch.operands[Embedding::kY];
  for_each_row(launch, op.tokens, op.cols, [&](Count token) {
    std::array<float, kChunk> values;
    for (Count first = 0; first < op.cols; first += kChunk) {
      const std::span part(values.data(), std::min(kChunk, op.cols - first));
      layout.unpack_row(
          launch.operands[Embedding::kTable].data + layout.panel_bytes * first / op.cols,
          *launch.operands[Embedding::kIds].ids(token, 1), part);
      if (op.scale != 1)
        launch.simd.scale(static_cast<float>(op.scale), std::ssize(part), part.data());
      launch.simd.store_as(op.dtype, part.data(), std::ssize(part),
                           y.at(token, op.cols) + first * y.element_bytes, y.element_bytes);
    }
  });
}

float value_at(const Launch& launch, ElementType type, const View& view, Count index) {
  float value = 0;
  launch.simd.widen(type, view.at(index, 1), 1, &value);
  return value;
}

// Each choice is the first largest score that is left. A NaN is never chosen while a number is
// left.
void run_rows(const Launch& launch, const Route& op) {
  const View& shares = launch.operands[Route::kShares];
  for_each_row(launch, op.rows, op.experts * op.top_k, [&](Count row) {
    std::array<float, kChunk> scores;
    launch.simd.widen(op.dtype, launch.operands[Route::kScores].at(row, op.experts), op.experts,
                      scores.data());
    auto* ids = reinterpret_cast<std::int32_t*>(launch.operands[Route::kIds].at(row, op.top_k));
    for (Count rank = 0; rank < op.top_k; ++rank) {
      std::int32_t best = -1;
      for (std::int32_t id = 0; id < op.experts; ++id) {
        const bool is_better = best < 0 || scores[id] > scores[best] || std::isnan(scores[best]);
        if (is_better && std::find(ids, ids + rank, id) == ids + rank) best = id;
      }
      ids[rank] = best;
    }
    const auto weight_of = [&](Count id) { return std::exp(scores[id] - scores[ids[0]]); };
    float total = 0;
    for (Count i = 0; i < (op.normalize ? op.top_k : op.experts); ++i)
      total += weight_of(op.normalize ? ids[i] : i);
    for (Count rank = 0; rank < op.top_k; ++rank) {
      const float share =
          weight_of(ids[rank]) / total *
          (op.bias ? value_at(launch, op.dtype, launch.operands[Route::kPerExpert], ids[rank]) : 1);
      launch.simd.store_as(op.dtype, &share, 1, shares.at(row * op.top_k + rank, 1),
                           shares.element_bytes);
    }
  });
}

void run_rows(const Launch& launch, const Combine& op) {
  for_each_row(launch, op.rows, op.top_k * op.cols, [&](Count row) {
    const auto term_of = [&](Count slot) {
      const Count route = row * op.top_k + slot;
      return Term{op.dtype, launch.operands[Combine::kX].at(route, op.cols),
                  value_at(launch, op.dtype, launch.operands[Combine::kShares], route)};
    };
    sum_rows(launch.simd, op.top_k, term_of, op.cols, op.dtype,
             launch.operands[Combine::kY].at(row, op.cols));
  });
}

using Runner = void (*)(const Launch&);

Runner runner_of(const Op& op) {
  return std::visit(
      []<class Operator>(const Operator& one) -> Runner {
        if constexpr (requires(const Launch& launch) { run_rows(launch, one); }) {
          return [](const Launch& launch) { run_rows(launch, std::get<Operator>(launch.op)); };
        }
        return nullptr;
      },
      op);
}

std::optional<Refusal> refuse_form(const Op& op) {
  if (const auto* rope = std::get_if<Rope>(&op); rope != nullptr && rope->turned() > kMaxRopeDim)
    return Refusal{
        fmt::format("head_dim={} is above the kernel's limit of {}", rope->turned(), kMaxRopeDim)};
  return refuse_row_form(op, kChunk);
}

}  // namespace

bool is_rowwise(const Op& op) { return runner_of(op) != nullptr; }

PlanResult plan_rowwise(const Op& any, const DeviceDescription& device, const Tuning& /*tuning*/) {
  if (auto refusal = refuse_form(any)) return *refusal;
  const Count bytes = cost_of(any).bytes;
  Plan plan{.kernel = {}, .run = runner_of(any), .stages = {{"pass", bytes}}};
  if (!device.caches.empty() && bytes > device.cache_bytes()) plan.settings = {{"bypass_cache", 1}};
  return plan;
}

}  // namespace rooftree::cpu
