#pragma once

#include <cstddef>
#include <map>
#include <string>

namespace cuda_double {

struct Kernel {
  unsigned threads = 0;
  std::size_t fixed_floats = 0;
  std::size_t argument_bytes = 16;
  // Null for one that is written in PTX.
  void (*run)(unsigned char* const* slots, const void* arguments, float* fixed,
              unsigned char* dynamic) = nullptr;
};

std::map<std::string, Kernel>& kernels();

}  // namespace cuda_double
