#include <dlfcn.h>

#include <numeric>
#include <thread>

#include "base/error.h"
#include "base/text.h"
#include "io/environment.h"
#include "io/platform.h"

namespace rooftree {

std::filesystem::path own_code() { return own_program(); }

// The loader names the program by its path on macOS, and elsewhere as it was typed.
std::filesystem::path own_program() {
  Dl_info own{};
  dladdr(reinterpret_cast<void*>(&own_program), &own);
  const std::filesystem::path name = own.dli_fname != nullptr ? own.dli_fname : "";
  for (const std::string& folder : split(name.has_parent_path() ? "." : environment("PATH"), ":")) {
    if (std::error_code ignored; std::filesystem::is_regular_file(folder / name, ignored))
      return std::filesystem::absolute(folder / name);
  }
  throw UnavailableError("the system does not say where this program is");
}

std::vector<int> thread_affinity() {
  std::vector<int> cpus(std::max(1U, std::thread::hardware_concurrency()));
  std::iota(cpus.begin(), cpus.end(), 0);
  return cpus;
}

bool set_thread_affinity(std::span<const int> /*cpus*/) { return false; }

void ask_for_huge_pages(void* /*memory*/, std::size_t /*bytes*/) {}

MemoryFile open_memory_file(const char* purpose) {
  throw UnavailableError(fmt::format("{} needs Linux", purpose));
}

void end_with_parent() {}

MemoryMeter::MemoryMeter() = default;

std::optional<Count> MemoryMeter::growth_bytes() const { return std::nullopt; }

}  // namespace rooftree
