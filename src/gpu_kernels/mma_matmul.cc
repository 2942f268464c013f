// Matmuls and gathers on our own tensor-core kernel: where there are too many rows for a GEMV, and
// too few to pay for the further passes over the weights that cuBLAS would need.

#include "gpu_kernels/matmul.h"
#include "gpu_kernels/planners.h"
#include "gpu_kernels/programs.h"

namespace rooftree::gpu {
namespace {

constexpr Count kWarps = kMmaThreads / 32;
// With more rows, cuBLAS is faster on an H100: after dequantizing the weights, or though it reads
// bf16 weights once for each part of the activations.
constexpr Count kMostQuantizedRows = 128;
constexpr Count kMostBf16Rows = kMmaSide;

template <class AnyMatmul>
constexpr bool kGathers = std::is_same_v<AnyMatmul, GatherMatmul>;

template <class AnyMatmul>
Count activation_parts(const AnyMatmul& op) {
  return op.weights == ElementType::kBf16 && op.dtype != op.weights ? PARTS_OF_F32(kAsBf16) : 1;
}

template <class AnyMatmul>
void enqueue_mma(const Launch& launch) {
  const auto& op = std::get<AnyMatmul>(launch.op);
  BoundMatmul bound = bind_tiles(launch, op, kMmaSide);
  bound.arguments.partitions = narrow(launch.setting(0));
  bound.arguments.parts = narrow(activation_parts(op));
  int stage = 0;
  if (kGathers<AnyMatmul>) group_routes(launch, stage++, kMmaSide, bound);
  launch.run_stage(stage++, bound.slots, bound.arguments);
  launch.run_stage(stage, bound.slots, bound.arguments);
}

// A warp is bound by its own latency, so the time goes as the waves of thread blocks times a warp's
// share of the depth. More warps on one row read more activations, and must gain a tenth.
Count usual_depth_warps(Count tiles, Count n, Count chunks, const GpuLimits& limits) {
  constexpr Count kBlocksPerUnit = 2;
  const auto time_with = [&](Count warps) {
    const Count blocks = product(tiles, ceil_div(n * warps, kWarps * kMmaSide));
    return product(ceil_div(blocks, kBlocksPerUnit * limits.units), ceil_div(chunks, warps));
  };
  Count best = 1;
  for (const Count warps : {2, 3, 6}) {
    if (product(10, time_with(warps)) < product(9, time_with(best))) best = warps;
  }
  return best;
}

template <class AnyMatmul>
PlanResult plan_mma(const AnyMatmul& op, const GpuLimits& limits, const Tuning& tuning) {
  if (!limits.has_mma()) return Refusal{"mma needs CUDA and the tensor cores of sm_80 or later"};
  if (auto refusal = refuse_types(op)) return *refusal;
  const Count tiles = tiles_of(op, kMmaSide);
  const Count chunks = ceil_div(op.k, kMmaDepth);
  const Count depth_warps =
      tuned(tuning, "depth_warps", usual_depth_warps(tiles, op.n, chunks, limits));
  if (kWarps % depth_warps != 0)
    return Refusal{fmt::format("depth_warps={} is not 1, 2, 3 or 6", depth_warps)};
  const Count arranged = product(2 * kMmaSide * kMmaDepth, activation_parts(op), tiles, chunks);
  const Count cols = kWarps / depth_warps * kMmaSide;

  Plan plan{
      .kernel = {}, .settings = {{"depth_warps", depth_warps}}, .enqueue = enqueue_mma<AnyMatmul>};
  plan.add_scratch("activations", arranged);
  if constexpr (kGathers<AnyMatmul>) add_grouping(op, kMmaSide, plan);
  plan.stages.push_back({"arrange", sum(op.operands()[AnyMatmul::kX].bytes, arranged)});
  plan.dispatches.push_back(
      {&mma_program(), "arrange_activations", product(2, tiles, chunks), kThreads});
  plan.stages.push_back(multiply_stage(op, kMmaSide, cols, arranged));
  plan.dispatches.push_back(
      dispatch_of(mma_program(), fmt::format("matmul_mma_{}", kernel_kind(op.weights)),
                  product(tiles, ceil_div(op.n, cols)), kMmaThreads, MMA_MATMUL_FLOATS, limits));
  return plan;
}

}  // namespace

PlanResult plan_mma_matmul(const Op& any, const DeviceDescription& device, const Tuning& tuning) {
  const auto& op = std::get<Matmul>(any);
  const bool splits_x = op.weights == ElementType::kBf16 && op.dtype == ElementType::kF32;
  if (is_float(op.weights) && !splits_x)
    return Refusal{"mma takes quantized weights, and bf16 ones with f32 activations"};
  const Count most_rows = splits_x ? kMostBf16Rows : kMostQuantizedRows;
  if (op.m > most_rows && device.gpu->has_blas)
    return Refusal{fmt::format("mma takes up to {} rows, not m={}", most_rows, op.m)};
  return plan_mma(op, *device.gpu, tuning);
}

PlanResult plan_mma_gather(const Op& any, const DeviceDescription& device, const Tuning& tuning) {
  const auto& op = std::get<GatherMatmul>(any);
  if (op.m <= kMostGemvRows || product(op.m, op.top_k) < product(kGemvRows, op.experts) ||
      op.experts > kMostExperts)
    return Refusal{fmt::format(
        "mma takes more than {} tokens, and up to {} experts that average {} routes or more",
        kMostGemvRows, Count{kMostExperts}, Count{kGemvRows})};
  if (op.weights == ElementType::kF32 ||
      (op.weights == ElementType::kF16 && op.dtype != op.weights))
    return Refusal{"mma takes quantized or bf16 weights, and f16 ones with f16 activations"};
  return plan_mma(op, *device.gpu, tuning);
}

}  // namespace rooftree::gpu
