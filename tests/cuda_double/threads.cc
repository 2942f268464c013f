#include "cuda_double/threads.h"

#include <dlfcn.h>
#include <ucontext.h>

#include <array>
#include <csetjmp>
#include <cstring>
#include <vector>

#include "cuda_double/card.h"

namespace cuda_double {

Index thread_index;
Index group_index;

namespace {

constexpr unsigned kWarp = 32;
constexpr std::size_t kStackBytes = 128 << 10;

enum class State { kReady, kAtShuffle, kAtBarrier, kDone };

struct Fiber {
  std::vector<char> stack;
  std::jmp_buf place;
  State state = State::kDone;
  unsigned shuffles = 0;
  bool has_awaited_inputs = false;
  std::vector<std::pair<unsigned char*, const unsigned char*>> copies;
  std::vector<std::size_t> batch_ends;  // among those
};

std::array<Fiber, 1024> fibers;
std::array<std::array<Offer, 1024>, 2> offers;  // of even and odd exchanges
std::jmp_buf scheduler;
const std::function<void()>* work = nullptr;

// The C library's own: AddressSanitizer's takes a jump to another stack for a fault.
const auto jump = reinterpret_cast<decltype(&_longjmp)>(dlsym(RTLD_NEXT, "_longjmp"));

// swapcontext() makes a system call each time, so it only starts a fiber.
void yield(State state) {
  Fiber& own = fibers[thread_index.x];
  own.state = state;
  if (_setjmp(own.place) == 0) jump(scheduler, 1);
}

void fiber_main() {
  for (;;) {
    (*work)();
    yield(State::kDone);
  }
}

[[gnu::noinline]] void resume(unsigned thread) {
  thread_index.x = thread;
  if (_setjmp(scheduler) != 0) return;
  Fiber& fiber = fibers[thread_index.x];
  if (!fiber.stack.empty()) jump(fiber.place, 1);
  fiber.stack.resize(kStackBytes);
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack = {};
  context.uc_stack.ss_sp = fiber.stack.data();
  context.uc_stack.ss_size = kStackBytes;
  makecontext(&context, fiber_main, 0);
  setcontext(&context);
}

// Says whether any of its threads is left, waiting at a barrier.
bool run_warp(unsigned first) {
  for (;;) {
    unsigned shuffling = 0;
    bool waits = false;
    for (unsigned thread = first; thread < first + kWarp; ++thread) {
      if (fibers[thread].state != State::kDone) resume(thread);
      shuffling += fibers[thread].state == State::kAtShuffle ? 1 : 0;
      waits = waits || fibers[thread].state == State::kAtBarrier;
    }
    if (shuffling == 0) return waits;
    require(shuffling == kWarp, "every lane reaches a shuffle");
  }
}

}  // namespace

void run_group(unsigned threads, const std::function<void()>& body) {
  work = &body;
  for (unsigned thread = 0; thread < threads; ++thread) {
    Fiber& fiber = fibers[thread];
    fiber.state = State::kReady;
    fiber.shuffles = 0;
    fiber.has_awaited_inputs = false;
    fiber.batch_ends.clear();
  }
  for (bool waits = true; waits;) {
    waits = false;
    for (unsigned first = 0; first < threads; first += kWarp) waits = run_warp(first) || waits;
  }
  for (unsigned thread = 0; thread < threads; ++thread) {
    require(fibers[thread].copies.empty(), "every copy is awaited");
    require(fibers[thread].has_awaited_inputs, "every thread awaits its inputs");
  }
}

void wait_for_group() { yield(State::kAtBarrier); }

void await_inputs() { fibers[thread_index.x].has_awaited_inputs = true; }

const Offer* offer_to_warp(const void* bytes, std::size_t size) {
  const unsigned thread = thread_index.x;
  const unsigned turn = fibers[thread].shuffles++ % 2;
  std::memcpy(&offers[turn][thread], bytes, size);
  yield(State::kAtShuffle);
  return &offers[turn][thread - thread % kWarp];
}

void copy_later(unsigned char* to, const unsigned char* from) {
  require((reinterpret_cast<std::size_t>(to) | reinterpret_cast<std::size_t>(from)) % 16 == 0,
          "a copy is aligned");
  std::memset(to, 0xFF, 16);  // it may begin at once
  fibers[thread_index.x].copies.emplace_back(to, from);
}

void close_batch() {
  Fiber& own = fibers[thread_index.x];
  own.batch_ends.push_back(own.copies.size());
}

void await_batches(std::size_t newest_left) {
  Fiber& own = fibers[thread_index.x];
  if (own.batch_ends.size() <= newest_left) return;
  const auto left = own.batch_ends.end() - static_cast<std::ptrdiff_t>(newest_left);
  const std::size_t done = *std::prev(left);
  for (std::size_t i = 0; i < done; ++i) std::memcpy(own.copies[i].first, own.copies[i].second, 16);
  own.copies.erase(own.copies.begin(), own.copies.begin() + static_cast<std::ptrdiff_t>(done));
  own.batch_ends.erase(own.batch_ends.begin(), left);
  for (std::size_t& end : own.batch_ends) end -= done;
}

}  // namespace cuda_double
