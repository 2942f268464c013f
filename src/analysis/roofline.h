#pragma once

#include <optional>
#include <string>
#include <vector>

#include "records/machine.h"
#include "records/profile.h"

namespace rooftree {

// The roofs of one thread count.
struct Roofline {
  bool is_cpu = true;
  int threads = 1;
  std::vector<Roof> compute;
  std::vector<Roof> memory;  // nearest first; the last is main memory
  double launch_seconds = 0;
  std::vector<Link> links;
};

// Those for `threads` if the machine has them, otherwise those for all its threads.
Roofline roofline_of(const Machine& machine, int threads);

// The least time for one call, and how it comes about.
struct Floor {
  double seconds = 0;
  std::string bound;  // compute, memory, latency or link
  std::optional<Roof> compute_roof;
  double compute_seconds = 0;
  // The level that takes longest, and the bytes that come from it or from farther away. Where its
  // read bandwidth is the limit, those are the bytes that are read.
  Roof memory_roof;
  bool is_read_limited = false;
  Count memory_bytes = 0;
  double memory_seconds = 0;
  Count main_memory_bytes = 0;
  std::vector<std::string> operand_levels;
  // For a collective: the link that takes longest, and the bytes that cross it.
  std::optional<Roof> link_roof;
  double link_bytes = 0;

  double link_seconds() const { return link_roof ? link_bytes / link_roof->rate : 0; }
  double memory_rate() const {
    return is_read_limited ? memory_roof.rate_of_reads() : memory_roof.rate;
  }
};

// `reuse_bytes` has an entry per operand: see reuse_distances(). `uses_tf32` says that f32 matmuls
// ran on tensor cores, although the operator does not.
Floor floor_of(const Op& op, const std::vector<Count>& reuse_bytes, const Roofline& roofline,
               bool uses_tf32 = false);

}  // namespace rooftree
