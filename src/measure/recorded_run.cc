#include "measure/recorded_run.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <memory>
#include <system_error>

#include "base/error.h"
#include "base/files.h"
#include "base/platform.h"
#include "measure/linkage.h"

extern char** environ;  // NOLINT(readability-redundant-declaration): not every unistd.h has it

namespace rooftree {
namespace {

namespace fs = std::filesystem;
using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

[[noreturn]] void reject_error(std::string_view action, int number) {
  reject("cannot {}: {}", action, std::generic_category().message(number));
}

// In memory, since a temporary folder may forbid programs, or have a space in its name.
File library_in(const MemoryFile& memory) {
  File file(fdopen(memory.descriptor, "w"), std::fclose);
#ifdef ROOFTREE_LINUX
  const std::span<const char> library = recorder_library();
  if (!file || std::fwrite(library.data(), 1, library.size(), file.get()) != library.size() ||
      std::fflush(file.get()) != 0)
    reject_error("prepare the recorder", errno);
#endif
  return file;
}

std::vector<std::string> environment_with(const std::string& library, const fs::path& folder) {
  const std::string preloaded = environment("LD_PRELOAD");
  std::vector<std::string> variables{
      "LD_PRELOAD=" + library + (preloaded.empty() ? "" : ":") + preloaded,
      "ROOFTREE_RECORDING=" + folder.string()};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    if (!variable.starts_with("LD_PRELOAD=") && !variable.starts_with("ROOFTREE_RECORDING="))
      variables.emplace_back(variable);
  }
  return variables;
}

std::vector<char*> pointers_to(const std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) pointers[i] = const_cast<char*>(words[i].c_str());
  return pointers;
}

std::atomic<pid_t> running_program = 0;

// While it lives, a request to stop goes to the program, so that a server can be stopped and its
// report still be made.
class SignalRelay {
 public:
  SignalRelay() {
    struct sigaction relay {};
    relay.sa_flags = SA_SIGINFO;
    relay.sa_sigaction = [](int number, siginfo_t* sender, void* /*context*/) {
      // A terminal signals the whole group itself.
      if (running_program > 0 && sender->si_pid != 0) kill(running_program, number);
    };
    for (std::size_t i = 0; i < kSignals.size(); ++i) {
      sigaction(kSignals[i], nullptr, &before_[i]);
      if (before_[i].sa_handler != SIG_IGN) sigaction(kSignals[i], &relay, nullptr);
    }
  }
  ~SignalRelay() {
    running_program = 0;
    for (std::size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &before_[i], nullptr);
  }
  SignalRelay(const SignalRelay&) = delete;
  SignalRelay& operator=(const SignalRelay&) = delete;

 private:
  static constexpr std::array kSignals{SIGINT, SIGTERM, SIGHUP};
  std::array<struct sigaction, kSignals.size()> before_{};
};

pid_t start(const std::vector<std::string>& command, const std::vector<std::string>& variables,
            bool output_to_stderr) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (output_to_stderr) posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t ignored_here;
  sigemptyset(&ignored_here);
  sigaddset(&ignored_here, SIGXFSZ);
  posix_spawnattr_setsigdefault(&attributes, &ignored_here);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
  pid_t program = 0;
  const int error = posix_spawnp(&program, command.front().c_str(), &actions, &attributes,
                                 pointers_to(command).data(), pointers_to(variables).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) reject_error("run it", error);
  return program;
}

}  // namespace

RecordedRun::Folder::Folder() {
  std::string pattern =
      fs::absolute(environment("TMPDIR").empty() ? "/tmp" : environment("TMPDIR")) /
      "rooftree-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) reject_error("make " + pattern, errno);
  path = pattern;
}

RecordedRun::Folder::~Folder() {
  std::error_code ignored;
  fs::remove_all(path, ignored);
}

RecordedRun::RecordedRun(const std::vector<std::string>& command, bool output_to_stderr) {
  require_shared_ggml(command.front());
  const MemoryFile memory = open_memory_file("record");
  const File library = library_in(memory);
  const SignalRelay relay;
  running_program = start(command, environment_with(memory.path, folder()), output_to_stderr);
  int status = 0;
  while (waitpid(running_program, &status, 0) < 0) {
    if (errno != EINTR) reject_error("wait for it", errno);
  }
  constexpr int kSignalled = 128;
  exit_status_ = WIFSIGNALED(status) ? kSignalled + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace rooftree
