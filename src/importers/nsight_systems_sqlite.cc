// The database that `nsys export --type sqlite` writes. Its times are nanoseconds.

#include <sqlite3.h>

#include <set>

#include "base/format.h"
#include "importers/torch/trace.h"

namespace rooftree {
namespace {

class Database {
 public:
  explicit Database(Input& input) : handle_(nullptr, sqlite3_close) {
    const std::string file = input.plain_file();
    sqlite3* opened = nullptr;
    const int status = file.empty()
                           ? sqlite3_open(":memory:", &opened)
                           : sqlite3_open_v2(file.c_str(), &opened, SQLITE_OPEN_READONLY, nullptr);
    handle_.reset(opened);
    check(status);
    // The file may come from anywhere, and a view in place of a table could run for ever.
    check(sqlite3_db_config(opened, SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr));
    check(sqlite3_db_config(opened, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, nullptr));
    if (!file.empty()) return;
    bytes_ = input.read_all();
    check(sqlite3_deserialize(opened, "main", reinterpret_cast<unsigned char*>(bytes_.data()),
                              std::ssize(bytes_), std::ssize(bytes_), SQLITE_DESERIALIZE_READONLY));
  }

  class Row {
   public:
    explicit Row(sqlite3_stmt* statement) : statement_(statement) {}

    Count count(int column) const {
      constexpr Count kLargest = Count{1} << 60;
      const Count value = sqlite3_column_int64(statement_, column);
      if (sqlite3_column_type(statement_, column) != SQLITE_INTEGER || value < -kLargest ||
          value > kLargest)
        reject("'{}' is {}; expected a whole number", sqlite3_column_name(statement_, column),
               is_null(column) ? "NULL" : text(column).substr(0, 40));
      return value;
    }
    Count count_or_zero(int column) const { return is_null(column) ? 0 : count(column); }
    bool is_null(int column) const {
      return sqlite3_column_type(statement_, column) == SQLITE_NULL;
    }
    std::string_view text(int column) const {
      const auto* first = reinterpret_cast<const char*>(sqlite3_column_text(statement_, column));
      return first == nullptr ? "" : first;
    }

   private:
    sqlite3_stmt* statement_;
  };

  bool has(std::string_view table) {
    bool found = false;
    run(fmt::format("SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = '{}'", table),
        [&](const Row& /*row*/) { found = true; });
    return found;
  }

  // Does nothing if there is no such table.
  void each(std::string_view table, std::string_view columns,
            const std::function<void(const Row&)>& use) {
    if (!has(table)) return;
    in_context(fmt::format("table {}", table),
               [&] { run(fmt::format("SELECT {} FROM {}", columns, table), use); });
  }

 private:
  void check(int status) const {
    if (status != SQLITE_OK && status != SQLITE_DONE)
      reject(
          "is a damaged or incomplete SQLite database ({}); export it again with `nsys export "
          "--type sqlite`",
          sqlite3_errmsg(handle_.get()));
  }

  void run(const std::string& query, const std::function<void(const Row&)>& use) {
    sqlite3_stmt* prepared = nullptr;
    check(sqlite3_prepare_v2(handle_.get(), query.c_str(), -1, &prepared, nullptr));
    const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement(prepared,
                                                                          sqlite3_finalize);
    int status = SQLITE_OK;
    while ((status = sqlite3_step(prepared)) == SQLITE_ROW) use(Row(prepared));
    check(status);
  }

  std::string bytes_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

class ExportReader {
 public:
  ExportReader(Database& database, torch::Events& events) : database_(database), events_(events) {}

  void read() {
    database_.each("StringIds", "id, value",
                   [&](const Row& row) { strings_[row.count(0)] = row.text(1); });
    const std::string work = "start, [end], deviceId, correlationId, globalPid";
    database_.each("CUPTI_ACTIVITY_KIND_KERNEL", work + ", demangledName",
                   [&](const Row& row) { add_work(row, string_at(row, 5)); });
    database_.each("CUPTI_ACTIVITY_KIND_MEMCPY", work + ", copyKind",
                   [&](const Row& row) { add_work(row, copy_name(row.count(5))); });
    database_.each("CUPTI_ACTIVITY_KIND_MEMSET", work,
                   [&](const Row& row) { add_work(row, "Memset"); });
    database_.each("CUPTI_ACTIVITY_KIND_RUNTIME", "start, globalTid, correlationId, nameId",
                   [&](const Row& row) { add_launch(row); });
    database_.each("NVTX_EVENTS", "start, [end], globalTid, text, textId",
                   [&](const Row& row) { add_range(row); });
  }

 private:
  using Row = Database::Row;

  static std::string_view copy_name(Count kind) {
    static const std::map<Count, std::string_view> kNames{
        {1, "Memcpy HtoD"}, {2, "Memcpy DtoH"}, {8, "Memcpy DtoD"}, {10, "Memcpy PtoP"}};
    return kNames.contains(kind) ? kNames.at(kind) : "Memcpy";
  }

  const std::string& string_at(const Row& row, int column) const {
    const auto found = strings_.find(row.count(column));
    if (found == strings_.end()) reject("the name {} is not in StringIds", row.count(column));
    return found->second;
  }

  // The low 24 bits of a global id are the thread's.
  std::int16_t process_of(Count global_id) {
    constexpr std::size_t kMostProcesses = 4096;
    const auto number = processes_.try_emplace(global_id >> 24, processes_.size()).first->second;
    if (processes_.size() > kMostProcesses)
      reject("has more than the limit of {} processes", kMostProcesses);
    return number;
  }

  // Each process counts its correlation ids apart.
  static Count correlation(std::int16_t process, Count id) {
    return (Count{process} << 32) | (id & 0xFFFFFFFF);
  }

  // Work that began before the recording has a negative time, and later code expects none.
  static Count time_at(const Row& row, int column) { return row.count(column) + (Count{1} << 60); }

  // Processes that each see one GPU all call it device 0.
  std::int32_t device_of(std::int16_t process, Count id) {
    constexpr Count kMostIds = 1024;
    if (id < 0 || id >= kMostIds) reject("'deviceId' is {}; expected a GPU's number", id);
    const auto [entry, is_new] = devices_.try_emplace({process, id}, id);
    while (is_new && !taken_.insert(entry->second).second) ++entry->second;
    return entry->second;
  }

  void add_work(const Row& row, std::string_view name) {
    constexpr Count kLongest = Count{1} << 50;
    const Count length = row.count(1) - row.count(0);
    if (length < 0 || length > kLongest)
      reject("'end' is {}, and 'start' is {}", row.count(1), row.count(0));
    const std::int16_t process = process_of(row.count_or_zero(4));
    events_.device_work.push_back({correlation(process, row.count_or_zero(3)), time_at(row, 0),
                                   time_at(row, 1), device_of(process, row.count(2)),
                                   events_.number_of(name)});
  }

  void add_launch(const Row& row) {
    const auto type = torch::LaunchEvent::type_of(string_at(row, 3));
    if (type == torch::LaunchEvent::kOther) return;
    const std::int16_t process = process_of(row.count_or_zero(1));
    events_.launches.push_back(
        {correlation(process, row.count_or_zero(2)), time_at(row, 0), 0, process, process, type});
  }

  void add_range(const Row& row) {
    if (row.is_null(1) || (row.is_null(3) && row.is_null(4))) return;
    if (auto work = parse_step_annotation(row.is_null(3) ? string_at(row, 4) : row.text(3)))
      events_.steps.push_back(
          {time_at(row, 0), time_at(row, 1), process_of(row.count_or_zero(2)), *std::move(work)});
  }

  Database& database_;
  torch::Events& events_;
  std::unordered_map<Count, std::string> strings_;
  std::map<Count, std::int16_t> processes_;
  std::map<std::pair<std::int16_t, Count>, std::int32_t> devices_;
  std::set<std::int32_t> taken_;
};

}  // namespace

std::vector<Imported> read_nsight_systems(Input& input, const TraceOptions& options) {
  Database database(input);
  constexpr std::string_view kTraceNodes = "Record it with `nsys profile --cuda-graph-trace=node`";
  if (!database.has("CUPTI_ACTIVITY_KIND_KERNEL"))
    reject("is an SQLite database without the kernels of an Nsight Systems export. {}",
           kTraceNodes);
  torch::Events events;
  ExportReader(database, events).read();
  torch::TraceHeader header{.engine = "Nsight Systems", .counts_unlaunched = true};
  database.each("TARGET_INFO_GPU", "id, name",
                [&](const Database::Row& row) { header.cards[row.count(0)].name = row.text(1); });
  Count graphs = 0;
  database.each("CUPTI_ACTIVITY_KIND_GRAPH_TRACE", "1",
                [&](const Database::Row& /*row*/) { ++graphs; });
  if (graphs > 0) {
    header.warnings.push_back(
        {"incomplete_run",
         fmt::format("The export lacks the kernels of {} of CUDA graphs, so their time shows as "
                     "idle. {}.",
                     counted(graphs, "replay"), kTraceNodes)});
  }
  return import_events(events, header, options);
}

}  // namespace rooftree
