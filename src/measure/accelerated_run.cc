#include "measure/accelerated_run.h"

#include <cstring>

#include "base/error.h"
#include "io/environment.h"
#include "io/files.h"
#include "measure/preloaded.h"

namespace rooftree {

AcceleratedRun run_accelerated(const std::vector<std::string>& command, const std::string& isa) {
  const SharedBytes library("run", backend_library());
  const SharedBytes memory("run", std::string(sizeof(ggml::Ledger), '\0'));
  const ggml::Ledger* ledger = ggml::map_ledger(memory.path().c_str());
  if (ledger == nullptr)
    throw UnavailableError(fmt::format("cannot map {}: {}", memory.path(), std::strerror(errno)));
  ProcessRequest request{.command = command,
                         .streams = ProcessRequest::kShared,
                         .environment = {{ggml::kLedgerVariable, memory.path()}}};
  if (!isa.empty()) request.environment[ggml::kIsaVariable] = isa;
  const int status = run_preloaded(ROOFTREE_BACKEND_NEEDS + library.path(), request);
  return {status, ggml::Outcome(*ledger)};
}

std::filesystem::path install_backend() {
  const std::string_view library = backend_library();
  if (library.empty()) throw UnavailableError("run needs Linux");
  const std::filesystem::path cache = user_folder("XDG_CACHE_HOME", ".cache");
  if (cache.empty()) reject("there is no folder for the library: set XDG_CACHE_HOME or HOME");
  const std::filesystem::path folder = std::filesystem::absolute(cache) / "rooftree";
  // LD_PRELOAD has no way to quote the first two, and the others are read differently by shells,
  // systemd and Docker.
  if (folder.string().find_first_of(" :\t\n\"'\\$`;&|<>()*?#") != std::string::npos)
    reject(
        "LD_PRELOAD cannot name a file in {}. Set XDG_CACHE_HOME to a folder without spaces or "
        "special characters in its name",
        folder.string());
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) reject("cannot make {}: {}", folder.string(), error.message());
  std::filesystem::path path =
      folder / fmt::format("backend-{:016x}.so", std::hash<std::string_view>{}(library));
  write_file(path, {library}, true);
  return path;
}

}  // namespace rooftree
