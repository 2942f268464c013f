#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/count.h"

namespace rooftree {

// A regular file, mapped read-only.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path);
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  std::span<const std::byte> bytes() const { return bytes_; }

  // Drops the pages of `part` of a mapped file from this process. They can still be read.
  static void release(std::span<const std::byte> part);

 private:
  std::span<const std::byte> bytes_;
};

// Processes that hold one on the same file or folder take turns. Where the system has no such
// locks, or after two minutes, it goes on without.
class FileLock {
 public:
  FileLock(const std::filesystem::path& path, const std::function<void()>& while_waiting);
  ~FileLock();
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;

 private:
  int descriptor_;
};

// A whole file or pipe of at most `max_bytes`. Throws InputError.
std::string read_file(const std::filesystem::path& path, Count max_bytes);

// For the small files of /proc and /sys, which may be absent.
std::optional<std::string> try_read_file(const std::filesystem::path& path);

// An environment variable's value; empty if it is not set.
std::string environment(const char* name);

// The folder that an XDG variable names, or `in_home`; empty if neither that nor HOME is set.
std::filesystem::path user_folder(const char* variable, const char* in_home);

// UTF-8 without a byte-order mark, from UTF-8 or UTF-16.
std::string to_utf8(std::string text);

// That, without a Markdown fence around the whole. Throws InputError if there is no text.
std::string as_saved_text(std::string bytes);

// Throws InputError if write_file() would refuse `path`, so that long work is not wasted.
void check_writable(const std::filesystem::path& path, bool overwrite);

// Writes all of `parts` or nothing.
void write_file(const std::filesystem::path& path, std::initializer_list<std::string_view> parts,
                bool overwrite);

}  // namespace rooftree
