#include "base/platform.h"

#ifdef __linux__
#include <sys/prctl.h>
#elif defined(__APPLE__)
#include <mach-o/dyld.h>
#endif

#include <array>
#include <csignal>

#include "base/error.h"

namespace rooftree {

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

void end_with_parent() {
#ifdef __linux__
  prctl(PR_SET_PDEATHSIG, SIGKILL);
#endif
}

}  // namespace rooftree
