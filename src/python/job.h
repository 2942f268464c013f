// One command, run for a program that watches it from another thread.
#pragma once

#include <mutex>

#include "cli/command.h"

namespace rooftree::python {

// By the option's name, without its leading dashes and with underscores. A flag has no words.
using Keywords = std::map<std::string, std::vector<std::string>>;

class [[gnu::visibility("default")]] Job {
 public:
  // Runs those of the command line, and "time". Throws InputError for a keyword that it does not
  // have.
  Job(const std::string& command, const Keywords& keywords, std::filesystem::path program);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job();

  // Returns the command's exit code. Only one job may run at a time.
  int run();
  // These two may be called while it runs. After stop(), run() throws Interrupted.
  std::pair<std::string, double> progress() const;
  void stop();

  const std::vector<std::string>& diagnostics() const { return diagnostics_; }
  bool has_result() const { return rendering_ != nullptr; }
  std::string render(const std::string& format, const Detail& detail) const;
  // As the command does for --output, --format and --force.
  void save(const Keywords& keywords) const;

 private:
  cli::Command command_;
  cli::Caller caller_;
  cli::Arguments arguments_;
  cli::Rendering rendering_;
  std::vector<std::string> diagnostics_;
  mutable std::mutex mutex_;  // for the members below
  std::pair<std::string, double> progress_;
  bool is_running_ = false;
  bool is_stopped_ = false;
};

[[gnu::visibility("default")]] std::vector<std::string> keywords_named(const std::string& command);

}  // namespace rooftree::python
