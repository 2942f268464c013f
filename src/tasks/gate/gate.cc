#include "tasks/gate/gate.h"

#include <fmt/chrono.h>

#include "io/encoding.h"
#include "io/files.h"
#include "io/platform.h"
#include "io/sha256.h"
#include "tasks/gate/runner.h"
#include "tasks/version.h"

namespace rooftree {
namespace {

namespace fs = std::filesystem;

constexpr Count kLargestPolicy = kMiB;

void hash_files(const Policy& policy, Evidence& evidence) {
  std::vector<std::string> paths{own_code()};
  for (const GateSide* side : {&policy.baseline, &policy.candidate})
    paths.insert(paths.end(), {side->plugin, side->binary, side->compiler_log});
  for (const std::string& path : paths) {
    if (!path.empty()) evidence.hashes.emplace_back(path, sha256_of_file(path));
  }
}

void require_same_files(const Evidence& evidence, Gate& gate) {
  for (const auto& [path, hash] : evidence.hashes) {
    std::error_code ignored;
    if (!fs::exists(path, ignored) || sha256_of_file(path) != hash)
      gate.add({{"same_binary", Outcome::kInconclusive, path + " changed while the gate ran"}});
  }
}

}  // namespace

Evidence run_gates(const GateRequest& request, const Progress& progress) {
  Evidence evidence;
  evidence.policy_path = request.policy_path;
  const std::string bytes = read_file(evidence.policy_path, kLargestPolicy);
  evidence.policy_text = in_context(evidence.policy_path, [&] { return as_saved_text(bytes); });
  const Policy policy = in_context(evidence.policy_path, [&] {
    return parse_policy(evidence.policy_text, fs::absolute(evidence.policy_path).parent_path());
  });

  evidence.started_at = fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(std::time(nullptr)));
  evidence.version = version_in_full();
  evidence.baseline = policy.baseline.title();
  evidence.candidate = policy.candidate.title();

  in_context(evidence.policy_path, [&] {
    hash_files(policy, evidence);
    const auto runner = policy.candidate.is_external()
                            ? command_runner(policy, evidence, progress)
                            : kernel_runner(policy, request.program, evidence, progress);
    const std::array steps{&GateRunner::check_correctness, &GateRunner::check_resources,
                           &GateRunner::check_speed};
    for (std::size_t i = 0; i < steps.size() && evidence.verdict() != Outcome::kFail; ++i) {
      progress("checking " + evidence.gates[i].name, 0);
      try {
        std::invoke(steps[i], *runner, evidence.gates[i]);
      } catch (const BaselineFailure& error) {
        evidence.gates[i].add({{"baseline", Outcome::kInconclusive, error.what()}});
      }
      require_same_files(evidence, evidence.gates[i]);
    }
  });
  evidence.hashes.emplace_back(evidence.policy_path, sha256_of_bytes(bytes));
  return evidence;
}

}  // namespace rooftree
