#pragma once

#include "records/resources.h"

// What GPU compilers say of their kernels. Each reader gives no kernels for input that is not in
// its format, and throws InputError for input that is, and is damaged.
namespace rooftree {

// `ptxas -v` and AMD's -Rpass-analysis=kernel-resource-usage, anywhere in a build's log.
ResourceSet read_compiler_log(std::string_view text);

ResourceSet read_cubin(std::string_view bytes);

// The symbol itself if it is not a C++ name.
std::string demangled(const std::string& symbol);

}  // namespace rooftree
