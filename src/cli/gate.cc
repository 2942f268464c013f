
#include "tasks/gate/gate.h"
#include "cli/output.h"
#include "io/files.h"
#include "report/kernel_reports.h"

namespace rooftree::cli {
namespace {

namespace fs = std::filesystem;

bool is_same_place(const fs::path& first, const fs::path& second) {
  const auto resolved = [](const fs::path& path) {
    std::error_code ignored;
    return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  };
  return !first.empty() && !second.empty() && resolved(first) == resolved(second);
}

// Adds a number to the name if it is taken.
std::string write_evidence(const std::string& stem, const std::string& text) {
  for (int number = 1;; ++number) {
    std::string path = fmt::format("{}{}.json", stem, number > 1 ? fmt::format("-{}", number) : "");
    try {
      write_file(path, {text}, false);
      return path;
    } catch (const InputError&) {
      std::error_code ignored;
      if (!fs::exists(fs::symlink_status(path, ignored))) throw;
    }
  }
}

ExitCode run_gate(const Arguments& arguments) {
  const Output output(arguments, false);
  const std::string named = arguments.value("--evidence");
  const std::string stem = fs::path(arguments.value("POLICY")).stem().string() + "-evidence-";
  if (std::error_code ignored; fs::exists(fs::symlink_status(named, ignored)) ||
                               is_same_place(named, arguments.value("--output")))
    reject("{}: is taken, and evidence is never written over", named);
  check_writable(named.empty() ? stem : named, true);

  const Evidence evidence = run_gates({arguments.value("POLICY"), arguments.caller().program()},
                                      arguments.caller().progress);
  std::string time = evidence.started_at;
  std::erase_if(time, [](char c) { return c == '-' || c == ':'; });
  const std::string json = render(evidence, Format::kJson);
  const ExitCode code = evidence.verdict() == Outcome::kPass   ? kDone
                        : evidence.verdict() == Outcome::kFail ? kCheckFailed
                                                               : kInconclusive;
  // The verdict took long to reach, so a file that cannot be written must not lose it.
  bool is_written = true;
  const auto try_to = [&](const auto& write) {
    try {
      write();
    } catch (const InputError& error) {
      arguments.caller().tell(
          fmt::format("{}; the verdict is: {}", error.what(), name_of(evidence.verdict())));
      is_written = false;
    }
  };
  std::string path;
  try_to([&] {
    if (!named.empty()) write_file(named, {json}, false);
    path = named.empty() ? write_evidence(stem + time, json) : named;
  });
  try_to([&] { output.write_rendered(evidence.warnings, evidence); });
  if (!path.empty()) arguments.caller().tell("the evidence is in " + path);
  return is_written || code != kDone ? code : kBadInput;
}

}  // namespace

Command gate_command() {
  return {
      "gate",
      "Decide whether a new kernel may replace an old one: is it right, does it fit, is it faster",
      "The exit code is 0 if it may, 1 if a gate failed, and 3 if evidence is missing.\n"
      "\nExample, with `rooftree gate policy.toml`:\n"
      "  shapes = [\"attention tokens=8k q_heads=32 kv_heads=4 head_dim=128 kv=f32\"]\n"
      "  [baseline]\n  kernel = \"staged\"\n"
      "  [candidate]\n  plugin = \"mine.so\"\n"
      "  [limits]\n  max_scratch_bytes = \"4m\"\n  min_speedup = 1.1",
      {{{"POLICY", Option::kValue, "FILE", "The policy, in TOML", true},
        {"--evidence", Option::kValue, "FILE",
         "A new file for the evidence (default: NAME-evidence-TIME.json)"}},
       output_options()},
      run_gate};
}

}  // namespace rooftree::cli
