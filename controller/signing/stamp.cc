#include "controller/signing/stamp.h"

#include <curl/curl.h>
#include <openssl/err.h>
#include <openssl/ts.h>

#include <array>
#include <cstring>
#include <ctime>

#include "common/host/openssl.h"
#include "common/text/encoding.h"
#include "common/text/text.h"

namespace proctor {
namespace {

constexpr size_t kMaxReplyBytes = 256 << 10;
constexpr long kTimeoutSec = 30;

std::shared_ptr<TS_REQ> RequestFor(const std::string& head) {
  std::array<unsigned char, 32> digest{};
  const auto algorithm = Own(X509_ALGOR_new(), X509_ALGOR_free);
  const auto imprint = Own(TS_MSG_IMPRINT_new(), TS_MSG_IMPRINT_free);
  auto request = Own(TS_REQ_new(), TS_REQ_free);
  if (OPENSSL_hexstr2buf_ex(digest.data(), digest.size(), nullptr, head.c_str(), '\0') != 1 ||
      X509_ALGOR_set0(algorithm.get(), OBJ_nid2obj(NID_sha256), V_ASN1_NULL, nullptr) != 1 ||
      TS_MSG_IMPRINT_set_algo(imprint.get(), algorithm.get()) != 1 ||
      TS_MSG_IMPRINT_set_msg(imprint.get(), digest.data(), digest.size()) != 1 ||
      TS_REQ_set_version(request.get(), 1) != 1 || TS_REQ_set_msg_imprint(request.get(), imprint.get()) != 1 ||
      TS_REQ_set_cert_req(request.get(), 1) != 1) {
    Fail("cannot make a time-stamp request");
  }
  return request;
}

std::shared_ptr<X509_STORE> LoadStore(const std::string& ca_file) {
  auto store = Own(X509_STORE_new(), X509_STORE_free);
  if (X509_STORE_load_file(store.get(), ca_file.c_str()) != 1)
    Reject("{}: cannot read certificates in PEM from it", ca_file);
  return store;
}

[[noreturn]] void Refused() {
  const char* detail = "";
  const char* reason = ERR_reason_error_string(ERR_peek_last_error_data(&detail, nullptr));
  Fail("{}",
       Printable(TrimRight(fmt::format("{} {}", reason != nullptr ? reason : "it is no time stamp", detail)), 300));
}

std::string CheckReply(const std::string& reply, TS_REQ* request, const std::string& ca_file) {
  ERR_clear_error();
  const unsigned char* bytes = Unsigned(reply);
  const std::shared_ptr<TS_RESP> response(d2i_TS_RESP(nullptr, &bytes, static_cast<long>(reply.size())), TS_RESP_free);
  if (!response) Fail("it is no time stamp");
  const auto checks = Own(TS_REQ_to_TS_VERIFY_CTX(request, nullptr), TS_VERIFY_CTX_free);
  std::tm parts{};
  if (TS_RESP_verify_response(checks.get(), response.get()) != 1 ||
      ASN1_TIME_to_tm(TS_TST_INFO_get_time(TS_RESP_get_tst_info(response.get())), &parts) != 1) {
    Refused();
  }
  if (!ca_file.empty()) {
    const auto store = LoadStore(ca_file);
    X509_VERIFY_PARAM_set_time(X509_STORE_get0_param(store.get()),
                               ::timegm(&parts));  // A stamp outlives its certificate.
    if (TS_RESP_verify_signature(TS_RESP_get_token(response.get()), nullptr, store.get(), nullptr) != 1) Refused();
  }
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%FT%TZ", &parts)};
}

std::string Post(const std::string& url, const std::string& body) {
  const auto call = Own(curl_easy_init(), curl_easy_cleanup);
  const auto headers =
      Own(curl_slist_append(nullptr, "Content-Type: application/timestamp-query"), curl_slist_free_all);
  std::string reply;
  const curl_write_callback keep = [](char* bytes, size_t /*one*/, size_t size, void* kept) {
    return static_cast<std::string*>(kept)->append(bytes, size).size() <= kMaxReplyBytes ? size : 0;
  };
  curl_easy_setopt(call.get(), CURLOPT_URL, url.c_str());
  curl_easy_setopt(call.get(), CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(call.get(), CURLOPT_POSTFIELDS, body.data());
  curl_easy_setopt(call.get(), CURLOPT_POSTFIELDSIZE, static_cast<long>(body.size()));
  curl_easy_setopt(call.get(), CURLOPT_WRITEFUNCTION, keep);
  curl_easy_setopt(call.get(), CURLOPT_WRITEDATA, &reply);
  curl_easy_setopt(call.get(), CURLOPT_TIMEOUT, kTimeoutSec);
  if (const CURLcode result = curl_easy_perform(call.get()); result != CURLE_OK) Fail("{}", curl_easy_strerror(result));
  long status = 0;
  curl_easy_getinfo(call.get(), CURLINFO_RESPONSE_CODE, &status);
  if (status != 200) Fail("it answered with status {}", status);
  return reply;
}

}  // namespace

void CheckAuthorityUrl(const std::string& url) {
  const auto parsed = Own(curl_url(), curl_url_cleanup);
  if (!(url.starts_with("http://") || url.starts_with("https://")) ||
      curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) {
    Reject("--tsa: '{}' is not an http:// or https:// URL", url);
  }
}

std::string RequestStamp(const std::string& url, const std::string& head) {
  const auto request = RequestFor(head);
  const auto nonce = Own(ASN1_INTEGER_new(), ASN1_INTEGER_free);
  if (ASN1_INTEGER_set_uint64(nonce.get(), std::stoull(RandomHex(8), nullptr, 16)) != 1 ||
      TS_REQ_set_nonce(request.get(), nonce.get()) != 1) {
    Fail("cannot make a time-stamp request");
  }
  std::string reply = Post(url, Written([&](BIO* out) { return i2d_TS_REQ_bio(out, request.get()); }));
  CheckReply(reply, request.get(), "");
  return reply;
}

std::string CheckStamp(const std::string& reply, const std::string& head, const std::string& ca_file) {
  return CheckReply(reply, RequestFor(head).get(), ca_file);
}

void CheckCaFile(const std::string& ca_file) { LoadStore(ca_file); }

}  // namespace proctor
