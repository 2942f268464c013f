// Stops long work in a process that has to live on, such as a Python interpreter.
#pragma once

#include <atomic>

namespace rooftree {

// Not a std::exception, so that no handler of errors takes it for one.
struct Interrupted {};

// For the whole process, until it is cleared.
inline std::atomic<bool> is_interrupted = false;

inline void stop_if_interrupted() {
  if (is_interrupted.load(std::memory_order_relaxed)) throw Interrupted{};
}

}  // namespace rooftree
