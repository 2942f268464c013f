#include "cli/terminal.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "base/text.h"
#include "device/device.h"
#include "io/platform.h"

namespace rooftree::cli {
namespace {

constexpr double kSecondsBetweenUpdates = 0.1;

struct ProgressLine {
  bool on_terminal = isatty(STDERR_FILENO) != 0;
  std::size_t width = 0;
  Stopwatch since_update;
};

ProgressLine& line() {
  static ProgressLine instance;
  return instance;
}

void write_error(const std::string& text) { std::fwrite(text.data(), 1, text.size(), stderr); }

void show_progress(std::string_view task, double fraction) {
  if (!line().on_terminal || line().since_update.seconds() < kSecondsBetweenUpdates) return;
  const std::string text = fmt::format("{} {:3.0f}%", task, 100 * std::clamp(fraction, 0.0, 1.0));
  line().width = std::max(line().width, text.size());
  line().since_update = {};
  write_error(fmt::format("\r{:<{}}", text, line().width));
}

}  // namespace

const Caller& terminal() {
  static const Caller kTerminal{show_progress, print_diagnostic, own_program};
  return kTerminal;
}

void clear_progress() {
  if (line().width > 0) write_error(fmt::format("\r{:<{}}\r", "", std::exchange(line().width, 0)));
}

void print_diagnostic(std::string_view message) {
  clear_progress();
  write_error(fmt::format("rooftree: {}\n", printable(message)));
}

}  // namespace rooftree::cli
