#include <filesystem>

#include "base/text.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/terminal.h"
#include "ops/spec.h"
#include "report/kernel_reports.h"
#include "tasks/gate/resources.h"

namespace rooftree::cli {
namespace {

// OUTPUT is JSON, unless its ending or --format says otherwise.
Output output_for(const Arguments& arguments, bool prefers_json) {
  Arguments chosen = arguments;
  if (arguments.has("OUTPUT")) {
    const std::string path = arguments.value("OUTPUT");
    std::error_code ignored;
    if (arguments.has("--output")) reject("give OUTPUT or --output, not both");
    if (std::filesystem::is_regular_file(path, ignored) && !arguments.has("--force"))
      reject("{}: already exists; --force replaces it, and --baseline compares with it", path);
    chosen = chosen.with("--output", {path});
  }
  if (!arguments.has("--format") && !names_a_format(chosen.value("--output")) &&
      (prefers_json || arguments.has("OUTPUT")))
    chosen = chosen.with("--format", {"json"});
  return Output(chosen, false);
}

ExitCode check_launches(const ResourceAssessment& result) {
  ExitCode code = kDone;
  for (std::size_t i = 0; i < result.occupancies.size(); ++i) {
    const Occupancy& one = result.occupancies[i];
    if (one.fits == true) continue;
    print_diagnostic(fmt::format("{}: {}", shortened(result.set.kernels[i].name, 60),
                                 one.fits ? one.obstacle : "whether it can launch is not known"));
    if (code != kCheckFailed) code = one.fits ? kCheckFailed : kInconclusive;
  }
  return code;
}

ResourcesRequest given_request(const Arguments& arguments) {
  if ((arguments.has("--own") || arguments.has("--op")) == arguments.has("FILE"))
    reject("give a FILE, or else --own or --op for Rooftree's kernels (see --help)");
  arguments.require_with("--op", {"--receipt", "--kernel", "--tune"});
  ResourcesRequest request{
      .kernel = given_kernel(arguments),
      .match = arguments.value("--match"),
      .writes_receipt = arguments.has("--receipt"),
      .analyzes_receipt = output_for(arguments, true).format() == Format::kJson};
  if (request.writes_receipt && !request.analyzes_receipt)
    reject("--receipt is JSON, so it takes no other format");
  if (arguments.has("--op")) request.op = parse_op(arguments.value("--op"));
  if (arguments.has("--machine") || arguments.has("--device"))
    request.place = given_place(arguments);
  arguments.read("FILE", request.path);
  arguments.read("--baseline", request.baseline_path);
  arguments.read("--arch", request.architecture);
  arguments.read("--block", request.block_threads);
  arguments.read("--dynamic-shared", request.dynamic_shared_bytes);
  return request;
}

ExitCode run_resources(const Arguments& arguments) {
  const ResourcesResult result =
      check_resources(given_request(arguments), arguments.caller().progress);
  const Output output = output_for(arguments, result.is_about_receipt);
  for (const std::string& violation : result.violations) print_diagnostic(violation);
  if (!result.violations.empty()) return kCheckFailed;
  if (!result.assessment) {
    output.write(result.document, {});
    return kDone;
  }
  output.write(
      render(*result.assessment, result.baseline ? &*result.baseline : nullptr, output.format()),
      result.assessment->set.warnings);
  return arguments.has("--check") ? check_launches(*result.assessment) : kDone;
}

}  // namespace

Command resources_command() {
  return {
      "resources",
      "Compare compiled GPU kernels' registers, shared memory and occupancy with a device's limits",
      "FILE is a build's log with `ptxas -v` or AMD's kernel-resource remarks, a cubin, a receipt "
      "in gem's\n"
      "format, or this command's own JSON. No GPU is needed.\n"
      "\nExamples:\n"
      "  rooftree resources build.log --arch sm_90 --block 128 --dynamic-shared 32k\n"
      "  rooftree resources new.cubin --baseline old.cubin\n"
      "  rooftree resources receipt.json analysis.json\n"
      "  rooftree resources --op 'matmul m=1 n=4096 k=4096 weights=q4_0' --machine h100-sxm",
      {{{"FILE", Option::kValue, "PATH", "The input; - for standard input"},
        {"OUTPUT", Option::kValue, "PATH", "Write here, and not to standard output"},
        {"--baseline", Option::kValue, "FILE", "Show what changed since this other input"},
        {"--match", Option::kValue, "TEXT", "Only the kernels whose names have this"},
        {"--arch", Option::kValue, "NAME",
         "Launch on sm_75 to sm_121, apple, or an AMD target such as gfx942"},
        {"--device", Option::kValue, "NAME", "Launch on cuda:N or opencl:N"},
        {"--machine", Option::kValue, "NAME|FILE",
         "Launch on a GPU of the catalogue, or of saved roofs"},
        {"--block", Option::kValue, "N", "Threads per block (default: its launch bound, or 256)"},
        {"--dynamic-shared", Option::kValue, "BYTES", "Dynamic shared memory (default: 0)"},
        {"--check", Option::kFlag, "",
         "Exit with 1 if a kernel cannot launch, and 3 if that is not known"},
        {"--own", Option::kFlag, "", "Rooftree's own CUDA kernels, in place of FILE"},
        {"--op", Option::kValue, "SPEC", "Those that Rooftree launches for this operator"},
        {"--kernel", Option::kValue, "NAME", "With --op, in place of the default"},
        {"--tune", Option::kValues, "KEY=VALUE", "With --op, a kernel's setting"},
        {"--receipt", Option::kFlag, "", "With --op attention, write a receipt in gem's format"}},
       output_options()},
      run_resources};
}

}  // namespace rooftree::cli
