#include "relay/upstream.h"

#include <curl/curl.h>
#include <unistd.h>

#include <mutex>
#include <vector>

#include "common/base/install.h"
#include "relay/peers.h"

namespace proctor {
namespace {

constexpr long kConnectSec = 30;
constexpr long kCallSec = 3600;
// Below the 5 s after which common servers close an idle connection. A call that meets such a close is not repeated.
constexpr long kReuseSec = 4;
constexpr size_t kMaxIdleClients = 16;

template <typename T, auto Free>
using Owned = std::unique_ptr<T, decltype([](T* pointer) { Free(pointer); })>;

using Url = Owned<CURLU, curl_url_cleanup>;
using HeaderList = Owned<curl_slist, curl_slist_free_all>;

std::string UrlPart(CURLU* url, CURLUPart part) {
  char* text = nullptr;
  if (curl_url_get(url, part, &text, 0) != CURLUE_OK) return "";
  return Owned<char, curl_free>(text).get();
}

Url ParseUrl(const std::string& text, const char* flag) {
  Url url(curl_url());
  const bool parsed = curl_url_set(url.get(), CURLUPART_URL, text.c_str(), 0) == CURLUE_OK;
  const auto part = [&](CURLUPart which) { return UrlPart(url.get(), which); };
  const std::string scheme = part(CURLUPART_SCHEME);
  if (!parsed || (scheme != "http" && scheme != "https") ||
      !(part(CURLUPART_USER) + part(CURLUPART_PASSWORD) + part(CURLUPART_QUERY) + part(CURLUPART_FRAGMENT)).empty()) {
    Reject("{} must be an http or https URL with no user, query or fragment", flag);
  }
  return url;
}

std::string BaseUrl(const ModelSettings& settings, const Provider& provider, const Key& key) {
  if (settings.upstream.empty()) return fmt::format("{}{}", provider.origin, provider.base_path);
  const Url url = ParseUrl(settings.upstream, "--upstream");
  const auto part = [&](CURLUPart which) { return UrlPart(url.get(), which); };
  const std::string scheme = part(CURLUPART_SCHEME);
  const std::string host = part(CURLUPART_HOST);
  const bool loopback = host == "localhost" || host == "[::1]" || Peers({}).Allow(host);
  if (scheme == "http" && !loopback && !key.empty()) {
    Reject("--upstream: the key would cross the network to {} in the clear; use https, or give no key", host);
  }
  std::string base = part(CURLUPART_URL);
  while (base.ends_with('/')) base.pop_back();
  if (!provider.base_path.empty()) return part(CURLUPART_PATH) == "/" ? base + std::string(provider.base_path) : base;
  return base.ends_with("/v1") || base.ends_with("/v1beta") ? base.substr(0, base.rfind('/')) : base;
}

// One call's state, for libcurl's callbacks. No exception may pass through those.
struct Transfer {
  CURL* curl;
  ReplySink& sink;
  Delivery delivery = {};
  bool has_head = false;

  template <typename Step>
  bool Try(const Step& step) noexcept try {
    step();
    return true;
  } catch (const std::exception& error) {
    delivery.error = error.what();
    return false;
  }

  void PassHead() {
    if (std::exchange(has_head, true)) return;
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    HttpHeaders headers;
    for (const char* name : {"content-type", "retry-after", "retry-after-ms"}) {
      curl_header* found = nullptr;
      if (curl_easy_header(curl, name, 0, CURLH_HEADER, -1, &found) == CURLHE_OK) headers[name] = found->value;
    }
    sink.Head(static_cast<int>(status), headers);
  }

  static size_t OnData(char* bytes, size_t /*one*/, size_t size, Transfer* self) {
    const bool taken = self->Try([&] {
      self->PassHead();
      self->sink.Data({bytes, size});
    });
    return taken ? size : size + 1;
  }

  // libcurl quietly sends a request again if a reused connection dies, and the provider may bill both.
  static int BeforeSending(Transfer* self, char* /*ip*/, char* /*local_ip*/, int /*port*/, int /*local_port*/) {
    if (!std::exchange(self->delivery.sent, true)) return CURL_PREREQFUNC_OK;
    self->delivery.error = "the provider closed the connection";
    return CURL_PREREQFUNC_ABORT;
  }
};

// The multi handle keeps the connection between calls, and lets us wait in short steps.
using Client = Owned<CURLM, curl_multi_cleanup>;

CURLcode Perform(CURLM* client, Transfer& transfer) {
  CURLcode result = CURLE_ABORTED_BY_CALLBACK;
  curl_multi_add_handle(client, transfer.curl);
  int running = 1;
  while (curl_multi_perform(client, &running) == CURLM_OK && running != 0 &&
         transfer.Try([&] { transfer.sink.Idle(); })) {
    curl_multi_poll(client, nullptr, 0, 100, nullptr);
  }
  if (const CURLMsg* done = curl_multi_info_read(client, &running)) result = done->data.result;
  if (result == CURLE_OK) transfer.Try([&] { transfer.PassHead(); });
  curl_multi_remove_handle(client, transfer.curl);
  return result;
}

class CurlUpstream final : public Upstream {
 public:
  CurlUpstream(const ModelSettings& settings, const Key& key)
      : model_(settings.model), ca_file_(settings.upstream_ca), proxy_(settings.upstream_proxy) {
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) Fail("libcurl cannot start");
    const Provider& provider = *FindProvider(settings.model.provider);
    base_ = BaseUrl(settings, provider, key);
    if (!ca_file_.empty() && ::access(ca_file_.c_str(), R_OK) != 0) Reject("{}: cannot read it", ca_file_);
    if (!proxy_.empty()) {
      ParseUrl(proxy_, "--upstream-proxy");
      if (!base_.starts_with("https:"))
        Reject("--upstream-proxy would read the calls to {}, which is not https", base_);
    }
    headers_ = {"content-type: application/json", "expect:", fmt::format("user-agent: proctor/{}", kVersion)};
    if (provider.api == Api::kMessages) headers_.emplace_back("anthropic-version: 2023-06-01");
    if (!key.empty()) {
      headers_.push_back(key.Header(provider.api == Api::kMessages ? "x-api-key: "
                                    : provider.api == Api::kGemini ? "x-goog-api-key: "
                                                                   : "authorization: Bearer "));
    }
  }

  Delivery Send(const Route& route, const std::string& body, size_t /*turn*/, ReplySink& sink) override {
    const HeaderList headers = Headers(route);
    const Owned<CURL, curl_easy_cleanup> curl(curl_easy_init());
    Transfer transfer{curl.get(), sink};
    Configure(transfer, base_ + UpstreamPath(route, model_), headers, body);
    Client client = TakeClient();
    const CURLcode result = Perform(client.get(), transfer);
    if (result != CURLE_OK && transfer.delivery.error.empty()) transfer.delivery.error = curl_easy_strerror(result);
    transfer.delivery.unreachable = !transfer.delivery.sent && result != CURLE_ABORTED_BY_CALLBACK;
    const std::lock_guard lock(mutex_);
    if (idle_.size() < kMaxIdleClients) idle_.push_back(std::move(client));
    return transfer.delivery;
  }

  Json Describe() const override { return {{"upstream", base_}}; }

 private:
  HeaderList Headers(const Route& route) const {
    HeaderList list;
    const auto add = [&](const std::string& line) { list.reset(curl_slist_append(list.release(), line.c_str())); };
    std::ranges::for_each(headers_, add);
    if (!route.betas.empty()) add("anthropic-beta: " + route.betas);
    return list;
  }

  void Configure(Transfer& transfer, const std::string& url, const HeaderList& headers, const std::string& body) const {
    const auto set = [&](CURLoption option, auto value) {
      if (curl_easy_setopt(transfer.curl, option, value) != CURLE_OK) Fail("libcurl lacks option {}", int{option});
    };
    set(CURLOPT_URL, url.c_str());
    set(CURLOPT_PROXY, proxy_.c_str());  // Both even if empty, or a variable could choose the way.
    set(CURLOPT_NOPROXY, "");
    set(CURLOPT_FOLLOWLOCATION, 0L);
    set(CURLOPT_SSL_VERIFYPEER, 1L);
    set(CURLOPT_SSL_VERIFYHOST, 2L);
    set(CURLOPT_SSLVERSION, long{CURL_SSLVERSION_TLSv1_2});
    if (!ca_file_.empty()) {
      set(CURLOPT_CAINFO, ca_file_.c_str());
      curl_easy_setopt(transfer.curl, CURLOPT_CAPATH, nullptr);  // Not every TLS library has one.
    }
    set(CURLOPT_HTTPHEADER, headers.get());
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
    set(CURLOPT_POSTFIELDS, body.data());
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_TCP_KEEPALIVE, 1L);
    set(CURLOPT_CONNECTTIMEOUT, kConnectSec);
    set(CURLOPT_TIMEOUT, kCallSec);
    set(CURLOPT_MAXAGE_CONN, kReuseSec);
    set(CURLOPT_WRITEFUNCTION, &Transfer::OnData);
    set(CURLOPT_WRITEDATA, &transfer);
    set(CURLOPT_PREREQFUNCTION, &Transfer::BeforeSending);
    set(CURLOPT_PREREQDATA, &transfer);
  }

  Client TakeClient() {
    const std::lock_guard lock(mutex_);
    if (idle_.empty()) return Client(curl_multi_init());
    Client client = std::move(idle_.back());
    idle_.pop_back();
    return client;
  }

  Model model_;
  std::string base_;
  std::string ca_file_;
  std::string proxy_;
  std::vector<std::string> headers_;
  std::mutex mutex_;
  std::vector<Client> idle_;
};

}  // namespace

std::unique_ptr<Upstream> ProviderUpstream(const ModelSettings& settings, const Key& key) {
  return std::make_unique<CurlUpstream>(settings, key);
}

}  // namespace proctor
