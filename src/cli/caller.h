#pragma once

#include <filesystem>

#include "base/progress.h"
#include "report/report.h"

namespace rooftree::cli {

// A command's result, in any format that is asked for.
using Rendering = std::function<std::string(Format, const Detail&)>;

// Whoever runs a command: the terminal, or a program that the commands are part of.
struct Caller {
  Progress progress;
  std::function<void(std::string_view)> tell;       // a diagnostic
  std::function<std::filesystem::path()> program;   // the rooftree in which plug-ins are tried
  std::function<void(Rendering)> take_result = {};  // without it, the result is written out
};

}  // namespace rooftree::cli
