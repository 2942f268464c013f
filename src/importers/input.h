#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>

#include "base/count.h"

namespace rooftree {

// The bytes of a file or a pipe, unpacked if they are gzip. Errors are InputError.
class ByteSource {
 public:
  virtual ~ByteSource() = default;
  // Fewer than `into` holds only at the end.
  virtual std::size_t read(std::span<char> into) = 0;
  // The packed data stopped before its end.
  virtual bool is_cut_off() const = 0;
  // The regular file that holds these very bytes; empty for a pipe or for packed data.
  virtual std::string plain_file() const { return ""; }
};

std::unique_ptr<ByteSource> open_bytes(const std::filesystem::path& path);
// `text` outlives the result.
std::unique_ptr<ByteSource> bytes_of_text(std::string_view text);

// The same as UTF-8, with a beginning that can be looked at before it is read.
class Input {
 public:
  // Of anything that is held whole, which is every format but a trace.
  static constexpr Count kLargestText = 100'000'000;

  explicit Input(std::unique_ptr<ByteSource> source);

  // Its bytes are as they were read.
  bool is_database() const { return pending_.starts_with("SQLite format 3"); }
  // Until the first read: a few megabytes, or all that there is.
  std::string_view head() const { return pending_; }
  // Appends the next piece to `text`. False at the end.
  bool read_more(std::string& text);
  std::string read_all();
  std::string plain_file() const { return source_->plain_file(); }
  bool is_cut_off() const { return source_->is_cut_off(); }

 private:
  std::unique_ptr<ByteSource> source_;
  std::string pending_;
};

}  // namespace rooftree
