#include "store/downloads.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <sys/file.h>

#include <array>

#include "common/base/error.h"
#include "common/text/encoding.h"
#include "common/text/text.h"

namespace proctor {
namespace {

constexpr long kConnectSec = 30;
constexpr long kStallSec = 120;

struct Body {
  Fd file;
  int64_t room = 0;
  int64_t bytes = 0;
  Sha256 hash = {};
  std::exception_ptr fault = {};
};

size_t KeepBody(char* data, size_t /*one*/, size_t count, void* self) noexcept {
  Body& body = *static_cast<Body*>(self);
  body.bytes += static_cast<int64_t>(count);
  if (body.bytes > body.room) return 0;
  try {
    WriteAll(body.file.get(), {data, count}, "a download");
    body.hash.Add({data, count});
    return count;
  } catch (const std::exception&) {
    body.fault = std::current_exception();
    return 0;
  }
}

std::string InfoOf(CURL* request, CURLINFO what) {
  const char* text = nullptr;
  return curl_easy_getinfo(request, what, &text) == CURLE_OK && text != nullptr ? Printable(text) : "";
}

}  // namespace

Downloads::Downloads(const StoreSettings& settings)
    : settings_(settings), log_(Open(settings.log_file, O_RDWR | O_APPEND)) {}

Download Downloads::Get(const Wanted& wanted) { return FindOrAdd(wanted, ""); }

Download Downloads::Refuse(const Wanted& wanted, const std::string& reason) {
  return FindOrAdd({wanted.scheme, Printable(wanted.host, 255), Printable(wanted.target, 500), "refused"}, reason);
}

std::filesystem::path Downloads::FileOf(const Download& download) const {
  return std::filesystem::path(download.outcome == "stored" ? settings_.stored_dir : settings_.fetched_dir) /
         download.sha256;
}

// One process adds at a time. So nothing is fetched twice, and the cap on bytes is exact.
Download Downloads::FindOrAdd(const Wanted& wanted, const std::string& refusal) {
  const Key key{wanted.Url(), wanted.accept};
  const auto is_settled = [&] { return known_.contains(key) && known_.at(key).outcome != "failed"; };
  if (is_settled()) return known_.at(key);
  const Fd lock = Open(settings_.log_file, O_RDWR);
  Check(::flock(lock.get(), LOCK_EX), "lock", settings_.log_file);
  ReadNewLines();
  if (is_settled()) return known_.at(key);
  Download download{key.first, key.second, refusal.empty() ? "missed" : "refused"};
  download.reason = refusal;
  if (added_ >= kMaxNewDownloads) return download;
  if (const auto upstream = settings_.upstreams.find(wanted.host);
      refusal.empty() && upstream != settings_.upstreams.end()) {
    Fetch(upstream->second.empty() ? download.url : upstream->second + wanted.target, download);
  }
  WriteAll(Open(settings_.log_file, O_WRONLY | O_APPEND).get(), DumpJson(download) + "\n", settings_.log_file);
  ReadNewLines();
  return download;
}

void Downloads::ReadNewLines() {
  for (const std::string& line : Split(ReadUpTo(log_.get(), SIZE_MAX), '\n')) {
    if (line.empty()) continue;
    auto download = ParseJsonObject(line).get<Download>();
    if (download.outcome != "stored") {
      ++added_;
      fetched_bytes_ += download.bytes;
    }
    Key key{download.url, download.accept};
    known_[std::move(key)] = std::move(download);
  }
}

// None of the client's headers goes along. A redirect is handed to the client, so no other host is ever asked.
void Downloads::Fetch(const std::string& url, Download& download) const {
  const std::filesystem::path dir = settings_.fetched_dir;
  const std::filesystem::path draft = dir / fmt::format("draft-{}", ::getpid());
  Body body{Open(draft, O_WRONLY | O_CREAT | O_TRUNC, 0666), settings_.most_fetched_bytes - fetched_bytes_};
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> request(curl_easy_init(), curl_easy_cleanup);
  const std::string accept = "Accept: " + (download.accept.empty() ? "*/*" : download.accept);
  const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(curl_slist_append(nullptr, accept.c_str()),
                                                                            curl_slist_free_all);
  const auto set = [&](CURLoption option, auto value) {
    if (curl_easy_setopt(request.get(), option, value) != CURLE_OK) Fail("cannot set up a download");
  };
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_HTTPHEADER, headers.get());
  set(CURLOPT_USERAGENT, "proctor");
  set(CURLOPT_CONNECTTIMEOUT, kConnectSec);
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(CURLOPT_LOW_SPEED_TIME, kStallSec);
  set(CURLOPT_WRITEFUNCTION, KeepBody);
  set(CURLOPT_WRITEDATA, &body);
  if (const char* authorities = std::getenv("SSL_CERT_FILE")) set(CURLOPT_CAINFO, authorities);
  const CURLcode result = body.room > 0 ? curl_easy_perform(request.get()) : CURLE_WRITE_ERROR;
  if (body.fault) std::rethrow_exception(body.fault);
  long status = 0;
  curl_easy_getinfo(request.get(), CURLINFO_RESPONSE_CODE, &status);
  download.bytes = body.bytes;
  if (body.bytes > body.room || body.room <= 0) {
    download.outcome = "refused";
    download.reason = fmt::format("a trial may fetch {} MiB", settings_.most_fetched_bytes >> 20);
  } else if (result != CURLE_OK || status >= 500 || status == 429) {
    download.outcome = "failed";
    download.reason = result != CURLE_OK ? curl_easy_strerror(result) : fmt::format("status {}", status);
  } else {
    download.outcome = "fetched";
    download.status = static_cast<int>(status);
    download.sha256 = body.hash.Hex();
    download.type = InfoOf(request.get(), CURLINFO_CONTENT_TYPE);
    download.location = InfoOf(request.get(), CURLINFO_REDIRECT_URL);
    std::filesystem::rename(draft, dir / download.sha256);
  }
  std::filesystem::remove(draft);
}

}  // namespace proctor
