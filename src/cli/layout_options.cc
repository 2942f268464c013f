#include "cli/layout_options.h"

namespace rooftree::cli {

std::vector<Option> layout_options() {
  return {{"--tp", Option::kValue, "N", "Tensor parallelism, with its communication"},
          {"--dp", Option::kValue, "N",
           "Data-parallel attention: N copies, each with a part of the batch"},
          {"--ep", Option::kValue, "N", "Expert parallelism, over N of the tp x dp devices"},
          {"--routing-skew", Option::kValue, "S",
           "The Zipf exponent of the experts' popularity (default: 0, which is uniform)"},
          {"--network-bandwidth", Option::kValue, "RATE",
           "Between nodes, for each device and in one direction, such as 50GB/s"}};
}

std::optional<Parallelism> given_layout(const Arguments& arguments) {
  Parallelism layout;
  bool is_given = arguments.has("--routing-skew");
  arguments.read("--routing-skew", layout.routing_skew);
  for (const auto& [flag, degree] :
       {std::pair("--tp", &layout.tp), std::pair("--dp", &layout.dp), std::pair("--ep", &layout.ep),
        std::pair("--pp", &layout.pp)}) {
    arguments.read(flag, *degree);
    is_given = is_given || arguments.has(flag);
  }
  return is_given ? std::optional(layout) : std::nullopt;
}

}  // namespace rooftree::cli
