
#include "tasks/analyze/analyze.h"
#include "cli/layout_options.h"
#include "cli/offload_options.h"
#include "cli/options.h"
#include "cli/output.h"
#include "importers/import.h"

namespace rooftree::cli {
namespace {

ExitCode run_analyze(const Arguments& arguments) {
  const Output output(arguments);
  AnalyzeRequest request{.paths = arguments.values("FILE"),
                         .place = given_place(arguments),
                         .times_own_kernels = !arguments.has("--no-proof")};
  arguments.read("--model", request.model);
  arguments.read("--quant", request.quant);
  arguments.read("--weights", request.weights);
  arguments.read("--kv", request.kv);
  arguments.read("--devices", request.devices);
  request.offload = given_offload(arguments);
  request.layout = given_layout(arguments);
  request.links.between_nodes = given_amount(arguments, "--network-bandwidth", "B/s");
  arguments.read("--context", request.context);
  arguments.read("--batch", request.batch);
  return std::visit([&](const auto& result) { return output.write(result); },
                    analyze_file(request, arguments.caller().progress));
}

std::string format_list() {
  std::string text = "Formats, plain or gzipped:\n";
  for (const std::string_view description : format_descriptions())
    text += fmt::format("  {}\n", description);
  return text;
}

}  // namespace

Command analyze_command() {
  return {
      "analyze",
      "Place another program's log or trace on the roofline, or reopen a saved report",
      format_list() +
          "\nExamples:\n"
          "  llama-bench -m model.gguf -o jsonl | rooftree analyze - --machine local\n"
          "  rooftree analyze trace.json.gz -o trace.html\n"
          "  rooftree analyze vllm_traces/ --model qwen3-8b\n"
          "  rooftree analyze pasted.md --model llama-3.1-8b --machine rtx-4090",
      {{{"FILE", Option::kValues, "PATH",
         "The file, or - for standard input. The traces of several ranks may be several files, or "
         "a folder",
         true},
        {"--model", Option::kValue, "MODEL", "The model that the log or the trace is about"},
        {"--quant", Option::kValue, "NAME",
         "That model's quant, such as Q4_K_M, if the log's is wrong or missing"},
        {"--weights", Option::kValue, "TYPE", "The weights' type, for a log that lacks it"},
        {"--kv", Option::kValue, "TYPE", "The KV cache's type, if the log's is wrong or missing"},
        {"--devices", Option::kValue, "N", "The run split each layer over N GPUs"},
        {"--context", Option::kValue, "N",
         "The mean context of a traced decode step, if its annotation lacks it"},
        {"--batch", Option::kValue, "N",
         "The batch of a traced decode step that has no annotation"},
        machine_option(),
        no_proof_option()},
       figure_options(),
       offload_options(),
       layout_options(),
       device_options(),
       detail_options(),
       output_options()},
      run_analyze};
}

}  // namespace rooftree::cli
