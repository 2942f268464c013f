// Stands in for libcurl in a build without it, which can still use the cache.
#include "base/error.h"
#include "hub/http.h"

namespace rooftree {
namespace {

[[noreturn]] void refuse() {
  throw UnavailableError("this build cannot download: it was made with ROOFTREE_DOWNLOADS=OFF");
}

}  // namespace

HttpResponse http_send(const HttpRequest& /*request*/) { refuse(); }
std::string origin_of(const std::string& /*url*/) { refuse(); }

}  // namespace rooftree
