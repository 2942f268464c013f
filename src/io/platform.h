#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <vector>

#include "base/count.h"

// What POSIX has no call for: platform_linux.cc has Linux's, and platform_plain.cc an answer for
// any other system. The files of /proc and /sys are read elsewhere, and may be absent.
namespace rooftree {

// This program's own file. Throws UnavailableError if the system does not say.
std::filesystem::path own_program();
// The file that holds this code: that program, or a shared library that it has loaded.
std::filesystem::path own_code();

// The CPUs that the calling thread may run on.
std::vector<int> thread_affinity();
// False where the system does not allow it.
bool set_thread_affinity(std::span<const int> cpus);

void ask_for_huge_pages(void* memory, std::size_t bytes);

// A descriptor that the caller closes, and the path by which other processes reach it.
struct MemoryFile {
  int descriptor;
  std::string path;
};
// Throws UnavailableError, for what `purpose` names, where there is no such thing.
MemoryFile open_memory_file(const char* purpose);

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
