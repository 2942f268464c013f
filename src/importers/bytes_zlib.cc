#include <zlib.h>

#include <cerrno>
#include <system_error>

#include "base/error.h"
#include "base/interruption.h"
#include "importers/input.h"

namespace rooftree {
namespace {

constexpr Count kFreeBytes = 64 * kMiB;
constexpr Count kMostExpansion = 300;

[[noreturn]] void reject_errno() {
  reject("cannot read: {}", std::generic_category().message(errno));
}

// zlib passes other bytes through as they are.
class GzipSource final : public ByteSource {
 public:
  explicit GzipSource(const std::filesystem::path& path)
      : path_(path), file_(gzopen(path.c_str(), "rbe"), gzclose) {
    if (!file_) reject_errno();
    gzbuffer(file_.get(), 256 * kKiB);
  }

  std::size_t read(std::span<char> into) override {
    stop_if_interrupted();
    const int got = gzread(file_.get(), into.data(), static_cast<unsigned>(into.size()));
    int status = Z_OK;
    const std::string_view message = gzerror(file_.get(), &status);
    is_cut_off_ = is_cut_off_ || status == Z_BUF_ERROR;
    if (status == Z_ERRNO) reject_errno();
    if (got < 0) reject("is damaged gzip data: {}", message.substr(message.rfind(": ") + 2));
    // A pipe has no offset. What is read from one takes bounded memory all the same.
    const Count packed = gzoffset(file_.get());
    unpacked_ += got;
    if (packed > 0 && unpacked_ > kFreeBytes && unpacked_ / packed > kMostExpansion)
      reject("unpacks to more than the limit of {} times its size; if it is real, unpack it first",
             kMostExpansion);
    return got;
  }
  bool is_cut_off() const override { return is_cut_off_; }
  std::string plain_file() const override {
    std::error_code ignored;
    const bool is_plain =
        gzdirect(file_.get()) == 1 && std::filesystem::is_regular_file(path_, ignored);
    return is_plain ? std::filesystem::canonical(path_, ignored).string() : "";
  }

 private:
  std::filesystem::path path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
  bool is_cut_off_ = false;
  Count unpacked_ = 0;
};

}  // namespace

std::unique_ptr<ByteSource> open_bytes(const std::filesystem::path& path) {
  return std::make_unique<GzipSource>(path);
}

}  // namespace rooftree
