#pragma once

#include <openssl/ssl.h>

#include <memory>
#include <string>
#include <vector>

namespace proctor {

// Of letters, digits and ".-_" only.
bool IsHostName(const std::string& name);

// A certificate authority for one sandbox or one run. Its key never leaves this process.
class Authority {
 public:
  Authority();

  std::string CertificatePem() const;
  // Gives `connection` a certificate for its address and, unless it is empty, for `name`.
  void Vouch(SSL* connection, const std::string& name, const std::string& address) const;
  // A key and a certificate, for a server of these names.
  std::string ServerPem(const std::vector<std::string>& names) const;

 private:
  std::shared_ptr<EVP_PKEY> key_;
  std::shared_ptr<EVP_PKEY> server_key_;
  std::shared_ptr<X509> certificate_;
};

}  // namespace proctor
