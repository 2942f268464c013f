#pragma once

#include <string_view>

namespace rooftree {

// A file of data/, compiled into the program by rooftree_embed().
struct EmbeddedFile {
  std::string_view name;  // without its ending
  std::string_view text;
};

}  // namespace rooftree

// For files that the assembler's .incbin brings in, between labels.
#ifdef __APPLE__
#define ROOFTREE_BEGIN_BYTES ".pushsection __TEXT,__const\n"
#else
#define ROOFTREE_BEGIN_BYTES ".pushsection .rodata\n"
#endif
#define ROOFTREE_END_BYTES ".popsection"
// NOLINTBEGIN(bugprone-macro-parentheses)
#define ROOFTREE_DECLARE_BYTES(label) \
  extern __attribute__((visibility("hidden"))) const char label[] asm(#label)
// NOLINTEND(bugprone-macro-parentheses)
