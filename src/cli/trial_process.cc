#include "cli/trial_process.h"

#include <fcntl.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "base/files.h"
#include "base/platform.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "cli/measuring.h"
#include "cli/options.h"
#include "kernels/plugin.h"
#include "measure/trial.h"
#include "ops/spec.h"
#include "records/profile_json.h"
#include "report/parts.h"

namespace rooftree::cli {
namespace {

// The process prints what it is about to do, a line at a time, and last a line of JSON.
JsonValue ask_trial(const Arguments& kernel, bool checks, double hang_seconds) {
  const JsonOutput request{{"checks", checks}, {"arguments", kernel.all()}};
  const ProcessResult result =
      run_process({.command = {own_program().string(), "trial"},
                   .input = to_text(request),
                   .watch = [hang_seconds, bytes = std::size_t{0},
                             heard_at = 0.0](const ProcessResult& so_far) mutable {
                     if (so_far.output.size() > std::exchange(bytes, so_far.output.size()))
                       heard_at = so_far.seconds;
                     return so_far.seconds - heard_at < hang_seconds;
                   }});
  const std::vector<std::string> lines = split(result.output, "\n");
  const std::string last = lines.empty() ? "as it started" : lines.back();
  if (last.starts_with('{') && result.succeeded()) {
    JsonValue reply = JsonValue::parse(last);
    if (const auto error = reply.find("bad_input")) throw InputError(error->string());
    if (const auto error = reply.find("unavailable")) throw UnavailableError(error->string());
    if (const auto error = reply.find("failed"))
      throw CheckError(
          fmt::format("{} {}", lines[std::max<std::size_t>(2, lines.size()) - 2], error->string()));
    return reply;
  }
  const std::string said = result.last_error();
  throw CheckError(fmt::format("{} it {}{}", last.starts_with('{') ? "at its end" : last,
                               result.ending == ProcessResult::kCancelled
                                   ? fmt::format("hung for {:g} s", hang_seconds)
                                   : result.describe(),
                               said.empty() ? "" : ", and said: " + said));
}

JsonOutput run_request(const Arguments& arguments, bool checks,
                       const std::function<void(const std::string&)>& say) {
  const Op op = given_operator(arguments);
  const std::unique_ptr<Device> device = given_device(arguments).open();
  const InstructionSet set = given_kernels(*device, arguments).set;
  say("as it was loaded");
  std::optional<Plugin> plugin;
  if (arguments.has("--plugin")) plugin.emplace(arguments.value("--plugin"));
  if (plugin && kernels_of(op, device->description()).empty())
    reject("{} has no reference to check a plug-in against", name_of(op));
  KernelChoice choice = kernel_choice(arguments);
  const auto plan_for = [&](const Op& one) {
    return plugin ? plugin->plan(one, device->description().threads)
                  : plan_op(one, device->description(), choice);
  };
  const auto announce = [&](const Op& one) { say(fmt::format("on `{}`", spec_of(one))); };
  announce(op);
  const PlanResult planned = plan_for(op);
  if (const auto* refusal = std::get_if<Refusal>(&planned))
    reject("cannot run {}: {}", spec_of(op), refusal->reason);
  choice.kernel = std::get<Plan>(planned).kernel;  // for the edge cases too
  if (checks) return to_json(run_trial(op, {plan_for, *device, *set.kernels, announce}));

  PlannedStep step{workload_of(op), {std::get<Plan>(planned)}};
  require_memory(step, *device);
  const RunOptions options{.cache = arguments.has("--hot") ? CacheState::kHot : CacheState::kCold,
                           .repeats = repeats(arguments),
                           .verifies = false};
  Profile profile = run_profile(std::move(step), *device, set, options,
                                [&](std::string_view /*task*/, double /*done*/) { announce(op); })
                        .profile;
  profile.command = "bench";
  profile.warnings.insert(profile.warnings.end(), device->warnings().begin(),
                          device->warnings().end());
  return to_json(assess(std::move(profile), std::nullopt));
}

}  // namespace

Trial check_apart(const Arguments& kernel, double hang_seconds) {
  return trial_from_json(ask_trial(kernel, true, hang_seconds));
}

Profile time_apart(const Arguments& kernel, double hang_seconds) {
  return profile_from_json(ask_trial(kernel, false, hang_seconds));
}

ExitCode serve_trial() {
  // Whatever a plug-in prints goes to standard error.
  std::FILE* channel = fdopen(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0), "w");
  dup2(STDERR_FILENO, STDOUT_FILENO);
  const auto say = [&](const std::string& line) {
    std::fputs((line + "\n").c_str(), channel);
    std::fflush(channel);
  };
  const JsonValue request = read_json_file("/dev/stdin");
  std::map<std::string, std::vector<std::string>> given;
  for (const std::string& key : request.at("arguments").keys()) {
    std::vector<std::string>& words = given[key];
    for (const JsonValue& word : request.at("arguments").at(key).items())
      words.push_back(word.string());
  }
  JsonOutput reply;
  try {
    reply = run_request(Arguments(given), request.at("checks").boolean(), say);
  } catch (const InputError& error) {
    reply["bad_input"] = error.what();
  } catch (const UnavailableError& error) {
    reply["unavailable"] = error.what();
  } catch (const std::exception& error) {
    reply["failed"] = error.what();
  }
  say(reply.dump(-1, ' ', false, JsonOutput::error_handler_t::replace));
  return kDone;
}

}  // namespace rooftree::cli
