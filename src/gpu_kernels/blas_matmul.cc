// Matmuls of many rows, by cuBLAS. Tensor cores take 16-bit operands. Against float weights, f32
// activations go in as a sum of parts that keeps their precision. Quantized weights are dequantized
// to 16 bits, a slice at a time, and f32 activations are rounded to meet them.

#include "gpu_kernels/matmul.h"
#include "gpu_kernels/planners.h"
#include "gpu_kernels/programs.h"

namespace rooftree::gpu {
namespace {

enum RegionIndex { kWorkspace, kParts };
constexpr float kF16PartScale = 2048;
constexpr Count kUsualSliceBytes = 128 * kMiB;

// What cuBLAS multiplies. bf16 has the range of f32 activations, and loses less than 8 bits would.
ElementType operand_type(const Matmul& op) {
  if (is_float(op.weights)) return op.weights;
  return op.dtype == ElementType::kF16 ? op.dtype : ElementType::kBf16;
}

bool converts_x(const Matmul& op) { return operand_type(op) != op.dtype; }

Count parts_of(const Matmul& op) {
  return converts_x(op) && is_float(op.weights) ? PARTS_OF_F32(storage_of(op.weights)) : 1;
}

float part_scale(const Matmul& op) { return op.weights == ElementType::kF16 ? kF16PartScale : 1; }
Count part_stride(const Matmul& op) { return round_up(op.k, 8); }

// Returns the activations as cuBLAS reads them.
View converted_x(const Launch& launch, const Matmul& op) {
  if (!converts_x(op)) return launch.operands[Matmul::kX];
  RowArguments arguments{
      {}, {}, narrow(op.k), 0, narrow(parts_of(op)), narrow(op.batch * op.m), part_scale(op), 0};
  GpuSlots slots = launch.bind({Matmul::kX}, arguments.of);
  slots[1] = launch.region(kParts);
  arguments.of[1] = {static_cast<u64>(part_stride(op)), 1, storage_of(operand_type(op)),
                     narrow(op.k), 0};
  launch.dispatch(0, slots, arguments);
  launch.end_stage(0);
  return {launch.region(kParts), op.k, part_stride(op), 0, 2};
}

// Returns those rows of the weights as cuBLAS reads them.
View converted_weights(const Launch& launch, const Matmul& op, Range rows) {
  const RowLayout layout(op.stored_weights(), op.k);
  std::byte* stored = launch.operands[Matmul::kWeights].data + rows.begin * layout.bytes;
  if (is_float(op.weights)) return {stored, op.k, layout.bytes / info(op.weights).block_bytes};
  RowArguments arguments{{}, layout.packing, narrow(op.k), 0, 0, narrow(rows.size()), 0, 0};
  arguments.of[0].stride = layout.bytes;
  arguments.of[1].type = storage_of(operand_type(op));
  const int index = converts_x(op) ? 1 : 0;
  launch.dispatch(index, {stored, launch.last_region()}, arguments);
  launch.end_stage(index);
  return {launch.last_region()};
}

void enqueue_cublas(const Launch& launch) {
  const auto& op = std::get<Matmul>(launch.op);
  const Plan& plan = launch.plan;
  const ElementType type = operand_type(op);
  const Count slice_rows = is_float(op.weights) ? op.n : launch.setting(0);
  const View x = converted_x(launch, op);
  const View& y = launch.operands[Matmul::kY];
  for (u32 entry = 0; entry < op.batch; ++entry) {
    if (op.bias) {
      launch.dispatch_on(static_cast<int>(plan.dispatches.size()) - 1, {Matmul::kY, Matmul::kBias},
                         SumArguments{{}, 0, 0, 0, narrow(op.n), narrow(entry * op.m), entry});
    }
    for (Count first = 0; first < op.n; first += slice_rows) {
      const Count rows = std::min(slice_rows, op.n - first);
      const View w =
          converted_weights(launch, op, {entry * op.n + first, entry * op.n + first + rows});
      for (Count part = 0; part < parts_of(op); ++part) {
        launch.device.multiply(
            {.type = type == ElementType::kF32   ? BlasType::kF32
                     : type == ElementType::kF16 ? BlasType::kF16
                                                 : BlasType::kBf16,
             .f32_result = converts_x(op),
             .m = op.m,
             .n = rows,
             .k = op.k,
             .x = x.at((part * op.batch + entry) * op.m, op.k),
             .w = w.data,
             .y = y.at(entry * op.m, op.n) + first * y.element_bytes,
             .x_stride = x.row_stride(op.k),
             .w_stride = w.row_stride(op.k),
             .y_stride = y.row_stride(op.n),
             .alpha = part > 0 ? 1 / part_scale(op) : 1,
             .adds = op.bias || part > 0,
             .workspace = {launch.region(kWorkspace),
                           static_cast<std::size_t>(plan.regions[kWorkspace].bytes)}});
      }
      launch.end_stage(static_cast<int>(plan.stages.size()) - 1);
    }
  }
}

// Equal slices, in whole tiles of cuBLAS.
Count usual_slice_rows(const Matmul& op) {
  constexpr Count kTileRows = 256;
  return round_up(ceil_div(op.n, ceil_div(product(2, op.n, op.k), kUsualSliceBytes)), kTileRows);
}

}  // namespace

PlanResult plan_cublas(const Op& any, const DeviceDescription& device, const Tuning& tuning) {
  const auto& op = std::get<Matmul>(any);
  const Count architecture = device.gpu->architecture;
  if (!device.gpu->has_blas) return Refusal{"the device has no cuBLAS"};
  if (auto refusal = refuse_types(any)) return *refusal;
  if (op.x_type.value_or(op.dtype) != op.dtype || (converts_x(op) && op.dtype != ElementType::kF32))
    return Refusal{"cublas takes activations of the weights' type, or of f32"};
  if (operand_type(op) == ElementType::kBf16 && architecture < 80)
    return Refusal{"cublas would multiply in bf16, which needs sm_80"};

  const Count parts = parts_of(op);
  const std::vector<Operand> operands = op.operands();
  Count x_bytes = operands[Matmul::kX].bytes;
  Count weight_bytes = operands[Matmul::kWeights].bytes;
  Plan plan{.kernel = {}, .enqueue = enqueue_cublas};
  plan.add_scratch("workspace", (architecture >= 90 ? 32 : 4) * kMiB);  // as NVIDIA advises
  if (converts_x(op)) {
    plan.add_scratch("activations", product(2, parts, op.batch, op.m, part_stride(op)));
    plan.stages.push_back({"split", sum(x_bytes, plan.regions.back().bytes)});
    plan.dispatches.push_back(
        dispatch_by_chunks("split_activations", product(op.batch, op.m), op.k));
    x_bytes = plan.regions.back().bytes;
  }
  if (!is_float(op.weights)) {
    const Count rows = std::min(op.n, tuned(tuning, "slice_rows", usual_slice_rows(op)));
    const Count dequantized = product(2, op.batch, op.n, op.k);
    plan.settings = {{"slice_rows", rows}};
    plan.add_scratch("weights", product(2, rows, op.k));
    plan.stages.push_back({"dequantize", sum(weight_bytes, dequantized)});
    plan.dispatches.push_back({&rows_program(), "dequantize_weights",
                               ceil_div(product(ceil_div(rows, kExpandedRows), op.k / 8), kThreads),
                               kThreads});
    weight_bytes = dequantized;
    x_bytes = product(ceil_div(op.n, rows), x_bytes);
  }
  plan.stages.push_back({"multiply", sum(x_bytes, product(parts, weight_bytes), result_bytes(op),
                                         product(2 * parts - 2, operands[Matmul::kY].bytes))});
  if (op.bias) plan.dispatches.push_back(dispatch_by_chunks("sum_partials", op.m, op.n));
  return plan;
}

}  // namespace rooftree::gpu
