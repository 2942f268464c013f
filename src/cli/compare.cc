
#include "tasks/compare/compare.h"
#include "base/numbers.h"
#include "cli/output.h"
#include "report/kernel_reports.h"

namespace rooftree::cli {
namespace {

// Without a percent sign, 3 can only mean 3%, and so can 0.03. But 0.5 could be 0.5% or 50%.
void read_threshold(const Arguments& arguments, double& threshold) {
  if (!arguments.has("--threshold")) return;
  const std::string given = arguments.value("--threshold");
  const auto number = leading_number_of<double>(given);
  if (!number || (!number->rest.empty() && number->rest != "%") ||
      !(number->value >= 0 && number->value <= 100))
    reject("--threshold: '{}' is not a percentage from 0% to 100%, such as 3%", given);
  threshold = number->value;
  if (number->rest.empty() && threshold < 0.2) return;
  if (number->rest.empty() && threshold < 1)
    reject("--threshold: '{}' is ambiguous; write {:g}% or {:g}%", given, threshold,
           100 * threshold);
  threshold /= 100;
}

ExitCode run_compare(const Arguments& arguments) {
  const Output output(arguments, false);
  arguments.require_with("--run", {"--max-time", "--timeout"});
  CompareRequest request{{arguments.value("A"), arguments.value("B")}};
  read_threshold(arguments, request.threshold);
  if (arguments.has("--run")) {
    request.commands = CompareRequest::Commands();
    arguments.read("--max-time", request.commands->budget_seconds);
    arguments.read("--timeout", request.commands->timeout_seconds);
  }
  const Comparison result = compare_sides(request, arguments.caller().progress);
  output.write_rendered(result.warnings, result);
  return result.verdict() == Verdict::kSlower         ? kCheckFailed
         : result.verdict() == Verdict::kInconclusive ? kInconclusive
                                                      : kDone;
}

}  // namespace

Command compare_command() {
  return {
      "compare",
      "Say whether B is faster than A, slower or the same, row by row",
      "The exit code is 1 if a row is slower, and otherwise 3 if one is inconclusive.\n"
      "\nExamples:\n"
      "  rooftree compare before.json after.json --format markdown\n"
      "  rooftree compare --run 'old/llama-bench -m m.gguf -r 1 -o json' 'new/llama-bench -m "
      "m.gguf -r 1 -o json'",
      {{{"A", Option::kValue, "FILE|COMMAND", "The base: a run in a format that `analyze` reads",
         true},
        {"B", Option::kValue, "FILE|COMMAND", "The run that is compared with it", true},
        {"--run", Option::kFlag, "", "A and B are shell commands, which are run interleaved"},
        {"--threshold", Option::kValue, "PERCENT",
         "A smaller difference counts as the same (default: 3%)"},
        {"--max-time", Option::kValue, "SECONDS",
         "With --run, start no more runs after this (default: 20, or as long as 16 pairs take)"},
        {"--timeout", Option::kValue, "SECONDS",
         "With --run, the most that one run may take (default: 600)"}},
       output_options()},
      run_compare};
}

}  // namespace rooftree::cli
