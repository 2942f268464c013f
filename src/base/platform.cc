#include "base/platform.h"

#ifdef __linux__
#include <malloc.h>
#include <sys/prctl.h>
#elif defined(__APPLE__)
#include <mach-o/dyld.h>
#endif

#include <array>
#include <csignal>
#include <fstream>
#include <limits>

#include "base/error.h"
#include "base/files.h"

namespace rooftree {
namespace {

std::optional<Count> kernel_figure(const char* file, const char* label) {
  const std::string text = try_read_file(file).value_or("");
  const std::size_t at = text.find(label);
  if (at == std::string::npos) return std::nullopt;
  return kKiB * std::strtoll(text.c_str() + at + std::string_view(label).size(), nullptr, 10);
}

// The first is exact. The second also sees what was mapped and unmapped, but lags by some pages.
std::optional<Count> anonymous_bytes() {
  return kernel_figure("/proc/self/smaps_rollup", "\nAnonymous:");
}
std::optional<Count> peak_bytes() { return kernel_figure("/proc/self/status", "\nVmHWM:"); }

}  // namespace

std::filesystem::path own_program() {
  std::error_code error;
#ifdef __APPLE__
  std::array<char, 4096> name{};
  std::uint32_t size = name.size();
  _NSGetExecutablePath(name.data(), &size);
  std::filesystem::path path = std::filesystem::canonical(name.data(), error);
#else
  std::filesystem::path path = std::filesystem::canonical("/proc/self/exe", error);
#endif
  if (error)
    throw UnavailableError("the system does not say where this program is: " + error.message());
  return path;
}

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

void end_with_parent() {
#ifdef __linux__
  prctl(PR_SET_PDEATHSIG, SIGKILL);
#endif
}

}  // namespace rooftree
