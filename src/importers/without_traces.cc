// What stands in for zlib, simdjson and SQLite in a build with ROOFTREE_TRACES off.

#include <cerrno>
#include <fstream>
#include <system_error>

#include "importers/formats.h"
#include "importers/torch/events.h"

namespace rooftree {
namespace {

class PlainSource final : public ByteSource {
 public:
  explicit PlainSource(const std::filesystem::path& path) : file_(path, std::ios::binary) {
    if (!file_) reject("cannot read: {}", std::generic_category().message(errno));
    constexpr int kGzipFirstByte = 0x1F;
    if (file_.peek() == kGzipFirstByte) reject("is gzip data, and this build has no zlib");
  }

  std::size_t read(std::span<char> into) override {
    return file_.read(into.data(), std::ssize(into)).gcount();
  }
  bool is_cut_off() const override { return false; }

 private:
  std::ifstream file_;
};

}  // namespace

std::unique_ptr<ByteSource> open_bytes(const std::filesystem::path& path) {
  return std::make_unique<PlainSource>(path);
}

std::vector<Imported> read_nsight_systems(Input& /*input*/, const TraceOptions& /*options*/) {
  reject("is an SQLite database, and this build has no SQLite");
}

torch::Events torch::read_events(Input& /*input*/) {
  reject("is a PyTorch trace, and this build has no simdjson");
}

}  // namespace rooftree
