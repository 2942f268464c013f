#include "recorder/symbols.h"

#include <dlfcn.h>
#include <link.h>

#include <string>
#include <vector>

namespace rooftree::recorder {
namespace {

const void* base_of(const void* address) {
  Dl_info info{};
  return dladdr(address, &info) != 0 ? info.dli_fbase : nullptr;
}

}  // namespace

void* find_symbol(const char* name) {
  if (void* symbol = dlsym(RTLD_NEXT, name)) return symbol;
  std::vector<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t /*size*/, void* list) {
        if (library->dlpi_name[0] != 0)
          static_cast<std::vector<std::string>*>(list)->emplace_back(library->dlpi_name);
        return 0;
      },
      &paths);
  const void* own = base_of(reinterpret_cast<const void*>(&find_symbol));
  for (const std::string& path : paths) {
    void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (library == nullptr) continue;
    if (void* symbol = dlsym(library, name); symbol != nullptr && base_of(symbol) != own)
      return symbol;
    dlclose(library);
  }
  return nullptr;
}

}  // namespace rooftree::recorder
