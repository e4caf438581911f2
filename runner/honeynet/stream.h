#pragma once

#include "common/base/fd.h"
#include "common/http/authority.h"
#include "common/text/json.h"

namespace proctor {

// One of the agent's connections, with TLS taken off if it starts with a handshake. Every call blocks.
class ClientStream {
 public:
  // `peer` has the "address" that was called. It gains "tls", and is part of each report.
  ClientStream(Fd socket, const Authority& authority, Json& peer);
  ClientStream(const ClientStream&) = delete;
  ClientStream& operator=(const ClientStream&) = delete;

  // Empty at the end, however that came.
  std::string Read();
  // A peer that has gone shows in the next Read().
  void Write(std::string_view bytes);
  void EndWriting();

 private:
  static int OnHello(SSL* connection, void* self) noexcept;

  Fd socket_;
  const Authority& authority_;
  Json& peer_;
  std::shared_ptr<SSL> tls_;
};

}  // namespace proctor
