#pragma once

#include "ggml/backend/pages.h"
#include "ggml/backend/program_cache.h"
#include "kernels/cpu/isa.h"

namespace rooftree::ggml {

// The best one, or that of kIsaVariable. Throws if the processor has no such set.
const InstructionSet& chosen_instruction_set();

// What ggml calls a back end: it runs one graph at a time. Each llama.cpp context has its own.
class Stream {
 public:
  // llama.cpp gives its thread pool only to the CPU back end, and then at once tells every back end
  // the number of threads, the CPU's last. These two are told of what the CPU's gets.
  static void overhear_threadpool(Threadpool* threadpool);
  static void overhear_threads(int threads);

  void set_threads(int threads);
  void set_abort(AbortCallback callback, void* data);
  Status compute(Graph* graph);

 private:
  Status compute_on(Graph* graph, int threads);
  Status run(Program& program, Team& team, AbortCallback abort);

  int threads_ = 0;  // 0 is as many as the CPU back end was last given
  Threadpool* threadpool_ = nullptr;
  AbortCallback abort_ = nullptr;
  void* abort_data_ = nullptr;

  ProgramCache programs_;
  std::uint64_t weights_revision_ = 0;  // for which those were made
  std::map<int, Team> teams_;           // by size: prompts and generation may have their own
  std::optional<Pages> scratch_;        // only grows
};

}  // namespace rooftree::ggml
