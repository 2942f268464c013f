#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

// Enough of ggml for the recorder to work on. Nodes take time, and compute nothing. The numbers of
// its operators are its own, as those of any version are.
namespace mock {

enum Type : int { kF32 = 0, kF16 = 1, kQ8 = 8, kI32 = 26 };
enum Usage : int { kActivations, kWeights, kOnDevice };
inline constexpr std::int32_t kComputeFlag = 16;

using Sizes = std::array<std::int64_t, 4>;

struct Tensor {
  Type type = kF32;
  Usage* buffer = nullptr;
  Sizes ne{};
  std::array<std::size_t, 4> nb{};
  int op = 0;
  std::array<std::int32_t, 16> op_params{};  // the first is milliseconds to sleep
  std::int32_t flags = 0;
#ifdef MOCK_OTHER_LAYOUT
  Tensor* gradient = nullptr;
#endif
  std::array<Tensor*, 10> src{};
  Tensor* view_src = nullptr;
  std::size_t view_offs = 0;
  void* data = nullptr;
  std::array<char, 64> name{};
};

using Graph = std::vector<Tensor*>;
using Callback = bool (*)(Tensor*, bool, void*);

struct Backend {
  const char* name;
  const char* device;
};

struct Scheduler {
  Backend* backend = nullptr;
  Callback callback = nullptr;
  void* data = nullptr;
};

struct Plan {
  std::size_t work_bytes = 0;
  void* work = nullptr;
  int threads = 1;
};

// It lives as long as the program.
Tensor* make(std::string_view op, std::string_view name, Type type, Sizes ne,
             const std::vector<Tensor*>& sources = {});
std::int64_t nodes_computed();

extern "C" {
int ggml_graph_compute(Graph* graph, Plan* plan);
int ggml_backend_graph_compute(Backend* backend, Graph* graph);
int ggml_backend_sched_graph_compute_async(Scheduler* scheduler, Graph* graph);
void ggml_backend_sched_set_eval_callback(Scheduler* scheduler, Callback callback, void* data);
}

}  // namespace mock
