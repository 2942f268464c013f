#include "python/job.h"

#include <fmt/ranges.h>

#include <clocale>

#include "base/interruption.h"
#include "base/suggestion.h"
#include "base/text.h"
#include "cli/output.h"
#include "python/time_command.h"

namespace rooftree::python {
namespace {

// The interpreter may have set any locale. This thread has the C locale while this lives.
class ClassicLocale {
 public:
  ClassicLocale() : own_(newlocale(LC_ALL_MASK, "C", nullptr)), before_(uselocale(own_)) {}
  ClassicLocale(const ClassicLocale&) = delete;
  ClassicLocale& operator=(const ClassicLocale&) = delete;
  ~ClassicLocale() {
    uselocale(before_);
    freelocale(own_);
  }

 private:
  locale_t own_;
  locale_t before_;
};

// A positional argument keeps its capitals, since analyze has both FILE and --model.
std::string keyword_of(const cli::Option& option) {
  std::string keyword = option.key().substr(option.key().find_first_not_of('-'));
  std::ranges::replace(keyword, '-', '_');
  return keyword;
}

cli::Command command_named(const std::string& name) {
  static const std::vector<cli::Command> kCommands = cli::all_commands();
  if (name == "time") return time_command();
  const auto found = std::ranges::find(kCommands, name, &cli::Command::name);
  if (found == kCommands.end()) reject("there is no command '{}'", name);
  return *found;
}

std::vector<std::string> keywords_of(const cli::Command& command) {
  std::vector<std::string> keywords;
  for (const std::vector<cli::Option>& group : command.options)
    std::ranges::transform(group, std::back_inserter(keywords), keyword_of);
  return keywords;
}

cli::Arguments arguments_of(const cli::Command& command, const Keywords& keywords,
                            const cli::Caller& caller) {
  Keywords unused = keywords;
  std::map<std::string, std::vector<std::string>> given;
  for (const std::vector<cli::Option>& group : command.options) {
    for (const cli::Option& option : group) {
      const auto found = unused.extract(keyword_of(option));
      if (option.required && (!found || found.mapped().empty()))
        reject("{}() needs its {}", command.name, lower_case(option.key()));
      if (!found) continue;
      const std::vector<std::string>& words = found.mapped();
      const bool is_flag = option.kind == cli::Option::kFlag;
      if (is_flag != words.empty())
        reject("{} takes {}", found.key(), is_flag ? "True or False" : "a value");
      if (option.kind == cli::Option::kValue && !option.key().starts_with('-') && words.size() > 1)
        reject("{}() takes one string or path as its {}", command.name, lower_case(option.key()));
      given[option.key()] = option.kind == cli::Option::kValue
                                ? std::vector{fmt::to_string(fmt::join(words, ","))}
                                : words;
    }
  }
  if (!unused.empty()) {
    const std::string& keyword = unused.begin()->first;
    reject("{}() has no argument '{}'{}", command.name, keyword,
           did_you_mean(keyword, keywords_of(command)));
  }
  return {std::move(given), caller};
}

}  // namespace

std::vector<std::string> keywords_named(const std::string& command) {
  return keywords_of(command_named(command));
}

Job::~Job() = default;

Job::Job(const std::string& command, const Keywords& keywords, std::filesystem::path program)
    : command_(command_named(command)),
      caller_{[this](std::string_view task, double fraction) {
                stop_if_interrupted();
                const std::lock_guard lock(mutex_);
                progress_ = {std::string(task), fraction};
              },
              [this](std::string_view message) { diagnostics_.push_back(printable(message)); },
              [program = std::move(program)] { return program; },
              [this](cli::Rendering rendering) { rendering_ = std::move(rendering); }},
      arguments_(arguments_of(command_, keywords, caller_)) {}

int Job::run() {
  const auto set_running = [&](bool is_running) {
    const std::lock_guard lock(mutex_);
    is_running_ = is_running;
    is_interrupted = is_running && is_stopped_;
  };
  const ClassicLocale locale;
  set_running(true);
  try {
    const int code = command_.run(arguments_);
    set_running(false);
    return code;
  } catch (...) {
    set_running(false);
    throw;
  }
}

std::pair<std::string, double> Job::progress() const {
  const std::lock_guard lock(mutex_);
  return {printable(progress_.first), progress_.second};
}

void Job::stop() {
  const std::lock_guard lock(mutex_);
  is_stopped_ = true;
  if (is_running_) is_interrupted = true;
}

std::string Job::render(const std::string& format, const Detail& detail) const {
  const ClassicLocale locale;
  return rendering_(cli::Output(cli::Arguments({{"--format", {format}}}, caller_)).format(),
                    detail);
}

void Job::save(const Keywords& keywords) const {
  const ClassicLocale locale;
  const cli::Command saving{
      "save", "", "", {cli::output_options(), cli::detail_options()}, nullptr};
  const cli::Caller writer{};
  cli::Output(arguments_of(saving, keywords, writer)).write(rendering_);
}

}  // namespace rooftree::python
