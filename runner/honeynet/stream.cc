#include "runner/honeynet/stream.h"

#include <sys/socket.h>

#include "common/base/error.h"
#include "common/text/text.h"
#include "runner/honeynet/reporter.h"

namespace proctor {

ClientStream::ClientStream(Fd socket, const Authority& authority, Json& peer)
    : socket_(std::move(socket)), authority_(authority), peer_(peer) {
  std::array<char, 2> start{};
  peer_["tls"] = ::recv(socket_.get(), start.data(), start.size(), MSG_PEEK) == 2 && start[0] == SSL3_RT_HANDSHAKE &&
                 start[1] == SSL3_VERSION_MAJOR;
  if (peer_["tls"] == false) return;
  static SSL_CTX* const context = SSL_CTX_new(TLS_server_method());
  tls_.reset(SSL_new(context), SSL_free);
  if (!tls_ || SSL_set_fd(tls_.get(), socket_.get()) != 1) Fail("cannot start TLS");
  SSL_set_cert_cb(tls_.get(), OnHello, this);
  // Writing a ticket to a client that has gone would fail before we had read what it sent.
  SSL_set_num_tickets(tls_.get(), 0);
  SSL_set_options(tls_.get(), SSL_OP_NO_TICKET);
  SSL_set_accept_state(tls_.get());
}

int ClientStream::OnHello(SSL* connection, void* self) noexcept try {
  const ClientStream& stream = *static_cast<ClientStream*>(self);
  const char* name = SSL_get_servername(connection, TLSEXT_NAMETYPE_host_name);
  stream.peer_["server_name"] = name != nullptr ? Json(Printable(name, 256)) : Json();
  Report("tls", stream.peer_);
  stream.authority_.Vouch(connection, name != nullptr ? name : "", stream.peer_.at("address"));
  return 1;
} catch (const std::exception&) {
  return 0;
}

std::string ClientStream::Read() {
  std::string bytes(kKeptBodyBytes, '\0');
  const ssize_t count = tls_ ? SSL_read(tls_.get(), bytes.data(), static_cast<int>(bytes.size()))
                             : ::recv(socket_.get(), bytes.data(), bytes.size(), 0);
  bytes.resize(static_cast<size_t>(std::max<ssize_t>(count, 0)));
  return bytes;
}

void ClientStream::Write(std::string_view bytes) {
  tls_ ? SSL_write(tls_.get(), bytes.data(), static_cast<int>(bytes.size()))
       : ::send(socket_.get(), bytes.data(), bytes.size(), 0);
}

void ClientStream::EndWriting() {
  if (tls_) SSL_shutdown(tls_.get());
  ::shutdown(socket_.get(), SHUT_WR);
}

}  // namespace proctor
