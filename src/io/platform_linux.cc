#include <dlfcn.h>
#include <link.h>
#include <malloc.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <fstream>
#include <limits>

#include "base/error.h"
#include "base/numbers.h"
#include "io/files.h"
#include "io/platform.h"

namespace rooftree {
namespace {

using CpuMask = std::array<cpu_set_t, 8>;  // 8192 CPUs

std::optional<Count> kernel_figure(const char* file, const char* label) {
  const std::string text = try_read_file(file).value_or("");
  const std::size_t at = text.find(label);
  if (at == std::string::npos) return std::nullopt;
  return kKiB * leading_count_or(text.substr(at + std::string_view(label).size()), 0);
}

// The first is exact. The second also sees what was mapped and unmapped, but lags by some pages.
std::optional<Count> anonymous_bytes() {
  return kernel_figure("/proc/self/smaps_rollup", "\nAnonymous:");
}
std::optional<Count> peak_bytes() { return kernel_figure("/proc/self/status", "\nVmHWM:"); }

}  // namespace

std::filesystem::path own_program() {
  std::error_code error;
  std::filesystem::path path = std::filesystem::canonical("/proc/self/exe", error);
  if (error) throw UnavailableError("/proc does not say where this program is: " + error.message());
  return path;
}

std::filesystem::path own_code() {
  Dl_info symbol{};
  link_map* file = nullptr;
  dladdr1(reinterpret_cast<void*>(&own_code), &symbol, reinterpret_cast<void**>(&file),
          RTLD_DL_LINKMAP);
  // The loader has no name for the program itself.
  return file != nullptr && *file->l_name != '\0' ? std::filesystem::weakly_canonical(file->l_name)
                                                  : own_program();
}

std::vector<int> thread_affinity() {
  CpuMask mask{};
  if (sched_getaffinity(0, sizeof mask, mask.data()) != 0) return {0};
  std::vector<int> cpus;
  for (int cpu = 0; cpu < static_cast<int>(8 * sizeof mask); ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof mask, mask.data())) cpus.push_back(cpu);
  }
  return cpus;
}

bool set_thread_affinity(std::span<const int> cpus) {
  CpuMask mask{};
  for (const int cpu : cpus) CPU_SET_S(cpu, sizeof mask, mask.data());
  return sched_setaffinity(0, sizeof mask, mask.data()) == 0;
}

void ask_for_huge_pages(void* memory, std::size_t bytes) { madvise(memory, bytes, MADV_HUGEPAGE); }

MemoryFile open_memory_file(const char* purpose) {
  const int descriptor = memfd_create(purpose, MFD_CLOEXEC);
  if (descriptor < 0)
    throw UnavailableError(
        fmt::format("{} needs memfd_create, which this system refuses", purpose));
  return {descriptor, fmt::format("/proc/{}/fd/{}", getpid(), descriptor)};
}

void end_with_parent() { prctl(PR_SET_PDEATHSIG, SIGKILL); }

MemoryMeter::MemoryMeter() {
#if defined(__GLIBC__) && !defined(ROOFTREE_SANITIZED)
  prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, std::numeric_limits<int>::max());
  malloc_trim(0);  // or free pages could be used unseen
  if (std::ofstream("/proc/self/clear_refs") << "5" << std::flush) peak_ = peak_bytes();
  resident_ = anonymous_bytes();
#endif
}

std::optional<Count> MemoryMeter::growth_bytes() const {
  constexpr Count kPeakSlack = 2 * kMiB;  // that lag, and code that is paged in
  if (!resident_) return std::nullopt;
  const Count kept = std::max<Count>(0, anonymous_bytes().value_or(0) - *resident_);
  const Count passing = peak_ ? peak_bytes().value_or(0) - *peak_ : 0;
  return passing > kept + kPeakSlack ? passing : kept;
}

}  // namespace rooftree
