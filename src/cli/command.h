#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/count.h"

// Commands describe their arguments as data, and only parse.cc knows the parsing library.
namespace rooftree::cli {

// `record` passes on its program's, whatever that is.
enum ExitCode : int {
  kDone = 0,
  kCheckFailed = 1,
  kBadInput = 2,
  kInconclusive = 3,
  kUnavailable = 4
};

struct Option {
  enum Kind { kFlag, kValue, kValues, kRest };  // kRest takes all that follows "--", unparsed

  std::string names;  // "-o,--output", or "MODEL" for a positional argument
  Kind kind = kValue;
  std::string placeholder;
  std::string help;
  bool required = false;

  // The last of `names`, by which Arguments knows it.
  std::string key() const { return names.substr(names.rfind(',') + 1); }
};

class Arguments {
 public:
  explicit Arguments(std::map<std::string, std::vector<std::string>> given)
      : given_(std::move(given)) {}

  const std::map<std::string, std::vector<std::string>>& all() const { return given_; }
  Arguments with(const std::string& key, std::vector<std::string> words) const;

  bool has(const std::string& key) const { return given_.contains(key); }
  std::vector<std::string> values(const std::string& key) const;
  std::string value(const std::string& key, const std::string& fallback = "") const;
  // Takes "32k". Throws InputError that names the option.
  Count count(const std::string& key, Count fallback, Count minimum, Count maximum) const;
  // From 0 to 1, or a percentage such as "70%".
  double share(const std::string& key, double fallback) const;
  // As count(), for a list such as "1k,8k".
  std::vector<Count> counts(const std::string& key, Count fallback, Count minimum,
                            Count maximum) const;

 private:
  std::map<std::string, std::vector<std::string>> given_;
};

struct Command {
  std::string name;
  std::string summary;
  std::string footer;  // examples
  std::vector<std::vector<Option>> options;
  ExitCode (*run)(const Arguments&);
};

Command profile_command();
Command floor_command();
Command roofs_command();
Command bench_command();
Command plan_command();
Command generate_command();
Command traffic_command();
Command record_command();
Command analyze_command();
Command resources_command();
Command compare_command();
Command gate_command();
Command completion_command();
std::vector<Command> all_commands();

// Parses, and runs the command that was named. Errors of the command itself are thrown.
int parse_and_run(const std::vector<Command>& commands, int argc, const char* const* argv);

}  // namespace rooftree::cli
