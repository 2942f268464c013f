
#include "tasks/floor/floor.h"
#include "base/text.h"
#include "cli/layout_options.h"
#include "cli/offload_options.h"
#include "cli/options.h"
#include "cli/output.h"
#include "model/presets.h"
#include "model/quant_mix.h"
#include "records/machine_match.h"

namespace rooftree::cli {
namespace {

// The arguments once for each value in the list of `key`; once if there is none.
std::vector<Arguments> for_each_listed(const Arguments& arguments, const std::string& key) {
  const std::string list = arguments.value(key);
  std::error_code ignored;
  // A file's name may have a comma, and so may a device's: "CUDA0, NVIDIA L4".
  const bool is_one = list.find(',') == std::string::npos ||
                      std::filesystem::exists(list, ignored) ||
                      (key == "--machine" && catalogue_machine(list, RanOn::kUnknown));
  std::vector<Arguments> each;
  for (const std::string& value : split(is_one ? "" : list, ","))
    each.push_back(arguments.with(key, {trimmed(value)}));
  return each.empty() ? std::vector{arguments} : each;
}

FloorRequest given_choices(const Arguments& arguments) {
  const std::vector<Arguments> by_kv = for_each_listed(arguments, "--kv");
  const std::vector<Arguments> by_machine = for_each_listed(arguments, "--machine");
  FloorRequest request{given_model(by_kv.front()), given_place(by_machine.front()),
                       given_phase(arguments)};
  if (arguments.has("--quant")) {
    if (arguments.has("--weights"))
      reject("--weights and --quant both give the weights' types; give one of them");
    for (const Arguments& one : for_each_listed(arguments, "--quant"))
      request.quants.emplace_back(
          in_context("--quant", [&] { return parse_quant(one.value("--quant")); }));
  }
  for (const Arguments& one : by_kv) {
    if (one.has("--kv")) request.kv_types.push_back(given_model(one).kv_type());
  }
  for (const Arguments& one : by_machine) request.machines.push_back(given_place(one).machine);
  return request;
}

ExitCode run_floor(const Arguments& arguments) {
  const Output output(arguments);
  FloorRequest request = given_choices(arguments);
  request.offload = given_offload(arguments);
  request.layout = given_layout(arguments);
  arguments.read("--layouts", request.layouts);
  if (request.layout || request.layouts)
    request.links.in_node = std::exchange(request.offload.link_rate, std::nullopt);
  request.links.between_nodes = given_amount(arguments, "--network-bandwidth", "B/s");
  arguments.read("--prefill-tokens", request.prefill_tokens);
  arguments.read("--context", request.contexts);
  arguments.read("--batch", request.batches);
  arguments.read("-n", request.steps);
  arguments.read("--devices", request.devices);
  arguments.read("--dtype", request.activations);
  arguments.read("--tokens-per-second", request.measured_tokens_per_second);
  if (arguments.has("--draft") || arguments.has("--draft-tokens") ||
      arguments.has("--acceptance")) {
    DraftRequest& drafts = request.drafts.emplace();
    arguments.read("--draft", drafts.drafter);
    arguments.read("--draft-tokens", drafts.tokens);
    arguments.read_fraction("--acceptance", drafts.acceptance);
  }
  const Series floors = compute_floors(request, arguments.caller().progress);
  return floors.size() == 1 ? output.write(floors.front()) : output.write(floors);
}

std::string preset_names() {
  constexpr std::size_t kWidth = 96;
  std::string text = " ";
  for (const EmbeddedFile& preset : presets()) {
    if (text.size() - (text.rfind('\n') + 1) + preset.name.size() > kWidth) text += "\n ";
    text += fmt::format(" {}", preset.name);
  }
  return text;
}

}  // namespace

Command floor_command() {
  return {
      "floor",
      "Calculate the least time that a step can take, from a model's shapes alone",
      "Presets:\n" + preset_names() +
          "\n\nExamples:\n"
          "  rooftree floor llama-3.1-8b --machine rtx-4090 --quant Q4_K_M --tokens-per-second "
          "120\n"
          "  rooftree floor qwen3-32b --quant IQ4_XS,Q4_K_M,Q8_0 --machine rtx-3090,rtx-5090 "
          "--context 16k\n"
          "  rooftree floor hf:Qwen/Qwen3-30B-A3B --machine h100-sxm --context 1k,8k,64k "
          "--batch 1,16\n"
          "  rooftree floor gpt-oss-120b --quant MXFP4_MOE --machine rtx-3090 --host ryzen-7950x "
          "--fit\n"
          "  rooftree floor deepseek-v3 --machine h200 --dp 16 --ep 16 --batch 1024 --context 4k\n"
          "  rooftree floor qwen3-235b-a22b --machine h200 --layouts 8 --context 4k -o "
          "layouts.html\n"
          "  rooftree floor qwen3-32b --machine h100-sxm --draft qwen3-0.6b --draft-tokens 5 "
          "--acceptance 0.8",
      {{model_option(true),
        phase_option(),
        {"--context", Option::kValue, "N,...",
         "Context length for decode, or prompt length for prefill (default: 512)"},
        {"--quant", Option::kValue, "NAME,...",
         "Count the GGUF file that llama-quantize would make, such as Q4_K_M"},
        {"--batch", Option::kValue, "N,...", "Sequences (default: 1)"},
        {"--tokens-per-second", Option::kValue, "X",
         "A measured rate, over the whole batch, to compare with the floor"},
        {"-n", Option::kValue, "N",
         "Count N decode steps, the first at --context, as the cache grows"},
        {"--devices", Option::kValue, "N",
         "Split each layer over N such devices, without communication"},
        {"--prefill-tokens", Option::kValue, "N",
         "Count a mixed step, in which a prompt of N tokens joins the decoding batch"},
        {"--dtype", Option::kValue, "TYPE",
         "Activations: f32, f16 or bf16 (default: f32 for GGUF and on a CPU, else the model's "
         "own)"},
        {"--draft-tokens", Option::kValue, "N",
         "Count a step that verifies N drafts (5, if only --acceptance or --draft is given)"},
        {"--acceptance", Option::kValue, "P",
         "The probability that a draft token is accepted (default: 0.7)"},
        {"--draft", Option::kValue, "MODEL|mtp",
         "A draft model, a DFlash or DSpark drafter, or the model's own multi-token-prediction "
         "layers; without one, drafts cost nothing"}},
       storage_options(Purpose::kCount),
       device_options(),
       {{"--machine", Option::kValue, "NAME|FILE,...", machine_option().help}},
       figure_options(),
       {{"--fit", Option::kFlag, "",
         "Find the fastest way to divide the model between the GPU and its host"}},
       offload_options(),
       layout_options(),
       {{"--pp", Option::kValue, "N", "Pipeline parallelism, with N stages"},
        {"--layouts", Option::kValue, "N", "Rank the ways to lay the model out on N devices"}},
       detail_options(),
       output_options()},
      run_floor};
}

}  // namespace rooftree::cli
