#pragma once

#include "base/warning.h"
#include "cli/command.h"
#include "report/report.h"

namespace rooftree::cli {

std::vector<Option> output_options();
std::vector<Option> detail_options();
std::vector<std::string> format_names();
// By its ending.
bool names_a_format(const std::string& path);

// Where a command's result goes. Built first, so that a bad destination is refused before any work.
class Output {
 public:
  explicit Output(const Arguments& arguments, bool has_chart = true);

  Format format() const { return format_; }
  // It goes to standard output, in a form that any other text there would spoil.
  bool needs_stdout_alone() const {
    return path_.empty() && format_ != Format::kText && format_ != Format::kMarkdown;
  }
  // CSV and SVG have no place for warnings, so they become diagnostics.
  void write(const std::string& text, const std::vector<Warning>& warnings) const;
  void write(const Rendering& rendering) const { write(rendering(format_, detail_), {}); }
  // For results that render() takes with a format, and perhaps with a detail.
  template <class... Parts>
  void write_rendered(const std::vector<Warning>& warnings, const Parts&... parts) const {
    // Only a caller that keeps the result needs a copy, which can be large.
    if (caller_->take_result) {
      caller_->take_result([parts...](Format format, const Detail& detail) {
        return rendered(format, detail, parts...);
      });
    } else {
      write(rendered(format_, detail_, parts...), warnings);
    }
  }
  ExitCode write(const Assessment& assessment) const;
  ExitCode write(const Series& series) const;
  ExitCode write(const std::vector<HostResult>& hosts) const;

 private:
  template <class... Parts>
  static std::string rendered(Format format, const Detail& detail, const Parts&... parts) {
    if constexpr (requires { render(parts..., format, detail); }) {
      return render(parts..., format, detail);
    } else {
      return render(parts..., format);
    }
  }

  const Caller* caller_;
  std::string path_;  // empty for standard output
  bool overwrite_;
  Format format_;
  Detail detail_;
};

// Throws InputError if not all of it could be written.
void write_to_stdout(std::string_view text);

}  // namespace rooftree::cli
