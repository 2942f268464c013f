#include "cli/output.h"

#include <cerrno>
#include <cstdio>

#include "base/suggestion.h"
#include "base/text.h"
#include "cli/terminal.h"
#include "io/files.h"

namespace rooftree::cli {
namespace {

std::optional<Format> format_named(const std::string& name) {
  if (name == "text" || name == "txt") return Format::kText;
  if (name == "markdown" || name == "md") return Format::kMarkdown;
  if (name == "csv") return Format::kCsv;
  if (name == "json") return Format::kJson;
  if (name == "html" || name == "htm") return Format::kHtml;
  if (name == "svg") return Format::kSvg;
  return std::nullopt;
}

Format choose_format(const Arguments& arguments, const std::string& path) {
  if (arguments.has("--format")) {
    if (const auto format = format_named(lower_case(arguments.value("--format")))) return *format;
    reject("--format: '{}' is not one of text, markdown, csv, json, html, svg{}",
           arguments.value("--format"), did_you_mean(arguments.value("--format"), format_names()));
  }
  const std::string ending = lower_case(std::filesystem::path(path).extension().string());
  if (ending.empty()) return Format::kText;
  if (const auto format = format_named(ending.substr(1))) return *format;
  reject("{}: the ending is not one of .txt, .md, .csv, .json, .html, .svg; give --format", path);
}

}  // namespace

std::vector<std::string> format_names() {
  return {"text", "markdown", "csv", "json", "html", "svg"};
}

bool names_a_format(const std::string& path) {
  const std::string ending = lower_case(std::filesystem::path(path).extension().string());
  return !ending.empty() && format_named(ending.substr(1));
}

std::vector<Option> output_options() {
  return {{"--format", Option::kValue, "NAME",
           "text (default), markdown, csv, json, html, or svg for the chart alone"},
          {"-o,--output", Option::kValue, "FILE", "Write here, in the format of the file's ending"},
          {"--force", Option::kFlag, "", "Replace a file that exists"}};
}

std::vector<Option> detail_options() {
  return {{"--explain", Option::kFlag, "", "Show the arithmetic behind each row"},
          {"--wide", Option::kFlag, "", "Show every row, with its counts and rates"}};
}

Output::Output(const Arguments& arguments, bool has_chart)
    : caller_(&arguments.caller()),
      path_(arguments.value("--output") == "-" ? "" : arguments.value("--output")),
      overwrite_(arguments.has("--force")),
      format_(choose_format(arguments, path_)),
      detail_{arguments.has("--wide"), arguments.has("--explain")} {
  if (arguments.has("--output") && arguments.value("--output").empty())
    reject("--output: the file's name is empty");
  if (format_ == Format::kSvg && !has_chart)
    reject("--format: this result has no chart to give as svg");
  if (!path_.empty()) check_writable(path_, overwrite_);
}

void write_to_stdout(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    reject("cannot write to standard output: {}", std::generic_category().message(errno));
}

void Output::write(const std::string& text, const std::vector<Warning>& warnings) const {
  clear_progress();
  if (!path_.empty()) {
    write_file(path_, {text}, overwrite_);
  } else {
    write_to_stdout(text);
  }
  if (format_ != Format::kCsv && format_ != Format::kSvg) return;
  for (const Warning& warning : warnings)
    caller_->tell(fmt::format("warning ({}): {}", warning.code, warning.message));
}

ExitCode Output::write(const Series& series) const {
  const bool shows_first_alone = format_ == Format::kSvg && series.front().has_row_times();
  write_rendered(shows_first_alone ? series.front().warnings : warnings_of(series), series);
  return kDone;
}

ExitCode Output::write(const std::vector<HostResult>& hosts) const {
  if (format_ == Format::kSvg) reject("--format: this result has no chart to give as svg");
  write_rendered(warnings_of(hosts), hosts);
  return kDone;
}

ExitCode Output::write(const Assessment& assessment) const {
  write_rendered(assessment.warnings, assessment);
  if (!assessment.any_row_wrong()) return kDone;
  caller_->tell("a row failed its check; see the warning not_verified");
  return kCheckFailed;
}

}  // namespace rooftree::cli
