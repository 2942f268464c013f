#pragma once

#include <string>

namespace rooftree {

// Throws InputError if no preloaded library can stand between `program`, a path or a name on PATH,
// and its ggml. A script passes, and so does a file that cannot be read.
void require_shared_ggml(const std::string& program);

}  // namespace rooftree
