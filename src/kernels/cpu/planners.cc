#include "kernels/cpu/planners.h"

#include "kernels/cpu/simd_kernels.h"
#include "kernels/kernel_table.h"

const rooftree::KernelTable& rooftree::cpu_kernels() {
  static const KernelTable kTable{{
      {Matmul::kName, "gemv_rows", cpu::plan_gemv_rows, {"streams"}},
      {Matmul::kName, "tiled", cpu::plan_tiled_matmul, {"row_block", "depth_block", "panel_block"}},
      {Matmul::kName, "split_k", cpu::plan_split_k, {"partitions"}},
      {GatherMatmul::kName, "gather", cpu::plan_gather_matmul, {"streams"}},
      {Attention::kName, "split_kv", cpu::plan_split_kv, {"partitions"}},
      {Attention::kName, "tiled", cpu::plan_tiled_attention, {"query_tile"}},
      {Attention::kName, "staged", cpu::plan_staged, {"partitions", "value_tile"}},
      {MaskedAttention::kName, "tiled", cpu::plan_masked_tiles},
      {MaskedAttention::kName, "per_query", cpu::plan_per_query, {"partitions"}},
      {CausalConv::kName, "scan", cpu::plan_causal_conv},
      {DeltaRule::kName, "scan", cpu::plan_delta_rule},
      {KvStore::kName, "rowwise", cpu::plan_kv_store},
      {"", "rowwise", cpu::plan_rowwise, {}, cpu::is_rowwise},
  }};
  return kTable;
}

namespace rooftree::cpu {

Count streams_for(ElementType weights, Count rows, const DeviceDescription& device,
                  const Tuning& tuning) {
  constexpr Count kUsualStreams = 4;
  if (rows > (is_quantized(weights) ? kMostQuantizedStreamedRows : kMostStreamedRows)) return 1;
  const bool prefers_one =
      device.one_stream == OneStream::kAlways ||
      (device.one_stream == OneStream::kWithSubScales && block_format(weights).sub_values > 0);
  return std::min(kMostStreams, tuned(tuning, "streams", prefers_one ? 1 : kUsualStreams));
}

}  // namespace rooftree::cpu
