
#include "tasks/measure/generate.h"
#include "cli/options.h"
#include "cli/output.h"

namespace rooftree::cli {
namespace {

std::vector<Option> draft_options() {
  return {
      {"--draft", Option::kValue, "lookup|MODEL",
       "Decode speculatively, by n-gram lookup, or with a draft model or a DFlash or DSpark "
       "drafter"},
      {"--draft-tokens", Option::kValue, "N", "The most drafts in a step (default: 5; up to 7)"},
      {"--draft-confidence", Option::kValue, "P",
       "A draft ends before a token that is less likely than this (default: 0.7)"},
      {"--no-backoff", Option::kFlag, "", "Keep drafting even while it slows decoding down"},
      {"--no-baseline", Option::kFlag, "",
       "Skip the plain decoding that measures the speed-up and checks each token"},
      machine_option()};
}

ExitCode run_generate(const Arguments& arguments) {
  const Output output(arguments, false);
  for (const Option& option : draft_options()) arguments.require_with("--draft", {option.key()});
  GenerateRequest request{.model = given_model(arguments),
                          .prompt = arguments.value("--tokens"),
                          .place = given_place(arguments),
                          .kernel = given_kernel(arguments),
                          .logits_path = arguments.value("--logits"),
                          .overwrites_logits = arguments.has("--force")};
  if (arguments.has("--logits") &&
      (request.logits_path.empty() || request.logits_path == arguments.value("--output")))
    reject("--logits needs a file of its own");
  arguments.read("-n", request.new_tokens);
  arguments.read("--ring", request.ring);
  if (arguments.has("--draft")) {
    request.drafts = {.drafter = arguments.value("--draft"),
                      .backs_off = !arguments.has("--no-backoff"),
                      .runs_baseline = !arguments.has("--no-baseline")};
    arguments.read("--draft-tokens", request.drafts->tokens);
    arguments.read_fraction("--draft-confidence", request.drafts->confidence);
  }
  const Generation result = generate_tokens(request, arguments.caller().progress);
  output.write_rendered(result.warnings, result);
  return kDone;
}

}  // namespace

Command generate_command() {
  return {"generate",
          "Decode greedily from token ids",
          "Examples:\n"
          "  rooftree generate model.gguf --tokens 1,2,3 -n 32 --logits prompt.npy\n"
          "  rooftree generate model.gguf --tokens @ids.txt -n 256 --draft lookup\n"
          "  rooftree generate large.gguf --tokens @ids.txt --draft small.gguf --draft-tokens 4",
          {{model_option(true),
            {"--tokens", Option::kValue, "IDS",
             "The prompt, such as 1,2,3; or @FILE, with ids as a tokenizer printed them", true},
            {"-n", Option::kValue, "N", "Tokens to generate (default: 32); nothing ends it sooner"},
            {"--logits", Option::kValue, "FILE",
             "Save the prompt's logits as a float32 .npy of [tokens, vocabulary]"},
            {"--ring", Option::kValue, "N",
             "Positions in a windowed layer's cache (default: the window, the drafts and up to 512 "
             "of the prompt)"}},
           draft_options(),
           storage_options(Purpose::kRun),
           device_options(),
           kernel_options(),
           output_options()},
          run_generate};
}

}  // namespace rooftree::cli
