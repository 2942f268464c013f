// What a GPU kernel does, as far as its name tells.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/embedded.h"
#include "io/json.h"

namespace rooftree {

enum class KernelClass {
  kOther,
  kAttention,
  kMatmul,
  kExperts,
  kRoute,
  kCombine,
  kNorm,
  kRope,
  kKvStore,
  kActivation,
  kIndexer,
  kRecurrence,
  kConvolution,
  kPart,  // finishes the work of the kernel before it
  kAllReduce,
  kAllGather,
  kAllToAll,
  kCollective,  // whose name does not say which
};

std::string_view name_of(KernelClass kind);
inline bool is_collective(KernelClass kind) { return kind >= KernelClass::kAllReduce; }

struct KernelName {
  std::string text;  // "ns::gemm" for "void ns::gemm<float, 4>(float*)", or for its mangled form
  KernelClass kind = KernelClass::kOther;
  bool has_fp8_cache = false;
};

std::span<const EmbeddedFile> kernels();

class KernelNames {
 public:
  // The user's table in $XDG_CONFIG_HOME/rooftree/kernels.json, and then that of data/kernels.
  static KernelNames load();

  // Adds a table, which is tried after the earlier ones. Throws InputError.
  void append(const JsonValue& table);
  KernelName read(const std::string& full_name) const;

 private:
  std::vector<std::pair<std::string, KernelClass>> parts_;  // of names, in lower case
  std::vector<std::string> fp8_cache_parts_;
};

}  // namespace rooftree
