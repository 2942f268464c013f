#include "cli/program.h"

#include <csignal>
#include <new>

#include "base/error.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "io/platform.h"
#include "io/subprocess.h"
#include "worker/serve.h"
#include "worker/trial_process.h"

namespace rooftree::cli {

int run_as_program(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN);  // A write past a size limit then fails, and is cleaned up.
  end_children_on_signals();
  const auto fail = [](ExitCode code, std::string_view message) {
    print_diagnostic(message);
    return code;
  };
  try {
    if (argc == 2 && argv[1] == std::string_view("worker")) return serve_worker(own_program());
    if (argc == 2 && argv[1] == std::string_view("trial")) return serve_trial();
    return parse_and_run(all_commands(), argc, argv);
  } catch (const InputError& error) {
    return fail(kBadInput, error.what());
  } catch (const UnavailableError& error) {
    return fail(kUnavailable, error.what());
  } catch (const std::bad_alloc&) {
    return fail(kBadInput, "out of memory");
  } catch (const std::exception& error) {
    return fail(kCheckFailed, error.what());
  }
}

}  // namespace rooftree::cli
