#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace rooftree {

struct ProcessResult {
  enum Ending { kExited, kSignalled, kTimedOut, kCancelled, kPrintedTooMuch };

  Ending ending = kExited;
  int status = 0;  // or the signal
  std::string output;
  std::string errors;
  double seconds = 0;

  // As a shell gives it: 128 plus the number for a signal.
  int exit_status() const { return ending == kSignalled ? 128 + status : status; }
  bool succeeded() const { return ending == kExited && status == 0; }
  // "exited with status 3", "crashed (Segmentation fault)", "was stopped after 20.0 s".
  std::string describe() const;
  // The last line of `errors` that has text, without a leading "rooftree: ".
  std::string last_error() const;
};

struct ProcessRequest {
  // With shared streams the program takes this process's place in the foreground: nothing is
  // captured or timed out, and a signal to stop is passed on to it, so that this process outlives
  // it.
  enum Streams { kCaptured, kShared, kSharedWithOutputOnStderr };

  std::vector<std::string> command;  // no shell reads it
  std::string input = {};
  // The end of its input then tells the program to stop, and it gets a moment to do so.
  bool holds_input_open = false;
  // It may ask for a password. Otherwise it has a process group of its own, which ends with it.
  bool uses_terminal = false;
  double timeout_seconds = 0;  // 0 is no limit
  std::string folder = {};     // to run in, if not this one
  // Called some ten times a second with what has come so far. False stops the program.
  std::function<bool(const ProcessResult&)> watch = {};
  Streams streams = kCaptured;
  std::map<std::string, std::string> environment = {};  // set on top of this process's
};

// For a program's main(): a signal that ends this process first ends those of run_process().
void end_children_on_signals();
// The handler that it installs.
void end_with_children(int signal);

// Leaves no process behind, even if this one is interrupted. Throws UnavailableError if the program
// cannot be started.
ProcessResult run_process(const ProcessRequest& request);

}  // namespace rooftree
