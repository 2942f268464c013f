#include "base/files.h"
#include "base/half.h"
#include "base/text.h"
#include "cli/model_options.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/terminal.h"
#include "measure/self_check.h"
#include "model/decoder.h"
#include "runtime/generator.h"

namespace rooftree::cli {
namespace {

constexpr Count kDefaultNewTokens = 32;

std::vector<std::int32_t> given_prompt(const Arguments& arguments, Count vocabulary) {
  if (arguments.value("--tokens").find(",,") != std::string::npos)
    reject("--tokens: an id is missing between two commas");
  std::vector<std::int32_t> prompt;
  for (const std::string& word : split(arguments.value("--tokens"), ", \t\r\n[]")) {
    if (word.size() > 9 || word.find_first_not_of("0123456789") != std::string::npos ||
        parse_count(word) >= vocabulary) {
      reject("--tokens: '{}' is not a token id from 0 to {}", word, vocabulary - 1);
    }
    prompt.push_back(static_cast<std::int32_t>(parse_count(word)));
  }
  if (prompt.empty()) reject("--tokens: the prompt is empty; give ids such as 1,2,3");
  return prompt;
}

// NumPy's format 1.0: a magic string, the header's length, and a header padded to 64 bytes.
void save_logits(const std::string& path, std::span<const float> logits, Count vocabulary,
                 bool overwrite) {
  std::string header =
      std::string("\x93NUMPY\x01\0\0\0", 10) +
      fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {}), }}",
                  std::ssize(logits) / vocabulary, vocabulary);
  header.resize(round_up(std::ssize(header) + 1, 64), ' ');
  header.back() = '\n';
  store_bytes(&header[8], static_cast<std::uint16_t>(header.size() - 10));
  write_file(path, {header, {reinterpret_cast<const char*>(logits.data()), logits.size_bytes()}},
             overwrite);
}

void run_generator(Generator& generator, Count new_tokens, Generation& result) {
  result.tokens.reserve(new_tokens);
  const Stopwatch prompt_time;
  const std::int32_t first = generator.prefill(show_progress);
  result.prompt_seconds = prompt_time.seconds();
  if (new_tokens > 0) result.tokens.push_back(first);
  const Stopwatch decode_time;
  while (std::ssize(result.tokens) < new_tokens) {
    show_progress("generating",
                  static_cast<double>(result.tokens.size()) / static_cast<double>(new_tokens));
    result.tokens.push_back(generator.decode(result.tokens.back()));
  }
  result.decode_seconds = decode_time.seconds();
}

ExitCode run(const Arguments& arguments) {
  const Output output(arguments, false);
  const bool keep_logits = arguments.has("--logits");
  const std::string logits_path = arguments.value("--logits");
  if (keep_logits) {
    if (logits_path.empty() || logits_path == arguments.value("--output"))
      reject("--logits needs a file of its own");
    check_writable(logits_path, arguments.has("--force"));
  }
  const int threads = cpu_threads(arguments);
  const Count new_tokens = arguments.count("-n", kDefaultNewTokens, 0, kMostTokens);
  const KernelChoice choice = kernel_choice(arguments);
  const Model model = given_model(arguments, Purpose::kRun);
  const std::vector<std::int32_t> prompt = given_prompt(arguments, model.config.vocabulary);
  // The last token is never fed back, so it needs no place in the cache.
  const StepShape shape{.capacity = std::ssize(prompt) + std::max<Count>(0, new_tokens - 1),
                        .kv = kv_type(arguments, Purpose::kRun)};

  Generation result;
  result.model = model.name;
  result.prompt_tokens = std::ssize(prompt);
  DecoderStep one_token = build_step(model, shape);
  result.warnings = model_warnings(model, one_token, shape.capacity);
  CpuDevice device(threads);
  const CheckedKernels kernels =
      first_correct(available_instruction_sets(arguments.value("--isa")), device);
  result.isa = kernels.set.name;
  result.threads = device.description().threads;
  result.warnings.insert(result.warnings.end(), device.warnings().begin(), device.warnings().end());
  result.warnings.insert(result.warnings.end(), kernels.warnings.begin(), kernels.warnings.end());

  // The choice of kernels is for decoding. A prompt may need others.
  const PlannedStep decode = plan_step(std::move(one_token.workload), device.description(), choice);
  const auto builder = [&](Count tokens, bool all_logits) {
    StepShape longer = shape;
    longer.tokens = tokens;
    longer.all_logits = all_logits;
    return tokens == 1 ? decode
                       : plan_step(build_step(model, longer).workload, device.description());
  };
  Generator generator(builder, model.files.get(), prompt, keep_logits, device, *kernels.set.kernels,
                      show_progress);
  run_generator(generator, new_tokens, result);

  if (keep_logits)
    save_logits(logits_path, generator.prompt_logits(), model.config.vocabulary,
                arguments.has("--force"));
  output.write(render(result, output.format()), result.warnings);
  return kDone;
}

}  // namespace

Command generate_command() {
  return {"generate",
          "Decode greedily from token ids",
          "Example:\n  rooftree generate model.gguf --tokens 1,2,3 -n 32 --logits prompt.npy",
          {{model_option(true),
            {"--tokens", Option::kValue, "IDS", "The prompt, such as 1,2,3", true},
            {"-n", Option::kValue, "N", "Tokens to generate (default: 32); nothing ends it sooner"},
            {"--logits", Option::kValue, "FILE",
             "Save the prompt's logits as a float32 .npy of [tokens, vocabulary]"}},
           storage_options(Purpose::kRun),
           device_options(),
           kernel_options(),
           output_options()},
          run};
}

}  // namespace rooftree::cli
