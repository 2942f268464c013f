#include <curl/curl.h>

#include <array>
#include <exception>
#include <memory>

#include "base/error.h"
#include "base/interruption.h"
#include "base/text.h"
#include "hub/http.h"
#include "io/environment.h"

namespace rooftree {
namespace {

struct Exchange {
  const HttpRequest& request;
  CURL* handle;
  HttpResponse response = {};
  std::exception_ptr error = {};  // which may not pass through libcurl
};

std::size_t take_header(char* data, std::size_t size, std::size_t count, void* context) {
  const std::string_view line(data, size * count);
  if (const std::size_t colon = line.find(':'); colon != std::string_view::npos) {
    static_cast<Exchange*>(context)->response.headers[lower_case(line.substr(0, colon))] =
        trimmed(line.substr(colon + 1));
  }
  return line.size();
}

std::size_t take_body(char* data, std::size_t size, std::size_t count, void* context) {
  Exchange& exchange = *static_cast<Exchange*>(context);
  long status = 0;
  curl_easy_getinfo(exchange.handle, CURLINFO_RESPONSE_CODE, &status);
  if (status / 100 != 2 || !exchange.request.receive) return size * count;
  try {
    return exchange.request.receive(status, {data, size * count}) ? size * count : 0;
  } catch (...) {
    exchange.error = std::current_exception();
    return 0;
  }
}

int abort_if_interrupted(void* /*context*/, curl_off_t /*to_receive*/, curl_off_t /*received*/,
                         curl_off_t /*to_send*/, curl_off_t /*sent*/) {
  return is_interrupted ? 1 : 0;
}

// One handle keeps its connections from one request to the next.
CURL* shared_handle() {
  static const std::unique_ptr<CURL, void (*)(CURL*)> kHandle(curl_easy_init(), curl_easy_cleanup);
  if (!kHandle) throw UnavailableError("libcurl cannot start");
  curl_easy_reset(kHandle.get());
  return kHandle.get();
}

}  // namespace

HttpResponse http_send(const HttpRequest& request) {
  CURL* handle = shared_handle();
  Exchange exchange{request, handle};
  std::array<char, CURL_ERROR_SIZE> detail{};
  curl_easy_setopt(handle, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(handle, CURLOPT_NOBODY, request.head ? 1L : 0L);
  curl_easy_setopt(handle, CURLOPT_USERAGENT, "rooftree");
  curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, detail.data());
  curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, static_cast<long>(request.stall_seconds));
  curl_easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, static_cast<long>(request.stall_seconds));
  curl_easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION, take_header);
  curl_easy_setopt(handle, CURLOPT_HEADERDATA, &exchange);
  curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, take_body);
  curl_easy_setopt(handle, CURLOPT_WRITEDATA, &exchange);
  curl_easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, abort_if_interrupted);
  curl_easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
  if (!request.range.empty()) curl_easy_setopt(handle, CURLOPT_RANGE, request.range.c_str());
  if (!request.token.empty()) {
    curl_easy_setopt(handle, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(handle, CURLOPT_XOAUTH2_BEARER, request.token.c_str());
  }
  for (const char* variable : {"CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"}) {
    if (const std::string path = environment(variable); !path.empty())
      curl_easy_setopt(handle, CURLOPT_CAINFO, path.c_str());
  }

  const CURLcode code = curl_easy_perform(handle);
  curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, nullptr);
  if (exchange.error) std::rethrow_exception(exchange.error);
  stop_if_interrupted();
  HttpResponse& response = exchange.response;
  curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &response.status);
  const char* redirect = nullptr;
  curl_easy_getinfo(handle, CURLINFO_REDIRECT_URL, &redirect);
  if (redirect != nullptr) response.redirect = redirect;
  // A write error is the receiver's own wish to stop.
  if (code != CURLE_OK && code != CURLE_WRITE_ERROR)
    response.failure = detail[0] != 0 ? detail.data() : curl_easy_strerror(code);
  response.is_dropped = code == CURLE_GOT_NOTHING || code == CURLE_SEND_ERROR ||
                        code == CURLE_RECV_ERROR || code == CURLE_PARTIAL_FILE ||
                        code == CURLE_HTTP2 || code == CURLE_HTTP2_STREAM ||
                        code == CURLE_SSL_CONNECT_ERROR;
  return response;
}

std::string origin_of(const std::string& url) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parsed(curl_url(), curl_url_cleanup);
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) return "";
  const auto part = [&](CURLUPart which) {
    char* text = nullptr;
    curl_url_get(parsed.get(), which, &text, CURLU_DEFAULT_PORT);
    std::string copy = lower_case(text != nullptr ? text : "");
    curl_free(text);
    return copy;
  };
  const std::string scheme = part(CURLUPART_SCHEME);
  if (scheme != "http" && scheme != "https") return "";
  return fmt::format("{}://{}:{}", scheme, part(CURLUPART_HOST), part(CURLUPART_PORT));
}

}  // namespace rooftree
