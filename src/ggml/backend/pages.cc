#include "ggml/backend/pages.h"

#include <linux/mempolicy.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <fstream>
#include <limits>
#include <new>
#include <string>

namespace rooftree::ggml {
namespace {

// Only such pages come back unchanged if they are read again.
bool is_in_shared_file(std::uintptr_t begin, std::uintptr_t end) {
  std::ifstream maps("/proc/self/maps");
  std::uintptr_t first = 0;
  std::uintptr_t last = 0;
  char dash = 0;
  std::string permissions;
  while (maps >> std::hex >> first >> dash >> last >> permissions) {
    if (begin < last) return first <= begin && end <= last && permissions == "r--s";
    maps.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  return false;
}

}  // namespace

Pages::Pages(std::size_t bytes) : size_(std::max<std::size_t>(bytes, 1)) {
  void* memory = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  madvise(memory, size_, MADV_HUGEPAGE);
  data_ = static_cast<std::byte*>(memory);
}

Pages::~Pages() { munmap(data_, size_); }

void copy_and_release(const std::byte* from, std::size_t bytes, std::byte* to) {
  constexpr std::size_t kWorthReleasing = std::size_t{64} << 10;
  constexpr std::size_t kSlice = std::size_t{8} << 20;
  const auto address = reinterpret_cast<std::uintptr_t>(from);
  const bool releases = bytes >= kWorthReleasing && is_in_shared_file(address, address + bytes);
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  for (std::size_t done = 0; done < bytes; done += kSlice) {
    const std::size_t slice = std::min(kSlice, bytes - done);
    std::memcpy(to + done, from + done, slice);
    const std::size_t lead = (address + done) % page;
    if (releases) madvise(const_cast<std::byte*>(from) + done - lead, lead + slice, MADV_DONTNEED);
  }
}

void move_to_own_node(const std::byte* begin, std::size_t bytes) {
  static const bool kHasSeveralNodes = access("/sys/devices/system/node/node1", F_OK) == 0;
  int policy = 0;
  unsigned node = 0;
  if (!kHasSeveralNodes || syscall(SYS_get_mempolicy, &policy, nullptr, 0, nullptr, 0) != 0 ||
      policy != MPOL_DEFAULT || syscall(SYS_getcpu, nullptr, &node, nullptr) != 0)
    return;
  // A huge page moves whole, so threads that share one must not pull it back and forth.
  constexpr std::size_t kHugePage = std::size_t{2} << 20;
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t count = kHugePage / page;
  std::array<const std::byte*, kHugePage / 4096> pages;
  std::array<int, pages.size()> nodes;
  std::array<int, pages.size()> statuses;
  nodes.fill(static_cast<int>(node));
  for (std::size_t offset = -reinterpret_cast<std::uintptr_t>(begin) % kHugePage; offset < bytes;
       offset += kHugePage) {
    for (std::size_t i = 0; i < count; ++i) pages[i] = begin + offset + i * page;
    if (syscall(SYS_move_pages, 0, count, pages.data(), nodes.data(), statuses.data(),
                MPOL_MF_MOVE) < 0)
      return;
  }
}

}  // namespace rooftree::ggml
