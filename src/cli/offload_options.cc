#include "cli/offload_options.h"

#include "base/text.h"
#include "cli/options.h"

namespace rooftree::cli {

std::vector<Option> offload_options() {
  return {
      {"--gpu-layers", Option::kValue, "N",
       "Layers on the GPU, as llama.cpp's -ngl (default: all)"},
      {"--n-cpu-moe", Option::kValue, "N", "Keep the experts of the first N layers on the host"},
      {"--override-tensor", Option::kValues, "PATTERN=CPU",
       "Place the tensors that match, as llama.cpp's -ot"},
      {"--tensor-split", Option::kValue, "A,B,...",
       "Divide the layers among several such GPUs, as llama.cpp's -ts"},
      {"--host", Option::kValue, "NAME|FILE",
       "The GPU's host: a CPU of `rooftree roofs --list`, saved roofs, or local"},
      {"--host-bandwidth", Option::kValue, "RATE", "The host's memory bandwidth, such as 89.6GB/s"},
      {"--host-memory", Option::kValue, "SIZE", "The host's memory, such as 64GiB"},
      {"--link-bandwidth", Option::kValue, "RATE",
       "From the host to the GPU when offloading, and otherwise between the GPUs of a node"}};
}

OffloadRequest given_offload(const Arguments& arguments) {
  OffloadRequest request{.fit = arguments.has("--fit")};
  OffloadFlags& flags = request.flags;
  if (const std::string layers = arguments.value("--gpu-layers");
      layers == "all" || layers == "-1") {
    flags.tensor_split = {1};
  } else {
    arguments.read("--gpu-layers", flags.gpu_layers);
  }
  arguments.read("--n-cpu-moe", flags.n_cpu_moe);
  if (arguments.has("--n-cpu-moe")) flags.tensor_split = {1};  // 0 is a placement too
  for (const std::string& list : arguments.values("--override-tensor")) {
    if (trimmed(list).empty()) reject("--override-tensor: expected PATTERN=CPU");
    for (const std::string& entry : split(list, ",;")) flags.overrides.push_back(trimmed(entry));
  }
  if (arguments.has("--tensor-split"))
    flags.tensor_split = in_context(
        "--tensor-split", [&] { return parse_shares(arguments.value("--tensor-split")); });
  if (arguments.has("--host")) request.host = choose_machine(arguments.value("--host"), "--host");
  request.host.figures = {given_amount(arguments, "--host-bandwidth", "B/s"),
                          given_amount(arguments, "--host-memory", "B")};
  request.link_rate = given_amount(arguments, "--link-bandwidth", "B/s");
  return request;
}

}  // namespace rooftree::cli
