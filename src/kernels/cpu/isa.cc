#include "kernels/cpu/isa.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/suggestion.h"
#include "base/text.h"
#include "kernels/cpu/features.h"

#define ROOFTREE_DECLARE_ISA(isa)    \
  namespace rooftree::isa {          \
  extern const SimdKernels kKernels; \
  extern const SimdProbes kProbes;   \
  }

ROOFTREE_DECLARE_ISA(portable)
#if defined(__x86_64__)
ROOFTREE_DECLARE_ISA(avx512_vnni)
ROOFTREE_DECLARE_ISA(avx512)
ROOFTREE_DECLARE_ISA(avx2_vnni)
ROOFTREE_DECLARE_ISA(avx2)
#elif defined(__aarch64__)
ROOFTREE_DECLARE_ISA(neon_dot)
ROOFTREE_DECLARE_ISA(neon)
#endif

namespace rooftree {

const std::vector<InstructionSet>& instruction_sets() {
  [[maybe_unused]] const CpuFeatures& has = cpu_features();
#if defined(__x86_64__)
  // AMD's bf16 dot product has twice the peak of its f32 multiply-add. Intel's is not used, since
  // we have no measurement that it is faster.
  static const SimdKernels kWidest = [&] {
    SimdKernels kernels = avx512_vnni::kKernels;
    if (!has.avx512_bf16 || !has.is_amd) kernels.multiply_bf16_pairs = nullptr;
    // Zen 5, the first AMD core with AVX-VNNI, decodes a tenth faster with non-temporal prefetches.
    if (has.is_amd && has.avx_vnni) {
      kernels.multiply_rows = [](const MatmulArgs& given) {
        MatmulArgs args = given;
        args.is_non_temporal = true;
        avx512_vnni::kKernels.multiply_rows(args);
      };
    }
    return kernels;
  }();
#endif
  // clang-format off
  static const std::vector<InstructionSet> kSets{
#if defined(__x86_64__)
      {"avx512_vnni", has.avx512_vnni, false, &kWidest, &avx512_vnni::kProbes},
      {"avx512", has.avx512, false, &avx512::kKernels, &avx512::kProbes},
      {"avx2_vnni", has.avx_vnni, false, &avx2_vnni::kKernels, &avx2_vnni::kProbes},
      {"avx2", has.avx2, false, &avx2::kKernels, &avx2::kProbes},
#elif defined(__aarch64__)
      {"neon_dot", has.neon_dot, true, &neon_dot::kKernels, &neon_dot::kProbes},
      {"neon", has.neon, true, &neon::kKernels, &neon::kProbes},
#endif
      {"portable", true, false, &portable::kKernels, &portable::kProbes},
  };
  // clang-format on
  return kSets;
}

std::vector<InstructionSet> available_instruction_sets(std::string_view best) {
  const std::string wanted = lower_case(best);
  std::vector<InstructionSet> sets;
  std::vector<std::string_view> names;
  for (const InstructionSet& set : instruction_sets()) {
    if (!set.available) continue;
    names.push_back(set.name);
    if (wanted.empty() || wanted == set.name || !sets.empty()) sets.push_back(set);
  }
  if (!sets.empty()) return sets;
  constexpr std::array kEveryName{"avx512_vnni", "avx512", "avx2_vnni", "avx2", "neon_dot", "neon"};
  if (std::count(kEveryName.begin(), kEveryName.end(), wanted) == 0) {
    reject("--isa: there is no instruction set '{}'{}; this processor has {}", best,
           did_you_mean(best, names), fmt::join(names, ", "));
  }
  throw UnavailableError(
      fmt::format("this processor lacks {}; it has {}", wanted, fmt::join(names, ", ")));
}

}  // namespace rooftree
