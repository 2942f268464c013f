// The JSON file of PyTorch's profiler.

#include "base/text.h"
#include "importers/cut_json.h"
#include "importers/torch/trace.h"

namespace rooftree {
namespace {

void read_frame(const JsonValue& frame, torch::TraceHeader& header) {
  header.host = frame.string_or("host_name", "");
  if (const auto job = frame.find("distributedInfo")) {
    if (const auto rank = job->find("rank")) header.rank = rank->count();
    header.world_size = job->count_or("world_size", 1, 1);
  }
  const auto cards = frame.find("deviceProperties");
  if (!cards) return;
  for (const JsonValue& one : cards->items()) {
    header.cards[one.count_or("id", -1)] = {
        one.string_or("name", ""), one.count_or("totalGlobalMem", 0), one.count_or("numSms", 0),
        sum(product(10, one.count_or("computeMajor", 0)), one.count_or("computeMinor", 0)),
        !frame.has_key("roctracer_version") && one.count_or("warpSize", 0) == 32};
  }
}

}  // namespace

bool is_torch_trace(std::string_view head) {
  const std::size_t first = head.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos) return false;
  if (head[first] == '[') return head.substr(first, 4096).find("\"ph\"") != std::string_view::npos;
  const std::size_t key = head.find("\"traceEvents\"");
  const std::size_t next =
      key == std::string_view::npos ? key : head.find_first_not_of(" \t\r\n", key + 13);
  return head[first] == '{' && next != std::string_view::npos && head[next] == ':';
}

std::vector<Imported> read_torch_trace(Input& input, const TraceOptions& options) {
  torch::Events events = torch::read_events(input);
  const bool is_cut_off = events.frame.is_cut_off;
  torch::TraceHeader header;
  if (!trimmed(events.frame.text).starts_with('['))
    read_frame(parse_complete_part(events.frame.text + (is_cut_off ? "}" : ""), 2, header.warnings),
               header);
  if (is_cut_off) {
    header.warnings.push_back(
        {"incomplete_file",
         "The trace is cut off, so only its complete events are counted. GPU events "
         "come last in the file, so they are the first to be lost."});
  }
  return import_events(events, header, options);
}

}  // namespace rooftree
