
#include "tasks/measure/bench.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/remote.h"
#include "io/files.h"
#include "ops/spec.h"

namespace rooftree::cli {
namespace {

ExitCode run_bench(const Arguments& arguments) {
  if (is_remote(arguments)) return run_remotely(bench_command(), arguments);
  const Output output(arguments);
  arguments.require_with("--plugin", {"--plugin-timeout"});
  BenchRequest request{.spec = arguments.joined("OP"),
                       .place = given_place(arguments),
                       .kernels = arguments.value("--kernel"),
                       .tuning = arguments.joined("--tune"),
                       .is_hot = arguments.has("--hot"),
                       .wants_stage_profile = arguments.has("--stage-profile")};
  arguments.read("--repeats", request.repeats);
  if (arguments.has("--plugin")) {
    request.plugin = {arguments.value("--plugin"), arguments.caller().program()};
    arguments.read("--plugin-timeout", request.plugin->hang_seconds);
  }
  const std::string stage_path = arguments.value("--stage-profile");
  if (request.wants_stage_profile) check_writable(stage_path, arguments.has("--force"));

  const BenchResult result = bench_operator(request, arguments.caller().progress);
  if (!result.stage_profile.empty())
    write_file(stage_path, {result.stage_profile}, arguments.has("--force"));
  if (result.plugin_faults.empty()) return output.write(*result.assessment);
  if (result.assessment) output.write_rendered(result.assessment->warnings, *result.assessment);
  arguments.caller().tell(
      fmt::format("{} failed: {}", request.plugin->library, result.plugin_faults.front()));
  return kCheckFailed;
}

}  // namespace

Command bench_command() {
  return {"bench",
          "Verify and time one operator, and measure its scratch; lists of values make a sweep",
          "Operators:\n" + describe_operators() +
              "\nExamples:\n"
              "  rooftree bench matmul m=1 n=4096 k=4096 weights=q4_0\n"
              "  rooftree bench attention tokens=32k q_heads=32 kv_heads=8 head_dim=128 --tune "
              "partitions=4\n"
              "  rooftree bench matmul m=1,4,128 n=4096 k=4096 weights=bf16,q4_K --kernel all\n"
              "  rooftree bench rms_norm rows=512 cols=4096 --plugin ./mine.so",
          {operator_options(),
           device_options(),
           remote_options(),
           kernel_options(),
           {machine_option(),
            repeats_option(),
            {"--plugin", Option::kValue, "LIBRARY", "Check and time your own kernel beside ours"},
            {"--plugin-timeout", Option::kValue, "SECONDS",
             "The most that one of its test cases may take (default: 60)"},
            {"--stage-profile", Option::kValue, "FILE",
             "With --kernel staged, also write a profile for `rooftree traffic`"}},
           detail_options(),
           output_options()},
          run_bench};
}

}  // namespace rooftree::cli
