#include <nlohmann/json.hpp>

#include "cli/output.h"
#include "io/files.h"
#include "tasks/floor/traffic.h"

namespace rooftree::cli {
namespace {

ExitCode run_traffic(const Arguments& arguments) {
  std::map<std::string, std::vector<std::string>> destination{{"--format", {"json"}}};
  if (arguments.has("OUTPUT")) destination["--output"] = arguments.values("OUTPUT");
  if (arguments.has("--force")) destination["--force"];
  const Output output{Arguments(destination, arguments.caller())};
  const std::string path = stdin_or(arguments.value("PROFILE"));
  const JsonValue json = read_json_file(path);
  output.write(to_text(in_context(path, [&] { return count_traffic(json); })), {});
  return kDone;
}

}  // namespace

Command traffic_command() {
  return {"traffic",
          "Count the bytes that each stage of unfused decode attention moves",
          "Example:\n"
          "  rooftree bench attention tokens=8k q_heads=32 kv_heads=4 head_dim=512 kv=f32 \\\n"
          "      --kernel staged --stage-profile profile.json\n"
          "  rooftree traffic profile.json",
          {{{"PROFILE", Option::kValue, "PATH", "The profile; - for standard input", true},
            {"OUTPUT", Option::kValue, "PATH", "Write the JSON here, and not to standard output"},
            {"--force", Option::kFlag, "", "Replace a file that exists"}}},
          run_traffic};
}

}  // namespace rooftree::cli
