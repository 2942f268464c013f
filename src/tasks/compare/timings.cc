#include "tasks/compare/timings.h"

#include <bit>
#include <charconv>
#include <map>

#include "analysis/assessment.h"
#include "base/text.h"
#include "importers/import.h"
#include "io/subprocess.h"
#include "ops/spec.h"
#include "records/machine_match.h"
#include "records/titles.h"
#include "tasks/analyze/bench_log.h"

namespace rooftree {
namespace {

// A server's steps rarely have the same mean context in two runs. They are told apart by its
// power of two, as they are within one trace.
std::string matching_title(const Profile& profile) {
  std::string title = step_title(profile);
  constexpr std::string_view kStart = "decode, context ";
  if (!profile.stall_seconds || !title.starts_with(kStart)) return title;
  std::uint32_t context = 0;
  const char* digits = title.data() + kStart.size();
  const auto length = std::from_chars(digits, title.data() + title.size(), context).ptr - digits;
  return title.replace(kStart.size(), static_cast<std::size_t>(length),
                       fmt::format("under {}", std::uint64_t{1} << std::bit_width(context)));
}

class TimingsReader {
 public:
  explicit TimingsReader(const TimedCommand& source) : source_(source) {}

  Timings read(ImportedFile file) {
    if (auto* saved = std::get_if<SavedReport>(&file.contents))
      std::visit([&](auto& one) { add_saved(std::move(one)); }, *saved);
    if (auto* steps = std::get_if<std::vector<Imported>>(&file.contents))
      add_imports(std::move(*steps));
    if (const auto* log = std::get_if<BenchLog>(&file.contents)) add_bench_log(*log);
    if (file.is_cut_off) timings_.gap = "The gzip data is cut off.";
    make_names_unique();
    return std::move(timings_);
  }

  // The whole process, which runs the operator at least once.
  Timings of_wall_time(double seconds) {
    Profile profile;
    profile.rows = {timed_row(std::string(kWallTime), Opaque{}, 1, {seconds})};
    add_profile(std::move(profile), std::nullopt, "", "");
    timings_.rows.front().name = kWallTime;
    return std::move(timings_);
  }

 private:
  void note_gaps(const std::vector<Warning>& warnings) {
    for (const Warning& warning : warnings) {
      if (warning.is("incomplete_file") || warning.is("program_failed"))
        timings_.gap = warning.message;
    }
  }

  // Another machine's roofs give no floor.
  bool ran_on_given_machine(const std::string& device) const {
    return !source_.machine || device.empty() || describes(*source_.machine, device);
  }

  void note_machine(const std::string& name) {
    if (timings_.machine.find(name) == std::string::npos)
      timings_.machine += (timings_.machine.empty() ? "" : " and ") + name;
  }

  void add_profile(Profile profile, const std::optional<Machine>& machine,
                   const std::string& prefix, const std::string& host) {
    note_machine(host.empty() || profile.device.empty() ? profile.device + host
                                                        : profile.device + " of " + host);
    if (source_.op && profile.rows.size() == 1 && !cost_of(profile.rows[0].op).has_flops) {
      profile.rows[0] = timed_row(profile.rows[0].name, *source_.op, profile.rows[0].calls,
                                  profile.rows[0].samples);
      if (profile.cache_state == "hot") assume_hot(profile.rows);
    }
    if (source_.is_hot) assume_hot(profile.rows);
    note_gaps(profile.warnings);
    std::optional<Machine> roofs = source_.machine ? source_.machine : machine;
    if (!ran_on_given_machine(profile.device)) roofs.reset();
    const Assessment assessed = assess(std::move(profile), std::move(roofs));
    const Profile& own = assessed.profile;
    if (!own.samples.empty() && (own.step || own.rows.size() > 1))
      timings_.rows.push_back({prefix + "whole step", matching_title(own), own.samples,
                               assessed.any_row_wrong(), assessed.total.floor_seconds,
                               own.step ? std::optional(assessed.tokens()) : std::nullopt});
    for (std::size_t i = 0; i < own.rows.size(); ++i) {
      const Row& row = own.rows[i];
      if (row.samples.empty()) continue;
      timings_.rows.push_back(
          {prefix + row.title(), fmt::format("{} x {}", row.calls, spec_of(row.op)), row.samples,
           row.verification && !row.verification->passed,
           assessed.rows[i].floor ? assessed.rows[i].totals.floor_seconds : std::nullopt});
    }
  }

  void note_failure(const std::string& name) {
    const auto row = std::find_if(timings_.rows.begin(), timings_.rows.end(),
                                  [&](const Timings::Entry& one) { return one.name == name; });
    (row != timings_.rows.end() ? *row : timings_.rows.emplace_back(Timings::Entry{name, "", {}}))
        .is_wrong = true;
  }

  void add_imports(std::vector<Imported> imports) {
    for (Imported& one : imports) {
      const std::optional<Machine> machine = one.ran_on == RanOn::kGpu
                                                 ? catalogue_machine(one.profile.device, one.ran_on)
                                                 : std::nullopt;
      if (source_.machine && one.profile.device.empty()) {
        // Only a device of the wrong kind gets a name, which then keeps those roofs from it.
        const std::string device = reported_device(*source_.machine, "", one.ran_on);
        if (device != source_.machine->name) one.profile.device = device;
      }
      const std::string prefix = imports.size() > 1 ? matching_title(one.profile) + ": " : "";
      add_profile(std::move(one.profile), machine, prefix, one.host);
      for (const std::string& name : one.failed) note_failure(prefix + name);
    }
  }

  void add_saved(SavedRun run, const std::string& prefix = "") {
    const std::string host = run.profile.host();
    add_profile(std::move(run.profile), run.machine, prefix, host);
  }

  void add_saved(std::vector<SavedRun> runs) {
    for (SavedRun& run : runs) {
      const std::string prefix = matching_title(run.profile) + ": ";
      add_saved(std::move(run), prefix);
    }
  }

  void add_saved(std::vector<SavedHost> hosts) {
    for (SavedHost& host : hosts) {
      if (host.run) {
        add_saved(*std::move(host.run), host.host + ": ");
      } else {
        timings_.gap = host.host + " gave no result.";
      }
    }
  }

  void add_bench_run(const BenchRun& run) {
    note_machine(run.on_gpu && !run.gpus.empty() ? run.gpus.front() : run.cpu);
    const auto tokens = static_cast<double>(run.tokens());
    timings_.rows.push_back(
        {.name = run.label,
         .work = run.model_type,
         .samples = run.samples.empty() ? std::vector{tokens / run.tokens_per_second} : run.samples,
         .tokens = tokens});
  }

  void add_bench_log(const BenchLog& log) {
    note_gaps(log.warnings);
    for (const BenchRun& run : log.runs) add_bench_run(run);
    if (!source_.machine || log.runs.empty()) return;
    const Series assessed =
        assess_bench_log(log, {std::filesystem::path(source_.folder) / "output", source_.machine});
    for (std::size_t i = 0; i < assessed.size(); ++i) {
      // Without its model's file, a run has only an estimate.
      if (assessed[i].total.has_verdict &&
          !std::holds_alternative<Custom>(assessed[i].profile.rows.front().op) &&
          ran_on_given_machine(assessed[i].profile.device))
        timings_.rows[i].floor_seconds = assessed[i].total.floor_seconds;
    }
  }

  // Rows of one name get their work as well, and then a number.
  void make_names_unique() {
    std::map<std::string, int> uses;
    for (const Timings::Entry& row : timings_.rows) ++uses[row.name];
    std::map<std::string, int> seen;
    for (Timings::Entry& row : timings_.rows) {
      if (uses[row.name] > 1) row.name += " (" + row.work + ")";
      if (const int number = ++seen[row.name]; number > 1) row.name += fmt::format(" #{}", number);
    }
  }

  const TimedCommand& source_;
  Timings timings_;
};

}  // namespace

Timings read_timings(const std::string& path) {
  ImportedFile file = import_file(path);
  const TimedCommand none;
  Timings timings = in_context(path, [&] { return TimingsReader(none).read(std::move(file)); });
  if (timings.rows.empty())
    reject("{}: holds no times in a format that `rooftree analyze --help` lists", path);
  return timings;
}

Timings time_command(const TimedCommand& command) {
  const ProcessResult result = run_process({.command = {"/bin/sh", "-c", command.command},
                                            .timeout_seconds = command.timeout_seconds,
                                            .folder = command.folder});
  const std::string name = "`" + shortened(command.command, 200) + "`";
  if (!result.succeeded())
    reject("{} {}{}{}", name, result.describe(), result.last_error().empty() ? "" : ": ",
           result.last_error());
  Timings timings = in_context("the output of " + name, [&] {
    if (trimmed(result.output).empty()) return Timings();

    return TimingsReader(command).read(import_stream(bytes_of_text(result.output)));
  });
  if (timings.rows.empty()) timings.rows = TimingsReader(command).of_wall_time(result.seconds).rows;
  return timings;
}

}  // namespace rooftree
