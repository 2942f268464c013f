#include "gpu_kernels/planners.h"

namespace rooftree::gpu {

const KernelTable& kernels() {
  static const KernelTable kTable{
      {
          {Matmul::kName, "gemv_rows", plan_gemv_rows},
          {Matmul::kName, "mma", plan_mma_matmul, {"depth_warps"}},
          {Matmul::kName, "cublas", plan_cublas, {"slice_rows"}},
          {Matmul::kName, "tiled", plan_tiled_matmul},
          {Matmul::kName, "split_k", plan_split_k, {"partitions"}},
          {GatherMatmul::kName, "mma", plan_mma_gather, {"depth_warps"}},
          {GatherMatmul::kName, "gather", plan_gather_matmul},
          {Attention::kName, "split_kv", plan_split_kv, {"partitions", "tile_tokens"}},
          {Attention::kName, "tiled", plan_tiled_attention, {"tile_tokens"}},
          {Attention::kName, "staged", plan_staged, {"partitions", "value_tile"}},
          {"", "rowwise", plan_rowwise, {}, is_rowwise},
      },
      refuse_beyond_limits};
  return kTable;
}

}  // namespace rooftree::gpu
