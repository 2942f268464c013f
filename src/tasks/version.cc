#include "tasks/version.h"

#include "kernels/cpu/isa.h"

namespace rooftree {

std::string version_in_full() {
  std::string text = std::string(ROOFTREE_VERSION " (commit ") + built_commit() + "; cpu:";
  for (const InstructionSet& set : instruction_sets()) text.append(" ").append(set.name);
#ifdef ROOFTREE_OPENCL
  text += "; opencl";
#endif
#ifdef ROOFTREE_CUDA
  text += "; cuda: tested on sm_90";
#endif
  return text + ")";
}

}  // namespace rooftree
