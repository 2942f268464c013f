#include "io/subprocess.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstring>
#include <mutex>
#include <thread>
#include <utility>

#include "base/error.h"
#include "base/format.h"
#include "base/interruption.h"
#include "base/text.h"
#include "io/platform.h"

extern char** environ;  // NOLINT(readability-redundant-declaration): not every unistd.h has it

namespace rooftree {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kSliceMilliseconds = 100;
constexpr std::size_t kMostOutput = 256 * kMiB;

// What to end if this process is told to, as kill() names it. A launcher is asked, not killed, so
// that it can withdraw its job.
using Targets = std::array<std::atomic<pid_t>, 64>;
Targets to_kill;
Targets to_ask;

struct Pipe {
  enum End { kRead, kWrite };
  std::array<int, 2> ends{-1, -1};

  Pipe() = default;
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;
  ~Pipe() {
    shut(kRead);
    shut(kWrite);
  }
  void open() {
    if (pipe(ends.data()) != 0)
      throw UnavailableError(fmt::format("cannot make a pipe: {}", std::strerror(errno)));
    for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
  }
  void shut(End end) {
    if (ends[end] >= 0) close(std::exchange(ends[end], -1));
  }
};

std::vector<char*> pointers_to(const std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) pointers[i] = const_cast<char*>(words[i].c_str());
  return pointers;
}

std::vector<std::string> environment_with(const std::map<std::string, std::string>& changes) {
  std::vector<std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string variable = *entry;
    if (!changes.contains(variable.substr(0, variable.find('=')))) variables.push_back(variable);
  }
  for (const auto& [name, value] : changes) variables.push_back(fmt::format("{}={}", name, value));
  return variables;
}

// Starts the program. `prepare` runs in the child before exec, so it must not allocate.
pid_t launch(const ProcessRequest& request, const std::function<void()>& prepare) {
  const std::vector<char*> words = pointers_to(request.command);
  const std::vector<std::string> variables = environment_with(request.environment);
  std::vector<char*> variable_pointers = pointers_to(variables);
  Pipe failure;  // carries errno if exec fails
  failure.open();
  const pid_t id = fork();
  if (id == 0) {
    prepare();
    std::signal(SIGXFSZ, SIG_DFL);
    environ = variable_pointers.data();
    if (request.folder.empty() || chdir(request.folder.c_str()) == 0)
      execvp(words[0], words.data());
    const int error = errno;
    _exit(write(failure.ends[Pipe::kWrite], &error, sizeof error) > 0 ? 127 : 126);
  }
  int error = id < 0 ? errno : 0;
  failure.shut(Pipe::kWrite);
  if (id > 0 && read(failure.ends[Pipe::kRead], &error, sizeof error) > 0) waitpid(id, nullptr, 0);
  if (error != 0)
    throw UnavailableError(
        fmt::format("cannot run {}: {}", request.command.front(), std::strerror(error)));
  return id;
}

void note_ending(int status, ProcessResult& result) {
  result.ending = WIFSIGNALED(status) ? ProcessResult::kSignalled : ProcessResult::kExited;
  result.status = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status);
}

std::atomic<pid_t> running_program = 0;
std::atomic<int> unsent_signal = 0;  // one may come before the program's id is known

void send_unsent_signal() {
  if (running_program <= 0) return;
  if (const int number = unsent_signal.exchange(0)) kill(running_program, number);
}

// While it lives, a request to stop goes to the program, so that a server can be stopped and its
// report still be made.
class SignalRelay {
 public:
  SignalRelay() {
    struct sigaction relay {};
    relay.sa_flags = SA_SIGINFO;
    relay.sa_sigaction = [](int number, siginfo_t* sender, void* /*context*/) {
      // A terminal signals the whole group itself.
      if (sender->si_pid != 0 || running_program == 0) unsent_signal = number;
      send_unsent_signal();
    };
    for (std::size_t i = 0; i < kSignals.size(); ++i) {
      sigaction(kSignals[i], nullptr, &before_[i]);
      if (before_[i].sa_handler != SIG_IGN) sigaction(kSignals[i], &relay, nullptr);
    }
  }
  ~SignalRelay() {
    running_program = 0;
    unsent_signal = 0;
    for (std::size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &before_[i], nullptr);
  }
  SignalRelay(const SignalRelay&) = delete;
  SignalRelay& operator=(const SignalRelay&) = delete;

 private:
  static constexpr std::array kSignals{SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};
  std::array<struct sigaction, kSignals.size()> before_{};
};

ProcessResult run_in_foreground(const ProcessRequest& request) {
  const SignalRelay relay;
  running_program = launch(request, [&] {
    end_with_parent();
    if (request.streams == ProcessRequest::kSharedWithOutputOnStderr)
      dup2(STDERR_FILENO, STDOUT_FILENO);
  });
  send_unsent_signal();
  int status = 0;
  while (waitpid(running_program, &status, 0) < 0) {
    if (errno != EINTR)
      throw UnavailableError(
          fmt::format("cannot wait for {}: {}", request.command.front(), std::strerror(errno)));
  }
  ProcessResult result;
  note_ending(status, result);
  return result;
}

class Child {
 public:
  explicit Child(const ProcessRequest& request) : request_(request), unsent_(request.input) {
    start();
    fcntl(input_.ends[Pipe::kWrite], F_SETFL, O_NONBLOCK);
  }

  ~Child() {
    if (is_running() && request_.holds_input_open) {
      input_.shut(Pipe::kWrite);
      await(std::chrono::seconds(2));
      if (is_running()) send(SIGTERM);
      await(std::chrono::seconds(1));
    }
    if (is_running() || !request_.uses_terminal) send(SIGKILL);
    if (!has_ended_) waitpid(id_, &status_, 0);
    if (slot_ != nullptr) *slot_ = 0;
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  bool is_running() {
    has_ended_ = has_ended_ || waitpid(id_, &status_, WNOHANG) == id_;
    return !has_ended_;
  }
  int status() const { return status_; }

  // Sends and receives what is ready within that time. False if nothing was.
  bool exchange(int milliseconds, ProcessResult& result) {
    if (unsent_.empty() && !request_.holds_input_open) input_.shut(Pipe::kWrite);
    std::array<pollfd, 3> waits{{{output_.ends[Pipe::kRead], POLLIN, 0},
                                 {errors_.ends[Pipe::kRead], POLLIN, 0},
                                 {unsent_.empty() ? -1 : input_.ends[Pipe::kWrite], POLLOUT, 0}}};
    // With its outputs closed, a program is about to end.
    if (waits[0].fd < 0 && waits[1].fd < 0) milliseconds = std::min(milliseconds, 1);
    if (poll(waits.data(), waits.size(), milliseconds) <= 0) return false;
    if (waits[0].revents != 0) receive(output_, result.output);
    if (waits[1].revents != 0) receive(errors_, result.errors);
    if (waits[2].revents != 0)
      unsent_.remove_prefix(
          std::max<ssize_t>(0, write(waits[2].fd, unsent_.data(), unsent_.size())));
    return true;
  }

 private:
  void start() {
    static std::mutex starting;  // no other child may inherit these pipes
    const std::lock_guard lock(starting);
    for (Pipe* pipe : {&input_, &output_, &errors_}) pipe->open();
    id_ = launch(request_, [&] {
      if (!request_.uses_terminal) setpgid(0, 0);
      // One that reads to the end of its input will see this process go, and can clean up.
      if (!request_.holds_input_open) end_with_parent();
      std::signal(SIGPIPE, SIG_DFL);
      dup2(input_.ends[Pipe::kRead], STDIN_FILENO);
      dup2(output_.ends[Pipe::kWrite], STDOUT_FILENO);
      dup2(errors_.ends[Pipe::kWrite], STDERR_FILENO);
    });
    // This side keeps the input's other end, so that writing to it raises no SIGPIPE.
    for (Pipe* pipe : {&output_, &errors_}) pipe->shut(Pipe::kWrite);
    Targets& targets = request_.holds_input_open ? to_ask : to_kill;
    const auto free = std::find(targets.begin(), targets.end(), 0);
    if (free != targets.end()) *(slot_ = &*free) = target();
  }

  static void receive(Pipe& pipe, std::string& text) {
    std::array<char, 4096> chunk{};
    const ssize_t bytes = read(pipe.ends[Pipe::kRead], chunk.data(), chunk.size());
    if (bytes == 0 || (bytes < 0 && errno != EINTR)) pipe.shut(Pipe::kRead);
    if (bytes > 0) text.append(chunk.data(), bytes);
  }

  pid_t target() const { return request_.uses_terminal ? id_ : -id_; }
  void send(int signal) const { kill(target(), signal); }

  void await(Clock::duration longest) {
    const Clock::time_point end = Clock::now() + longest;
    while (is_running() && Clock::now() < end)
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }

  const ProcessRequest& request_;
  std::string_view unsent_;
  Pipe input_, output_, errors_;
  pid_t id_ = -1;
  int status_ = 0;
  bool has_ended_ = false;
  std::atomic<pid_t>* slot_ = nullptr;
};

}  // namespace

void end_children_on_signals() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    if (const auto before = std::signal(signal, end_with_children); before != SIG_DFL)
      std::signal(signal, before);
  }
}

void end_with_children(int signal) {
  for (const Targets* targets : {&to_kill, &to_ask}) {
    for (const std::atomic<pid_t>& target : *targets) {
      if (const pid_t id = target.load(); id != 0) kill(id, targets == &to_ask ? SIGTERM : SIGKILL);
    }
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

std::string ProcessResult::describe() const {
  if (ending == kExited) return fmt::format("exited with status {}", status);
  if (ending == kSignalled) return fmt::format("crashed ({})", strsignal(status));
  if (ending == kPrintedTooMuch)
    return fmt::format("printed more than the limit of {} MiB", kMostOutput / kMiB);
  return "was stopped after " + format_seconds(seconds);
}

std::string ProcessResult::last_error() const {
  constexpr std::string_view kOurs = "rooftree: ";
  constexpr std::size_t kLongest = 600;
  const std::string text = trimmed(errors);
  const std::string line = text.substr(text.find_last_of("\r\n") + 1);
  return shortened(line.starts_with(kOurs) ? line.substr(kOurs.size()) : line, kLongest);
}

ProcessResult run_process(const ProcessRequest& request) {
  if (request.streams != ProcessRequest::kCaptured) return run_in_foreground(request);
  ProcessResult result;
  const Clock::time_point start = Clock::now();
  Child child(request);
  for (bool is_running = true; is_running;) {
    stop_if_interrupted();
    child.exchange(kSliceMilliseconds, result);
    is_running = child.is_running();
    result.seconds = std::chrono::duration<double>(Clock::now() - start).count();
    if (result.output.size() + result.errors.size() > kMostOutput) {
      result.ending = ProcessResult::kPrintedTooMuch;
      return result;
    }
    const bool is_late = request.timeout_seconds > 0 && result.seconds > request.timeout_seconds;
    if (is_running && (is_late || (request.watch && !request.watch(result)))) {
      result.ending = is_late ? ProcessResult::kTimedOut : ProcessResult::kCancelled;
      return result;
    }
  }
  // What it left in the pipes. One of its own children may keep them open, or keep writing.
  constexpr int kMostReads = 1024;
  for (int reads = 0; reads < kMostReads && child.exchange(0, result);) ++reads;
  note_ending(child.status(), result);
  return result;
}

}  // namespace rooftree
