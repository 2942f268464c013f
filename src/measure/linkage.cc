#include "measure/linkage.h"

#include <unistd.h>

#include <cstdint>
#include <cstring>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace rooftree {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;

fs::path locate(const std::string& program) {
  if (program.find('/') != std::string::npos) return program;
  std::error_code ignored;
  for (const std::string& folder : split(environment("PATH"), ":")) {
    fs::path path = fs::path(folder) / program;
    if (access(path.c_str(), X_OK) == 0 && fs::is_regular_file(path, ignored)) return path;
  }
  return {};
}

template <class T>
T field_at(std::string_view file, std::uint64_t offset) {
  T value = 0;
  if (offset <= file.size() && sizeof value <= file.size() - offset)
    std::memcpy(&value, &file[offset], sizeof value);
  return value;
}

// Whether a 64-bit ELF program names a dynamic loader.
bool has_loader(std::string_view file) {
  constexpr std::uint32_t kInterpreter = 3;
  const auto headers = field_at<std::uint64_t>(file, 0x20);
  const std::uint64_t header_bytes = field_at<std::uint16_t>(file, 0x36);
  for (std::uint64_t i = 0; i < field_at<std::uint16_t>(file, 0x38); ++i) {
    if (field_at<std::uint32_t>(file, headers + i * header_bytes) == kInterpreter) return true;
  }
  return false;
}

}  // namespace

void require_shared_ggml(const std::string& program) {
  const fs::path path = locate(program);
  std::error_code error;
  if (access(path.c_str(), R_OK) != 0 || fs::file_size(path, error) == 0 || error) return;
  const MappedFile mapped(path);
  const std::string_view file(reinterpret_cast<const char*>(mapped.bytes().data()),
                              mapped.bytes().size());
  if (!file.starts_with("\177ELF\2")) return;
  const auto holds = [&](std::string_view text) {
    return file.find(text) != std::string_view::npos;
  };
  // ggml's table of operator names is in the library that defines them.
  const bool has_own_ggml =
      holds("MUL_MAT_ID\0"sv) && holds("GET_ROWS_BACK\0"sv) && !holds("libggml-base.so");
  if (has_loader(file) && !has_own_ggml) return;
  reject("{}, so nothing can be put in front of its ggml. Build it with -DBUILD_SHARED_LIBS=ON",
         has_loader(file) ? "has ggml linked in statically" : "is statically linked");
}

}  // namespace rooftree
