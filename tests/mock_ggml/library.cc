#include <algorithm>
#include <chrono>
#include <deque>
#include <thread>

#include "mock_ggml.h"

namespace mock {
namespace {

constexpr std::array kOps{"NONE",          "TRANSPOSE", "VIEW",    "MUL_MAT_ID", "GET_ROWS",
                          "GET_ROWS_BACK", "RMS_NORM",  "MUL_MAT", "MUL",        "FLASH_ATTN_EXT",
                          "SOFT_MAX",      "CONT",      "NEW_OP"};

std::int64_t computed = 0;

template <class T>
T* kept() {
  static std::deque<T> all;
  return &all.emplace_back();
}

}  // namespace

Tensor* make(std::string_view op, std::string_view name, Type type, Sizes ne,
             const std::vector<Tensor*>& sources) {
  auto* tensor = kept<Tensor>();
  tensor->type = type;
  tensor->ne = ne;
  tensor->nb[0] = type == kF16 ? 2 : 4;
  for (std::size_t i = 1; i < ne.size(); ++i) tensor->nb[i] = tensor->nb[i - 1] * ne[i - 1];
  tensor->op = static_cast<int>(std::find(kOps.begin(), kOps.end(), op) - kOps.begin());
  std::copy(sources.begin(), sources.end(), tensor->src.begin());
  name.copy(tensor->name.data(), tensor->name.size() - 1);
  auto* values = kept<std::vector<char>>();
  values->resize(op == "NONE" ? tensor->nb[3] * ne[3] : 1);
  tensor->data = values->data();
  return tensor;
}

std::int64_t nodes_computed() { return computed; }

struct InitParameters {
  std::size_t bytes;
  void* memory;
  bool no_alloc;
};

extern "C" {

const char* ggml_version() { return "0.0.7"; }
void* ggml_init(InitParameters /*parameters*/) { return &computed; }
void ggml_free(void* /*context*/) {}
Tensor* ggml_new_tensor_3d(void* /*context*/, Type type, std::int64_t a, std::int64_t b,
                           std::int64_t c) {
  return make("NONE", "", type, {a, b, c, 1});
}
Tensor* ggml_mul_mat(void* /*context*/, Tensor* a, Tensor* b) {
  return make("MUL_MAT", "", kF32, {a->ne[1], b->ne[1], b->ne[2], 1}, {a, b});
}
Tensor* ggml_transpose(void* /*context*/, Tensor* a) {
  Tensor* view = make("TRANSPOSE", "", a->type, {a->ne[1], a->ne[0], a->ne[2], 1}, {a});
  view->view_src = a;
  return view;
}
const char* ggml_get_name(const Tensor* tensor) { return tensor->name.data(); }
void* ggml_get_data(const Tensor* tensor) { return tensor->data; }
const char* ggml_op_name(int op) { return kOps.at(op); }
const char* ggml_op_desc(const Tensor* tensor) { return kOps.at(tensor->op); }
const char* ggml_type_name(Type type) {
  return type == kF32 ? "f32" : type == kF16 ? "f16" : type == kQ8 ? "q8_0" : "i32";
}

Graph* ggml_new_graph_custom(void* /*context*/, std::size_t /*size*/, bool /*gradients*/) {
  return kept<Graph>();
}
void ggml_build_forward_expand(Graph* graph, Tensor* node) {
  node->flags |= kComputeFlag;
  graph->push_back(node);
}
void ggml_graph_clear(Graph* graph) { graph->clear(); }
void ggml_graph_add_node(Graph* graph, Tensor* node) { graph->push_back(node); }
int ggml_graph_n_nodes(Graph* graph) { return static_cast<int>(graph->size()); }
Tensor* ggml_graph_node(Graph* graph, int index) { return graph->at(index); }

// A device's values are stored with every bit flipped, so that only this reads them right.
void ggml_backend_tensor_get(const Tensor* tensor, char* into, std::size_t offset,
                             std::size_t bytes) {
  const char* from = static_cast<const char*>(tensor->data) + offset;
  std::transform(from, from + bytes, into, [](char byte) { return static_cast<char>(~byte); });
}
bool ggml_backend_buffer_is_host(const Usage* buffer) { return *buffer != kOnDevice; }
int ggml_backend_buffer_get_usage(const Usage* buffer) { return *buffer; }
const char* ggml_backend_name(const Backend* backend) { return backend->name; }
Backend* ggml_backend_get_device(Backend* backend) { return backend; }
const char* ggml_backend_dev_description(const Backend* device) { return device->device; }
void ggml_backend_synchronize(Backend* /*backend*/) {}

int ggml_graph_compute(Graph* graph, Plan* /*plan*/) {
  for (const Tensor* node : *graph) {
    if ((node->flags & kComputeFlag) == 0 || std::string_view(kOps.at(node->op)) == "VIEW")
      continue;
    ++computed;
    std::this_thread::sleep_for(std::chrono::milliseconds(node->op_params[0]));
    volatile int spin = 0;
    while (spin < 2000) spin = spin + 1;
  }
  return 0;
}

int ggml_backend_graph_compute(Backend* /*backend*/, Graph* graph) {
  Plan plan;
  return ggml_graph_compute(graph, &plan);
}

Backend* ggml_backend_sched_get_tensor_backend(Scheduler* scheduler, Tensor* /*node*/) {
  return scheduler->backend;
}
void ggml_backend_sched_synchronize(Scheduler* /*scheduler*/) {}
void ggml_backend_sched_set_eval_callback(Scheduler* scheduler, Callback callback, void* data) {
  scheduler->callback = callback;
  scheduler->data = data;
}

int ggml_backend_sched_graph_compute_async(Scheduler* scheduler, Graph* graph) {
  Graph part;
  for (Tensor* node : *graph) {
    part.push_back(node);
    if (scheduler->callback == nullptr || !scheduler->callback(node, true, scheduler->data))
      continue;
    ggml_backend_graph_compute(scheduler->backend, &part);
    part.clear();
    if (!scheduler->callback(node, false, scheduler->data)) return 0;
  }
  return ggml_backend_graph_compute(scheduler->backend, &part);
}

}  // extern "C"
}  // namespace mock
