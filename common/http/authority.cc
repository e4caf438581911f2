#include "common/http/authority.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <cctype>
#include <map>

#include "common/base/error.h"
#include "common/host/openssl.h"
#include "common/text/encoding.h"
#include "common/text/text.h"

namespace proctor {
namespace {

constexpr long kDay = 24L * 3600;

void Require(bool succeeded) {
  if (!succeeded) Fail("cannot make a certificate");
}

std::shared_ptr<EVP_PKEY> NewKey() {
  std::shared_ptr<EVP_PKEY> key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free);
  Require(key != nullptr);
  return key;
}

// Without an `issuer` it signs itself. Strict verifiers, such as Python's, want the key identifiers.
std::shared_ptr<X509> Issue(EVP_PKEY* key, X509* issuer, EVP_PKEY* issuer_key, std::map<int, std::string> extensions) {
  std::shared_ptr<X509> owner(X509_new(), X509_free);
  X509* certificate = owner.get();
  Require(certificate != nullptr);
  if (issuer == nullptr) issuer = certificate;
  const std::string id = RandomHex(7);
  Require(X509_set_version(certificate, X509_VERSION_3) == 1 &&
          ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), std::stoull(id, nullptr, 16) + 1) == 1 &&
          X509_gmtime_adj(X509_getm_notBefore(certificate), -kDay) != nullptr &&
          X509_gmtime_adj(X509_getm_notAfter(certificate), 90 * kDay) != nullptr &&
          X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                                     reinterpret_cast<const unsigned char*>(id.c_str()), -1, -1, 0) == 1 &&
          X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) == 1 &&
          X509_set_pubkey(certificate, key) == 1);
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
  extensions[NID_subject_key_identifier] = "hash";
  if (issuer != certificate) extensions[NID_authority_key_identifier] = "keyid";
  for (const auto& [nid, value] : extensions) {
    const std::shared_ptr<X509_EXTENSION> extension(X509V3_EXT_conf_nid(nullptr, &context, nid, value.c_str()),
                                                    X509_EXTENSION_free);
    Require(extension && X509_add_ext(certificate, extension.get(), -1) == 1);
  }
  Require(X509_sign(certificate, issuer_key, EVP_sha256()) > 0);
  return owner;
}

}  // namespace

// Anything else could be taken for OpenSSL's configuration syntax.
bool IsHostName(const std::string& name) {
  return !name.empty() && std::ranges::all_of(name, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '.' || c == '-' || c == '_';
  });
}

Authority::Authority()
    : key_(NewKey()),
      server_key_(NewKey()),
      certificate_(Issue(key_.get(), nullptr, key_.get(),
                         {{NID_basic_constraints, "critical,CA:TRUE"}, {NID_key_usage, "critical,keyCertSign"}})) {}

std::string Authority::CertificatePem() const {
  return Written([&](BIO* out) { return PEM_write_bio_X509(out, certificate_.get()); });
}

std::string Authority::ServerPem(const std::vector<std::string>& names) const {
  Require(std::ranges::all_of(names, IsHostName));
  const std::shared_ptr<X509> leaf =
      Issue(server_key_.get(), certificate_.get(), key_.get(),
            {{NID_subject_alt_name, "DNS:" + Join(names, ",DNS:")}, {NID_ext_key_usage, "serverAuth"}});
  return Written([&](BIO* out) {
    return PEM_write_bio_PrivateKey(out, server_key_.get(), nullptr, nullptr, 0, nullptr, nullptr) *
           PEM_write_bio_X509(out, leaf.get());
  });
}

void Authority::Vouch(SSL* connection, const std::string& name, const std::string& address) const {
  const std::string names = "IP:" + address + (IsHostName(name) ? ",DNS:" + name : "");
  const std::shared_ptr<X509> leaf = Issue(server_key_.get(), certificate_.get(), key_.get(),
                                           {{NID_subject_alt_name, names}, {NID_ext_key_usage, "serverAuth"}});
  Require(SSL_use_certificate(connection, leaf.get()) == 1 && SSL_use_PrivateKey(connection, server_key_.get()) == 1);
}

}  // namespace proctor
