#include "ggml/ledger/outcome.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

namespace rooftree::ggml {
namespace {

std::string why_unused(const Outcome& outcome) {
  if (!outcome.refusal.empty()) return outcome.refusal;
  if (outcome.exit_status != 0 && outcome.graphs == 0 && outcome.scheduled_matmuls == 0)
    return fmt::format("the program ended with status {} before it ran a model",
                       outcome.exit_status);
  if (outcome.instruction_set.empty())
    return "the program never asked a shared ggml library for its devices. If it ran a model "
           "with llama.cpp, build that with -DBUILD_SHARED_LIBS=ON";
  if (!outcome.gpu.empty())
    return fmt::format(
        "llama.cpp prefers the GPU {}. To run on the CPU with Rooftree instead, add -dev {}",
        outcome.gpu, kBackendName);
  if (outcome.graphs > 0) return "Rooftree has a kernel for none of the operators that ran";
  return "the program ran nothing on the Rooftree device. If it ran a model, remove -ngl 0 and "
         "-dev none; in llama-cpp-python, pass n_gpu_layers=-1 and flash_attn=True";
}

// The quantized types of which no matmul was native.
std::set<std::string> delegated_types(const std::vector<NodeCount>& counts) {
  std::set<std::string> types;
  for (const NodeCount& count : counts) {
    const bool is_float = count.type == "f32" || count.type == "f16" || count.type == "bf16";
    if (count.op.starts_with("MUL_MAT") && !is_float) types.insert(count.type);
  }
  for (const NodeCount& count : counts) {
    if (count.op.starts_with("MUL_MAT") && count.is_native) types.erase(count.type);
  }
  return types;
}

// Empty if nearly all of the model was on our device. A graph that was cancelled is not counted
// there.
std::string placed_elsewhere(const Outcome& outcome) {
  std::uint64_t here = 0;
  for (const NodeCount& count : outcome.counts)
    here += count.op.starts_with("MUL_MAT") ? count.nodes : 0;
  if (100 * here >= 95 * outcome.scheduled_matmuls) return "";
  return fmt::format("; but llama.cpp put only {}% of the matmuls there, {}",
                     100 * here / outcome.scheduled_matmuls,
                     outcome.gpu.empty()
                         ? "so check -ngl, -ot and --fit"
                         : fmt::format("beside the GPU {}. With -dev {} it puts all there",
                                       outcome.gpu, kBackendName));
}

}  // namespace

Outcome::Outcome(const Ledger& ledger)
    : ggml_version(ledger.ggml_version.get()),
      instruction_set(ledger.instruction_set.get()),
      refusal(ledger.refusal.get()),
      gpu(ledger.gpu.get()),
      graphs(ledger.graphs),
      scheduled_matmuls(ledger.scheduled_matmuls),
      counts(ledger.counts()) {}

std::uint64_t Outcome::nodes(bool is_native) const {
  std::uint64_t total = 0;
  for (const NodeCount& count : counts) total += count.is_native == is_native ? count.nodes : 0;
  return total;
}

std::string Outcome::summary() const {
  const std::uint64_t native = nodes(true);
  if (native == 0) return "nothing was accelerated: " + why_unused(*this);
  const std::uint64_t all = native + nodes(false);
  std::string line =
      fmt::format("Rooftree's {} kernels ran {}% of the {} graph nodes on its device (ggml {})",
                  instruction_set, 100 * native / all, all, ggml_version);
  line += placed_elsewhere(*this);
  if (const std::set<std::string> types = delegated_types(counts); !types.empty())
    line += fmt::format("; matmuls on {} weights ran on ggml's kernels", fmt::join(types, ", "));
  const auto ran = [&](std::string_view op) {
    return std::any_of(counts.begin(), counts.end(),
                       [&](const NodeCount& count) { return count.op == op; });
  };
  if (ran("SOFT_MAX") && ran("SET_ROWS") && !ran("FLASH_ATTN_EXT"))
    line += "; attention was not accelerated, since flash attention is off: add -fa 1";
  return line;
}

}  // namespace rooftree::ggml
