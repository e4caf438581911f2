#pragma once

#include <openssl/ssl.h>

#include "common/http/http.h"

namespace proctor {

// The server's side of HTTPS.
class TlsSocket final : public HttpSocket {
 public:
  // `certificate_file` has the key too.
  TlsSocket(Fd socket, const std::string& certificate_file);

 private:
  ssize_t Receive(std::span<char> buffer) override;
  ssize_t Transmit(std::string_view bytes) override;
  ssize_t AsSystemCall(int result) const;

  std::shared_ptr<SSL> tls_;
};

}  // namespace proctor
