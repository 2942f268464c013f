#include "tasks/analyze/trace_files.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "importers/import.h"

namespace rooftree {
namespace {

namespace fs = std::filesystem;

bool is_named_like_trace(const fs::path& path) {
  const fs::path plain =
      lower_case(path.extension().string()) == ".gz" ? path.stem() : path.filename();
  const std::string ending = lower_case(plain.extension().string());
  return !plain.string().starts_with('.') && (ending == ".json" || ending == ".sqlite");
}

// Engines put the traces of captures into a folder of their own, so one level is searched.
void add_folder(const fs::path& folder, std::set<fs::path>& files) {
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (entry.depth() > 0) entry.disable_recursion_pending();
    std::error_code ignored;
    if (entry->is_regular_file(ignored) && is_named_like_trace(entry->path()))
      files.insert(entry->path().lexically_normal());
  }
  if (error) reject("{}: cannot read: {}", folder.string(), error.message());
}

std::set<fs::path> files_in(const std::vector<std::string>& paths) {
  constexpr std::size_t kMostFiles = 1024;
  std::set<fs::path> files;
  for (const std::string& path : paths) {
    std::error_code error;
    if (fs::is_directory(path, error)) {
      add_folder(path, files);
    } else if (error) {
      reject("{}: cannot read: {}", path, error.message());
    } else {
      files.insert(fs::path(path).lexically_normal());
    }
  }
  if (files.empty())
    reject("{}: is a folder without any trace (*.json, *.json.gz or *.sqlite)", paths.front());
  if (files.size() > kMostFiles)
    reject("{}: these are {} files; the limit is {}", paths.front(), files.size(), kMostFiles);
  return files;
}

std::vector<Imported> read_one_trace(const fs::path& path, const TraceOptions& options) {
  ImportedFile file = import_file(path.string(), {}, options);
  auto* imports = std::get_if<std::vector<Imported>>(&file.contents);
  if (imports == nullptr || (!imports->front().rank && imports->front().captures.empty()))
    reject("{}: is not a trace of a GPU's work. Only those can be read together", path.string());
  for (Imported& imported : *imports) {
    if (!imported.rank) continue;
    std::string& name = imported.rank->name;
    if (!name.starts_with("rank")) name = fmt::format("{} of {}", name, path.filename().string());
    if (!imported.step) imported.profile.variant = name;
  }
  return std::move(*imports);
}

}  // namespace

std::vector<Imported> read_traces(const std::vector<std::string>& paths,
                                  const TraceOptions& options, const Progress& progress) {
  const std::set<fs::path> files = files_in(paths);
  std::vector<Imported> imports;
  std::vector<std::string> errors;
  double done = 0;
  for (const fs::path& file : files) {
    progress("reading traces", done++ / static_cast<double>(files.size()));
    try {
      std::ranges::move(read_one_trace(file, options), std::back_inserter(imports));
    } catch (const InputError& error) {
      errors.emplace_back(error.what());
    }
  }
  progress("reading traces", 1);
  if (imports.empty()) reject("{}", errors.front());
  for (const std::string& error : errors)
    add_warnings(imports, {{"skipped", fmt::format("A file is left out. {}.", error)}});
  return imports;
}

void use_captures(std::vector<Imported>& imports) {
  if (std::ranges::none_of(imports, [](const Imported& one) { return one.step.has_value(); }))
    return;
  std::vector<Capture> captures;
  for (Imported& imported : imports)
    std::ranges::copy(imported.captures, std::back_inserter(captures));
  if (captures.empty()) return;
  std::erase_if(imports, [](const Imported& one) { return !one.step && !one.captures.empty(); });
  bool is_used = false;
  for (Imported& imported : imports) {
    if (imported.step && apply_captures(captures, *imported.step)) is_used = true;
  }
  if (!is_used)
    add_warnings(imports, {{"skipped",
                            "None of the captured graphs is one that the steps replay, "
                            "so the capture's shapes are not used."}});
}

}  // namespace rooftree
