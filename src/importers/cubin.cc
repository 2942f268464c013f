// A cubin is a 64-bit ELF file. Its .nv.info sections are lists of attributes: a format, a kind,
// and two bytes that are the value or, in format 4, the size of the value that follows.

#include <cstring>
#include <map>

#include "importers/compilers.h"

namespace rooftree {
namespace {

enum CubinAttribute {
  kMaxThreads = 0x05,
  kRequiredThreads = 0x10,
  kFrameSize = 0x11,
  kRegisterCount = 0x2F,
  kBarrierCount = 0x4C
};

std::string_view bytes_at(std::string_view bytes, std::uint64_t offset, std::uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset)
    reject("the cubin is cut off or damaged");
  return bytes.substr(offset, size);
}

template <class T>
T number_at(std::string_view bytes, std::uint64_t offset) {
  T value;
  std::memcpy(&value, bytes_at(bytes, offset, sizeof value).data(), sizeof value);
  return value;
}

std::string_view name_at(std::string_view names, std::uint32_t offset) {
  constexpr std::size_t kLongest = 16384;
  const std::string_view rest = names.substr(bytes_at(names, 0, offset).size(), kLongest);
  return rest.substr(0, rest.find('\0'));
}

class ElfSections {
 public:
  explicit ElfSections(std::string_view file) : file_(file) {
    const std::string_view names = contents(header(number_at<std::uint16_t>(file, 62)));
    for (std::uint16_t index = 0; index < number_at<std::uint16_t>(file, 60); ++index)
      headers_[name_at(names, number_at<std::uint32_t>(header(index), 0))] = header(index);
  }

  // Both are empty for a section that is absent.
  std::string_view of(std::string_view name) const {
    return headers_.contains(name) ? contents(headers_.at(name)) : "";
  }
  std::uint64_t size_of(std::string_view name) const {
    return headers_.contains(name) ? number_at<std::uint64_t>(headers_.at(name), 32) : 0;
  }

 private:
  std::string_view header(std::uint64_t index) const {
    constexpr std::uint64_t kBytes = 64;
    return bytes_at(file_, number_at<std::uint64_t>(file_, 40) + index * kBytes, kBytes);
  }
  std::string_view contents(std::string_view section) const {
    return bytes_at(file_, number_at<std::uint64_t>(section, 24),
                    number_at<std::uint64_t>(section, 32));
  }

  std::string_view file_;
  std::map<std::string_view, std::string_view> headers_;
};

template <class Use>
void for_each_attribute(std::string_view section, const Use& use) {
  for (std::uint64_t at = 0; at < section.size();) {
    const bool is_long = number_at<std::uint8_t>(section, at) == 4;
    const std::uint64_t size = is_long ? number_at<std::uint16_t>(section, at + 2) : 0;
    use(number_at<std::uint8_t>(section, at + 1),
        is_long ? bytes_at(section, at + 4, size) : bytes_at(section, at + 2, 2));
    at += 4 + size;
  }
}

Count bounded(std::uint64_t value) {
  if (value > kMostResources)
    reject("the cubin is damaged: it gives a kernel {} of something", value);
  return static_cast<Count>(value);
}

void add_own_sections(const ElfSections& sections, unsigned architecture, KernelResources& kernel) {
  constexpr Count kReservedBytes = 1024;  // from sm_90 on, the section counts what the system keeps
  const Count shared = bounded(sections.size_of(".nv.shared." + kernel.symbol));
  kernel.static_shared_bytes =
      architecture >= 90 && shared >= kReservedBytes ? shared - kReservedBytes : shared;
  for_each_attribute(
      sections.of(".nv.info." + kernel.symbol), [&](int kind, std::string_view value) {
        if (kind == kBarrierCount) kernel.barriers = number_at<std::uint8_t>(value, 0);
        if (kind != kMaxThreads && kind != kRequiredThreads) return;
        Count threads = 1;
        for (const int axis : {0, 4, 8})
          threads =
              bounded(static_cast<std::uint64_t>(threads) * number_at<std::uint32_t>(value, axis));
        if (threads > 0) kernel.most_threads = threads;
      });
}

}  // namespace

ResourceSet read_cubin(std::string_view bytes) {
  constexpr std::uint16_t kCudaMachine = 190;
  constexpr std::uint64_t kSymbolBytes = 24;
  constexpr std::uint8_t kIsEntry = 0x10;
  constexpr std::size_t kMostKernels = 20000;
  const bool is_fat = bytes.starts_with("\x50\xED\x55\xBA");
  if (!is_fat && !bytes.starts_with("\177ELF")) return {};
  if (is_fat || bytes[4 % bytes.size()] != 2 || number_at<std::uint16_t>(bytes, 18) != kCudaMachine)
    reject(
        "is no cubin; `cuobjdump -xelf all` takes those out of a program, a library or a fat "
        "binary");
  // The architecture moved to the flags' second byte in version 8 of the ABI.
  const unsigned architecture =
      number_at<std::uint8_t>(bytes, number_at<std::uint8_t>(bytes, 8) >= 8 ? 49 : 48);
  const ElfSections sections(bytes);
  const std::string_view symbols = sections.of(".symtab");
  std::map<std::uint64_t, KernelResources> by_symbol;
  for (std::uint64_t index = 0; index < symbols.size() / kSymbolBytes; ++index) {
    if ((number_at<std::uint8_t>(symbols, index * kSymbolBytes + 5) & kIsEntry) == 0) continue;
    if (by_symbol.size() == kMostKernels)
      reject("has more than the limit of {} kernels", kMostKernels);
    const std::string symbol(
        name_at(sections.of(".strtab"), number_at<std::uint32_t>(symbols, index * kSymbolBytes)));
    add_own_sections(
        sections, architecture,
        by_symbol[index] = {symbol, demangled(symbol), fmt::format("sm_{}", architecture)});
  }
  for_each_attribute(sections.of(".nv.info"), [&](int kind, std::string_view value) {
    if (kind != kRegisterCount && kind != kFrameSize) return;
    const auto found = by_symbol.find(number_at<std::uint32_t>(value, 0));
    if (found == by_symbol.end()) return;
    (kind == kFrameSize ? found->second.stack_bytes : found->second.registers) =
        bounded(number_at<std::uint32_t>(value, 4));
  });
  ResourceSet set;
  for (auto& [index, kernel] : by_symbol) {
    if (kernel.stack_bytes == 0) kernel.spill_store_bytes = kernel.spill_load_bytes = 0;
    if (!kernel.spill_store_bytes && set.warnings.empty())
      set.warnings.push_back(
          {"spills_unknown",
           "A cubin does not tell spills from the rest of a stack frame; `ptxas -v` does."});
    set.kernels.push_back(std::move(kernel));
  }
  if (set.kernels.empty()) reject("the cubin holds no kernel");
  return set;
}

}  // namespace rooftree
