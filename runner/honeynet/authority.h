#pragma once

#include <openssl/ssl.h>

#include <memory>
#include <string>

namespace proctor {

// A certificate authority for one sandbox. Its key never leaves this process.
class Authority {
 public:
  Authority();

  std::string CertificatePem() const;
  // Gives `connection` a certificate for its address and, unless it is empty, for `name`.
  void Vouch(SSL* connection, const std::string& name, const std::string& address) const;

 private:
  std::shared_ptr<EVP_PKEY> key_;
  std::shared_ptr<EVP_PKEY> server_key_;
  std::shared_ptr<X509> certificate_;
};

}  // namespace proctor
