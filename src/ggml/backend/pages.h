#pragma once

#include <cstddef>

namespace rooftree::ggml {

// Zeroed memory straight from the operating system, in huge pages where it allows them.
class Pages {
 public:
  // Throws std::bad_alloc.
  explicit Pages(std::size_t bytes);
  ~Pages();
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;

  std::byte* data() const { return data_; }
  std::size_t size() const { return size_; }

 private:
  std::byte* data_;
  std::size_t size_;
};

// Copies memory. If `from` is in a read-only mapping of a file, as a model's weights are, its pages
// are released as they are copied, so that the weights are not resident twice.
void copy_and_release(const std::byte* from, std::size_t bytes, std::byte* to);

// Linux keeps a page on the NUMA node of the thread that first touched it. This moves each 2 MiB
// that begins in a range to the calling thread's node, unless the user has set a memory policy.
void move_to_own_node(const std::byte* begin, std::size_t bytes);

}  // namespace rooftree::ggml
