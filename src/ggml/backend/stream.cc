#include "ggml/backend/stream.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "ggml/backend/process_ledger.h"
#include "kernels/cpu/features.h"

namespace rooftree::ggml {
namespace {

thread_local Threadpool* overheard_threadpool = nullptr;
std::atomic<int> overheard_threads = 4;  // ggml's default

// More threads than the machine has would only take turns.
int team_size_for(int threads) {
  static const auto kProcessors = static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
  return std::min(threads, kProcessors);
}

DeviceDescription describe_team(const Team& team) {
  DeviceDescription device;
  device.threads = team.size();
  device.one_stream = one_stream_of(cpu_features().is_amd, cpu_features().avx512);
  static const Count kFirst = sysconf(_SC_LEVEL1_DCACHE_SIZE);
  static const Count kSecond = sysconf(_SC_LEVEL2_CACHE_SIZE);
  if (kFirst > 0 && kSecond > 0)
    device.caches = {{"L1", kFirst, kFirst * team.size()}, {"L2", kSecond, kSecond * team.size()}};
  return device;
}

}  // namespace

const InstructionSet& chosen_instruction_set() {
  static const char* const kName = std::getenv(kIsaVariable);
  static const InstructionSet kSet =
      available_instruction_sets(kName != nullptr ? kName : "").front();
  return kSet;
}

void Stream::overhear_threadpool(Threadpool* threadpool) { overheard_threadpool = threadpool; }

void Stream::overhear_threads(int threads) {
  overheard_threadpool = nullptr;  // it may be freed before another stream asks
  if (threads > 0) overheard_threads = threads;
}

void Stream::set_threads(int threads) {
  threads_ = threads;
  threadpool_ = overheard_threadpool;
}

void Stream::set_abort(AbortCallback callback, void* data) {
  abort_ = callback;
  abort_data_ = data;
}

Status Stream::compute(Graph* graph) {
  try {
    return compute_on(graph, threads_ > 0 ? threads_ : overheard_threads.load());
  } catch (const std::bad_alloc&) {
    return kAllocationFailed;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "rooftree: cannot run a graph: %s\n", error.what());
    return kFailed;
  }
}

Status Stream::compute_on(Graph* graph, int threads) {
  const int size = team_size_for(threads);
  Team& team = teams_.try_emplace(size, size, !cpu_features().has_unlike_cores).first->second;
  Weights& weights = Weights::get();
  for (;;) {
    auto held = weights.hold();
    if (std::exchange(weights_revision_, weights.revision()) != weights.revision())
      programs_.clear();
    ProgramCache::Entry& entry = programs_.entry_for(graph, size);
    if (!entry.program) {
      Lowering lowering = lower(graph, describe_team(team));
      if (!weights.suit(lowering.weights)) {
        held.unlock();
        weights.arrange(lowering.weights, size, [&](Step packing) {
          Program program({std::move(packing)}, size);
          run(program, team, nullptr);
        });
        continue;
      }
      entry = {std::make_unique<Program>(std::move(lowering.instructions), size),
               std::move(lowering.tally)};
    }
    const Status status = run(*entry.program, team, abort_);
    if (status == kFailed)
      std::fputs("rooftree: a graph names an expert or a cache row that does not exist\n", stderr);
    if (status != kSuccess) return status;
    ++process_ledger().graphs;
    for (const auto& [counter, nodes] : entry.tally) *counter += nodes;
    return kSuccess;
  }
}

Status Stream::run(Program& program, Team& team, AbortCallback abort) {
  if (!scratch_ || scratch_->size() < program.scratch_bytes())
    scratch_.emplace(program.scratch_bytes());
  return program.run(
      {team, *chosen_instruction_set().kernels, scratch_->data(), threadpool_, abort, abort_data_});
}

}  // namespace rooftree::ggml
