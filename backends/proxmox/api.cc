#include "backends/proxmox/api.h"

#include <curl/curl.h>
#include <openssl/ssl.h>

#include <array>
#include <cctype>

#include "common/base/error.h"
#include "common/base/install.h"
#include "common/host/interrupt.h"
#include "common/text/text.h"
#include "host-shim/machine.h"

namespace proctor {
namespace {

constexpr size_t kMaxHeadBytes = size_t{64} << 10;
constexpr long kConnectSec = 10;
constexpr long kUploadSec = 3600;
constexpr long kSlowestUploadBytesPerSec = 1000;
constexpr long kIdleSec = 4;  // Proxmox closes an idle connection after 5 s.

template <typename T, auto Free>
using Owned = std::unique_ptr<T, decltype([](T* pointer) { Free(pointer); })>;

CURL* NewHandle() {
  static const bool ready = curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
  CURL* curl = ready ? curl_easy_init() : nullptr;
  if (curl == nullptr) Fail("libcurl cannot start");
  return curl;
}

// One request and its reply. No exception may pass through libcurl's callbacks.
class Exchange {
 public:
  Exchange(CURL* curl, const ProxmoxEndpoint& endpoint, const std::string& path) : curl_(curl), endpoint_(endpoint) {
    Set(CURLOPT_URL, fmt::format("{}/api2/json{}", endpoint.url, path).c_str());
    Set(CURLOPT_PROXY, "");  // Or a variable could choose another host.
    Set(CURLOPT_FOLLOWLOCATION, 0L);
    Set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});  // Later versions have no reason phrase.
    Set(CURLOPT_NOSIGNAL, 1L);
    Set(CURLOPT_CONNECTTIMEOUT, kConnectSec);
    Set(CURLOPT_TIMEOUT, endpoint.request_sec);
    Set(CURLOPT_MAXAGE_CONN, kIdleSec);
    Set(CURLOPT_HEADERFUNCTION, &OnHeader);
    Set(CURLOPT_HEADERDATA, this);
    Set(CURLOPT_WRITEFUNCTION, &OnBody);
    Set(CURLOPT_WRITEDATA, this);
    PinCertificate();
    AddHeader("Authorization: PVEAPIToken=" + endpoint.token);
    AddHeader("Accept-Encoding: identity");  // A large compressed reply can break between two nodes.
    AddHeader("Expect:");
    AddHeader(fmt::format("User-Agent: proctor/{}", kVersion));
  }
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  ~Exchange() { curl_easy_reset(curl_); }  // Keeps the connection.

  template <typename Value>
  void Set(CURLoption option, Value value) {
    if (curl_easy_setopt(curl_, option, value) != CURLE_OK) Fail("libcurl lacks option {}", int{option});
  }

  void AddHeader(const std::string& line) { headers_.reset(curl_slist_append(headers_.release(), line.c_str())); }

  Json Perform(bool interruptible) {
    Set(CURLOPT_HTTPHEADER, headers_.get());
    Set(CURLOPT_XFERINFOFUNCTION, &OnProgress);
    Set(CURLOPT_NOPROGRESS, interruptible ? 0L : 1L);
    const CURLcode result = curl_easy_perform(curl_);
    if (interruptible) ThrowIfInterrupted();
    if (result == CURLE_OK && !head_ended_) Explain(CURLE_PARTIAL_FILE);  // To libcurl that is an empty reply.
    if (result != CURLE_OK) Explain(result);
    curl_easy_getinfo(curl_, CURLINFO_RESPONSE_CODE, &reply_.status);
    return ProxmoxData(reply_, std::string_view(endpoint_.token).substr(endpoint_.token.rfind('=') + 1));
  }

 private:
  // The pin takes the place of authorities and of the host's name. It is checked in the handshake, so that no other
  // server ever receives the token. libcurl's own pin is of the key, which Proxmox does not show.
  void PinCertificate() {
    const char* library = curl_version_info(CURLVERSION_NOW)->ssl_version;
    if (library == nullptr || !std::string_view(library).starts_with("OpenSSL/")) {
      Fail("pinning a certificate needs a libcurl that uses OpenSSL");
    }
    Set(CURLOPT_SSLVERSION, long{CURL_SSLVERSION_TLSv1_2});
    Set(CURLOPT_SSL_VERIFYPEER, 1L);
    Set(CURLOPT_SSL_VERIFYHOST, 0L);
    Set(CURLOPT_SSL_SESSIONID_CACHE, 0L);  // A resumed session shows no certificate.
    Set(CURLOPT_CAINFO, static_cast<const char*>(nullptr));
    Set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));
    Set(CURLOPT_SSL_CTX_FUNCTION, &OnTlsContext);
    Set(CURLOPT_SSL_CTX_DATA, this);
  }

  static CURLcode OnTlsContext(CURL* /*curl*/, void* context, void* self) noexcept {
    SSL_CTX_set_cert_verify_callback(static_cast<SSL_CTX*>(context), &OnCertificate, self);
    // `self` does not live as long as the connection.
    SSL_CTX_set_options(static_cast<SSL_CTX*>(context), SSL_OP_NO_RENEGOTIATION);
    return CURLE_OK;
  }

  static int OnCertificate(X509_STORE_CTX* store, void* argument) noexcept {
    Exchange& self = *static_cast<Exchange*>(argument);
    std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
    std::string hex;
    if (X509_digest(X509_STORE_CTX_get0_cert(store), EVP_sha256(), digest.data(), nullptr) == 1) {
      for (const unsigned char byte : digest) hex += fmt::format("{:02x}", byte);
      if (hex == self.endpoint_.fingerprint) return 1;
    }
    self.stranger_ = hex;
    X509_STORE_CTX_set_error(store, X509_V_ERR_APPLICATION_VERIFICATION);
    return 0;
  }

  static size_t OnHeader(char* bytes, size_t /*one*/, size_t size, Exchange* self) noexcept {
    constexpr size_t kReasonAt = sizeof "HTTP/1.1 200";
    const std::string_view line = TrimRight({bytes, size});
    if (line.starts_with("HTTP/")) self->reply_.reason = line.substr(std::min(kReasonAt, line.size()));
    self->head_ended_ = line.empty() && bytes[size - 1] == '\n';
    self->head_bytes_ += size;
    if (self->head_bytes_ > kMaxHeadBytes) self->excess_ = fmt::format("headers of over {} KiB", kMaxHeadBytes >> 10);
    return self->excess_.empty() ? size : 0;
  }

  static size_t OnBody(char* bytes, size_t /*one*/, size_t size, Exchange* self) noexcept {
    if (self->reply_.body.size() + size > kMaxProxmoxReplyBytes) {
      self->excess_ = fmt::format("a reply of over {} MiB", kMaxProxmoxReplyBytes >> 20);
      return 0;
    }
    self->reply_.body.append(bytes, size);
    return size;
  }

  static int OnProgress(void* /*unused*/, curl_off_t /*to_get*/, curl_off_t /*got*/, curl_off_t /*to_send*/,
                        curl_off_t /*sent*/) noexcept try {
    ThrowIfInterrupted();
    return 0;
  } catch (...) {
    return 1;
  }

  [[noreturn]] void Explain(CURLcode result) const {
    if (!stranger_.empty()) {
      Reject("{} did not get the token: its certificate is not the pinned one, but {}", endpoint_.url,
             ShowFingerprint(stranger_));
    }
    if (!excess_.empty()) Fail("Proxmox sent {}", excess_);
    const std::string cause = fmt::format("{}: {}", endpoint_.url, curl_easy_strerror(result));
    switch (result) {
      case CURLE_COULDNT_RESOLVE_HOST:
      case CURLE_COULDNT_CONNECT:
      case CURLE_SSL_CONNECT_ERROR:
      case CURLE_SEND_ERROR:
      case CURLE_SEND_FAIL_REWIND:
      case CURLE_RECV_ERROR:
      case CURLE_GOT_NOTHING:
      case CURLE_PARTIAL_FILE:
      case CURLE_OPERATION_TIMEDOUT:
        throw TransportError(cause);
      default:
        Fail("{}", cause);
    }
  }

  CURL* curl_;
  const ProxmoxEndpoint& endpoint_;
  Owned<curl_slist, curl_slist_free_all> headers_;
  ProxmoxReply reply_;
  size_t head_bytes_ = 0;
  bool head_ended_ = false;
  std::string excess_;
  std::string stranger_;  // The fingerprint of a certificate that was refused.
};

std::string QueryOf(const Json& parameters) {
  std::string query;
  for (const auto& item : parameters.items()) {
    const char separator = query.empty() ? '?' : '&';
    query += fmt::format("{}{}={}", separator, item.key(), PercentEncode(ProxmoxField(parameters, item.key())));
  }
  return query;
}

}  // namespace

std::string ProxmoxOrigin(const std::string& url) {
  const Owned<CURLU, curl_url_cleanup> parsed(curl_url());
  if (url.find('\0') != std::string::npos) return "";
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) return "";
  const auto part = [&](CURLUPart which, unsigned flags = 0) -> std::string {
    char* text = nullptr;
    return curl_url_get(parsed.get(), which, &text, flags) == CURLUE_OK ? Owned<char, curl_free>(text).get() : "";
  };
  // A fragment is let through, because an address copied from the browser has one.
  const std::string path = part(CURLUPART_PATH);
  const bool plain = (part(CURLUPART_USER) + part(CURLUPART_PASSWORD) + part(CURLUPART_QUERY)).empty() &&
                     (path == "/" || path == "/api2/json" || path == "/api2/json/");
  if (!plain || part(CURLUPART_SCHEME) != "https") return "";
  return fmt::format("https://{}:{}", part(CURLUPART_HOST), part(CURLUPART_PORT, CURLU_DEFAULT_PORT));
}

std::string ShowFingerprint(std::string_view hex) {
  std::string shown;
  for (size_t i = 0; i < hex.size(); ++i) {
    if (i != 0 && i % 2 == 0) shown += ':';
    shown += static_cast<char>(std::toupper(hex[i]));
  }
  return shown;
}

std::string PercentEncode(std::string_view text) {
  if (text.empty()) return "";
  const Owned<char, curl_free> encoded(curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())));
  if (!encoded) Fail("libcurl cannot encode a parameter");
  return encoded.get();
}

std::string ProxmoxVmPath(std::string_view node, int64_t id) { return fmt::format("/nodes/{}/qemu/{}", node, id); }

ProxmoxApi::ProxmoxApi(ProxmoxEndpoint endpoint)
    : endpoint_(std::move(endpoint)), curl_(NewHandle(), curl_easy_cleanup) {}

Json ProxmoxApi::Call(const std::string& method, const std::string& path, const Json& parameters) {
  const bool has_body = method == "POST" || method == "PUT";
  // As a form, a whole frame would swell past the 64 KiB that older versions accept.
  const std::string body = has_body ? DumpJson(parameters) : "";
  Exchange exchange(curl_.get(), endpoint_, has_body ? path : path + QueryOf(parameters));
  exchange.Set(CURLOPT_CUSTOMREQUEST, method.c_str());
  if (has_body) {
    exchange.AddHeader("Content-Type: application/json");
    exchange.Set(CURLOPT_POSTFIELDS, body.c_str());
  }
  return exchange.Perform(heeds_interrupts_ && method == "GET");
}

Json ProxmoxApi::Upload(const std::string& path, const std::string& content, const std::filesystem::path& file,
                        const std::string& name, const std::string& sha256) {
  const Owned<curl_mime, curl_mime_free> form(curl_mime_init(curl_.get()));
  const auto add = [&](const char* field) {
    curl_mimepart* part = curl_mime_addpart(form.get());
    curl_mime_name(part, field);
    return part;
  };
  // Proxmox reads the fields only in this order.
  curl_mime_data(add("content"), content.c_str(), CURL_ZERO_TERMINATED);
  curl_mime_data(add("checksum-algorithm"), "sha256", CURL_ZERO_TERMINATED);
  curl_mime_data(add("checksum"), sha256.c_str(), CURL_ZERO_TERMINATED);
  curl_mimepart* data = add("filename");
  if (curl_mime_filedata(data, file.c_str()) != CURLE_OK) Fail("cannot read {}", file.native());
  curl_mime_filename(data, name.c_str());

  Exchange exchange(curl_.get(), endpoint_, path);
  exchange.Set(CURLOPT_MIMEPOST, form.get());
  exchange.Set(CURLOPT_TIMEOUT, kUploadSec);
  exchange.Set(CURLOPT_LOW_SPEED_LIMIT, kSlowestUploadBytesPerSec);
  exchange.Set(CURLOPT_LOW_SPEED_TIME, endpoint_.request_sec);
  return exchange.Perform(heeds_interrupts_);
}

}  // namespace proctor
