#include "importers/import.h"

#include <array>

#include "base/text.h"
#include "importers/formats.h"
#include "importers/saved_table.h"
#include "importers/text_tables.h"
#include "io/files.h"
#include "records/profile_json.h"

namespace rooftree {
namespace {

using Contents = ImportedFile::Contents;

// The input in the forms that readers need. Each form is made on first use, because a trace can be
// far too large to hold as text.
class LazyInput {
 public:
  LazyInput(std::unique_ptr<ByteSource> bytes, const WeightHintSource& weight_hints,
            const TraceOptions& trace_options)
      : options(trace_options),
        stream_(std::move(bytes)),
        weight_hints_(weight_hints ? weight_hints : [] { return WeightHints(); }) {}

  const TraceOptions options;

  Input& stream() { return stream_; }

  const std::string& text() {
    if (!text_) text_ = stream_.read_all();
    return *text_;
  }

  // Without the time stamps and colour codes that CI logs and terminals add.
  const ImportText& cleaned() {
    if (cleaned_) return *cleaned_;
    cleaned_ = {text(), clean_lines(text()), weight_hints_};
    if (!text().starts_with(cleaned_->lines.front()) || text().find('\x1b') != std::string::npos) {
      for (const std::string& line : cleaned_->lines) cleaned_text_.append(line).append("\n");
      cleaned_->text = cleaned_text_;
    }
    return *cleaned_;
  }

  std::vector<Warning> warnings() const {
    if (!stream_.is_cut_off()) return {};
    return {{"incomplete_file", "The gzip data is cut off."}};
  }

 private:
  Input stream_;
  WeightHintSource weight_hints_;
  std::optional<std::string> text_;
  std::string cleaned_text_;
  std::optional<ImportText> cleaned_;
};

std::vector<Imported> within_limits(std::vector<Imported> steps) {
  std::size_t rows = 0;
  for (const Imported& step : steps) rows += step.profile.rows.size();
  require_within_limits(steps.size(), rows);
  return steps;
}

Contents read_trace(LazyInput& input) {
  if (!is_torch_trace(input.stream().head())) return {};
  return within_limits(read_torch_trace(input.stream(), input.options));
}

Contents read_database(LazyInput& input) {
  if (!input.stream().is_database()) return {};
  return within_limits(read_nsight_systems(input.stream(), input.options));
}

Contents read_own_report(LazyInput& input) {
  const std::string& text = input.text();
  const bool is_ours = trimmed(text.substr(0, 4096)).starts_with('{') &&
                       text.find("\"schema\"") != std::string::npos &&
                       text.find("\"avg_ts\"") == std::string::npos;  // a key of llama-bench
  if (!is_ours) return {};
  return saved_report_from_json(JsonValue::parse(text));
}

Contents read_own_table(LazyInput& input) {
  constexpr std::size_t kLongestHeader = 4096;
  if (input.text().substr(0, kLongestHeader).find(kSavedRunColumn) == std::string::npos) return {};
  std::vector<SavedRun> runs = read_saved_table(input.cleaned().lines, input.warnings());
  if (runs.empty()) return {};
  // As in JSON, another program's steps are a series even if there is only one.
  if (runs.size() > 1 || runs.front().profile.is_foreign()) return SavedReport(std::move(runs));
  return SavedReport(std::move(runs.front()));
}

template <std::vector<Imported> (*kRead)(const ImportText&)>
Contents read_steps(LazyInput& input) {
  std::vector<Imported> steps = kRead(input.cleaned());
  if (steps.empty()) return {};
  add_warnings(steps, input.warnings());
  return within_limits(std::move(steps));
}

Contents read_log(LazyInput& input) {
  BenchLog log = read_bench_log(input.text());
  if (log.runs.empty()) return {};
  append(log.warnings, input.warnings());
  return log;
}

struct Importer {
  std::string_view description;
  Contents (*read)(LazyInput&);  // gives nothing for input in another format
};

// Tried in order. A format that is read as a stream comes before any that needs the whole text.
constexpr auto kImporters = std::to_array<Importer>({
    {"Nsight Systems' SQLite export", read_database},
    {"a PyTorch profiler trace, also of vLLM or SGLang", read_trace},
    {"Rooftree's own JSON report", read_own_report},
    {"Rooftree's own CSV report", read_own_table},
    {"ggml's Vulkan timing log", read_steps<read_vulkan_log>},
    {"the output of `test-backend-ops perf`", read_steps<read_backend_ops>},
    {"nvbench's JSON", read_steps<read_nvbench>},
    {"Google Benchmark's JSON", read_steps<read_google_benchmark>},
    {"Nsight Compute's CSV", read_steps<read_nsight_compute>},
    {"a CSV file with the columns name, spec (or flops and bytes) and time_ms",
     read_steps<read_operator_table>},
    {"llama-bench's results as Markdown, CSV, JSON or JSON lines, and the speeds that\n    "
     "llama-server, llama-cli, llama-batched-bench, llama-sweep-bench, compare-llama-bench.py,\n   "
     " ollama, mlx_lm, vllm bench and SGLang print",
     read_log},
});

}  // namespace

ImportedFile import_stream(std::unique_ptr<ByteSource> bytes, const WeightHintSource& weight_hints,
                           const TraceOptions& options) {
  LazyInput input(std::move(bytes), weight_hints, options);
  if (input.stream().head().starts_with("GGUF"))
    reject("is a model; `rooftree floor` counts one, and `rooftree profile` runs it");
  Contents contents;
  for (const Importer& importer : kImporters) {
    contents = importer.read(input);
    if (!std::holds_alternative<std::monostate>(contents)) break;
  }
  return {std::move(contents), input.stream().is_cut_off()};
}

ImportedFile import_file(const std::string& path, const WeightHintSource& weight_hints,
                         const TraceOptions& options) {
  return in_context(stdin_or(path), [&] {
    return import_stream(open_bytes(stdin_or(path)), weight_hints, options);
  });
}

std::vector<std::string_view> format_descriptions() {
  std::vector<std::string_view> descriptions;
  descriptions.reserve(kImporters.size());
  for (const Importer& importer : kImporters) descriptions.push_back(importer.description);
  return descriptions;
}

}  // namespace rooftree
