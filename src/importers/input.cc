#include "importers/input.h"

#include "base/error.h"
#include "base/format.h"
#include "io/encoding.h"

namespace rooftree {

std::unique_ptr<ByteSource> bytes_of_text(std::string_view text) {
  struct Text final : ByteSource {
    std::string_view rest;
    std::size_t read(std::span<char> into) override {
      const std::size_t size = rest.copy(into.data(), into.size());
      rest.remove_prefix(size);
      return size;
    }
    bool is_cut_off() const override { return false; }
  };
  auto source = std::make_unique<Text>();
  source->rest = text;
  return source;
}

Input::Input(std::unique_ptr<ByteSource> source) : source_(std::move(source)) {
  constexpr Count kHeadBytes = 4 * kMiB;
  std::string head;
  while (std::ssize(head) < kHeadBytes && read_more(head)) {
  }
  pending_ = std::move(head);
  if (is_database()) return;
  if (pending_.starts_with("\xFF\xFE") || pending_.starts_with("\xFE\xFF")) pending_ = read_all();
  const bool is_whole = std::ssize(pending_) < kHeadBytes && !source_->is_cut_off();
  pending_ = is_whole ? as_saved_text(std::move(pending_)) : to_utf8(std::move(pending_));
}

bool Input::read_more(std::string& text) {
  if (!pending_.empty()) {
    text += std::exchange(pending_, {});
    return true;
  }
  const std::size_t size = text.size();
  text.resize(size + kMiB);
  text.resize(size + source_->read(std::span(text).subspan(size)));
  return text.size() > size;
}

std::string Input::read_all() {
  std::string text;
  while (read_more(text)) {
    if (std::ssize(text) > kLargestText)
      reject("is larger than the limit of {}", format_bytes(kLargestText));
  }
  return text;
}

}  // namespace rooftree
