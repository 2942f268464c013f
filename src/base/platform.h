#pragma once

#include <filesystem>
#include <optional>

#include "base/count.h"

// What POSIX has no call for. Each has a plain answer on a system that lacks it.
namespace rooftree {

// This program's own file. Throws UnavailableError if the system does not say.
std::filesystem::path own_program();

// In a new child: has it killed if its parent dies, where the system can.
void end_with_parent();

// Measures the memory that some work comes to hold: its heap, its stack and its static data, freed
// or not. From the first of these on, the process gives no memory back and has no huge pages.
class MemoryMeter {
 public:
  MemoryMeter();
  // Since then. Nothing where the system does not say.
  std::optional<Count> growth_bytes() const;

 private:
  std::optional<Count> resident_;
  std::optional<Count> peak_;
};

}  // namespace rooftree
