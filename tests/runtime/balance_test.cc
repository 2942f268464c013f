// How evenly the CPU kernels share a step among many threads. The real scheduling code runs, on
// inner loops that only count their work, and on threads that take turns by a simulated clock.

#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <limits>
#include <semaphore>
#include <thread>

#include "kernels/cpu/isa.h"
#include "kernels/cpu/kv_layout.h"
#include "ops/spec.h"
#include "runtime/fill.h"
#include "runtime/step.h"

namespace rooftree {
namespace {

// Only the thread with the earliest clock runs, so tasks go to whichever thread would be free
// first.
class SimulatedThreads final : public Executor {
 public:
  explicit SimulatedThreads(int threads) : Executor(threads, true) { current = this; }

  static void spend(Count work) { current->advance(work); }

  Count elapsed = 0;  // with a barrier after every launch

 private:
  static constexpr Count kDone = std::numeric_limits<Count>::max();
  static inline SimulatedThreads* current = nullptr;

  void advance(Count work) {
    if (clocks_.empty()) return static_cast<void>(elapsed += work);
    const int own = running_;
    clocks_[own] += work;
    latest_ = std::max(latest_, clocks_[own]);
    pass_turn();
    turns_[own].acquire();
  }

  void pass_turn() {
    running_ = static_cast<int>(std::ranges::min_element(clocks_) - clocks_.begin());
    if (clocks_[running_] != kDone) turns_[running_].release();
  }

  void launch(Function function, const void* context) override {
    clocks_.assign(size(), 0);
    latest_ = 0;
    while (std::ssize(turns_) < size()) turns_.emplace_back(0);
    std::vector<std::jthread> threads;
    threads.reserve(size());
    for (int thread = 0; thread < size(); ++thread) {
      threads.emplace_back([=, this] {
        turns_[thread].acquire();
        function(context, thread);
        clocks_[thread] = kDone;
        pass_turn();
      });
    }
    pass_turn();
    threads.clear();
    clocks_.clear();
    elapsed += latest_;
  }

  std::vector<Count> clocks_;
  std::deque<std::binary_semaphore> turns_;
  int running_ = 0;
  Count latest_ = 0;
};

// Work is counted in multiply-adds. Rounding an activation takes as long as about 50 of those in a
// tile, or 6 in a GEMV, which waits for memory.
SimdKernels counting_kernels() {
  SimdKernels kernels = *instruction_sets().back().kernels;
  kernels.quantize_row = [](const BlockFormat&, bool, const float*, Count k, ActivationRun*,
                            Count stride) { SimulatedThreads::spend(k * (stride == 1 ? 6 : 50)); };
  kernels.store_as = [](ElementType, const float*, Count, std::byte*, Count) {};
  kernels.multiply_rows = kernels.multiply_groups = [](const MatmulArgs& args) {
    SimulatedThreads::spend(args.rows * args.cols * args.depth);
  };
  kernels.attend = [](const AttendArgs& args) {
    Count blocks = 0;
    for (Count index = args.blocks.begin; index < args.blocks.end; ++blocks)
      index += 1 + ((index + 1) % args.stripe_blocks == 0 ? args.skipped_blocks : 0);
    SimulatedThreads::spend(blocks * cpu::kKvBlock * args.row_count *
                            (args.head_dim + args.value_dim));
  };
  kernels.attend_query = [](const QueryAttendArgs& args) {
    SimulatedThreads::spend(std::max<Count>(0, args.columns.size()) * args.kv_heads * args.group *
                            (args.cache.keys.dim + args.cache.values.dim));
  };
  return kernels;
}

double time_of(const std::vector<std::string>& specs, int threads) {
  const DeviceDescription machine{.name = "",
                                  .threads = threads,
                                  .machine_cores = threads,
                                  .caches = {{"L1", 32 * kKiB, 0}, {"L2", kMiB, 0}}};
  const SimdKernels simd = counting_kernels();
  CpuDevice memory(1);
  SimulatedThreads executor(threads);
  for (const std::string& spec : specs) {
    const PlannedStep planned = plan_step(parse_op(spec), machine);
    const Call& call = planned.workload.calls.front();
    BufferSet buffers(memory, planned.workload.buffers);
    if (std::holds_alternative<GatherMatmul>(call.op))
      fill_buffers(buffers, {.only = GatherMatmul::kIds});
    if (std::holds_alternative<MaskedAttention>(call.op))
      fill_buffers(buffers, {.only = MaskedAttention::kMask});
    std::vector<View> views;
    views.reserve(call.bindings.size());
    for (const Binding& binding : call.bindings) views.push_back(buffers.view(binding));
    const Allocation scratch = memory.allocate(planned.scratch_extent());
    planned.plans[0].run({call.op, planned.plans[0], views, scratch.get(), executor, simd});
  }
  return static_cast<double>(executor.elapsed);
}

// How much longer the work takes than one thread's time divided by the threads. That includes any
// work that stays on one thread, or that every thread repeats.
double imbalance(const std::vector<std::string>& specs, int threads) {
  return time_of(specs, threads) * threads / time_of(specs, 1) - 1;
}

// Decode is at a depth of 4,096.
std::vector<std::string> layer_of(bool has_experts, Count m) {
  const auto matmul = [&](Count n, Count k) {
    return fmt::format("matmul m={} n={} k={} weights=q4_K", m, n, k);
  };
  const auto experts = [&](Count n, Count k, const char* x) {
    return fmt::format("gather_matmul m={} n={} k={} experts=128 top_k=8 weights=q4_K x={}", m, n,
                       k, x);
  };
  const std::string attention =
      fmt::format("attention queries={} tokens={} q_heads=32 kv_heads={} head_dim=128", m,
                  m == 1 ? 4096 : m, has_experts ? 4 : 8);
  if (has_experts)
    return {matmul(5120, 2048), attention, matmul(2048, 4096), experts(1536, 2048, "token"),
            experts(2048, 768, "route")};
  return {matmul(6144, 4096), attention, matmul(4096, 4096), matmul(28672, 4096),
          matmul(4096, 14336)};
}

TEST(Balance, OfALayerOnManyThreads) {
  for (const bool has_experts : {false, true}) {
    for (const Count m : {1, 512}) {
      fmt::print("| {}, {} |", has_experts ? "Qwen3-30B-A3B" : "Llama 3.1 8B",
                 m == 1 ? "decode" : "prefill");
      for (const int threads : {4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128}) {
        const double excess = imbalance(layer_of(has_experts, m), threads);
        fmt::print(" {:.0f} |", 100 * excess);
        // Beyond these counts the matrices have too few panels, or the experts too few routes.
        if (threads <= (has_experts ? 16 : m == 1 ? 64 : 128)) {
          EXPECT_LT(excess, 0.1) << threads << " threads, m=" << m;
        }
        EXPECT_LT(excess, 0.5) << threads << " threads, m=" << m;
      }
      fmt::print("\n");
    }
  }
}

// 4,096 keys are 256 granules of 16, so at worst 96 threads take 3 where 2.67 would be perfect.
TEST(Balance, OfDecodeAttentionOnLlamaCppsCache) {
  for (const int threads : {4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128}) {
    EXPECT_LE(
        imbalance({"masked_attention tokens=4096 q_heads=32 kv_heads=4 head_dim=128"}, threads),
        0.125)
        << threads << " threads";
  }
}

TEST(Balance, ShowsThreadsThatHaveNothingToDo) {
  // Three panels of 32 rows take two turns on two threads, where 1.5 would be perfect.
  EXPECT_DOUBLE_EQ(imbalance({"matmul m=1 n=96 k=256"}, 2), 2 / 1.5 - 1);
}

}  // namespace
}  // namespace rooftree
