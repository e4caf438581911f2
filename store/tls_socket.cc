#include "store/tls_socket.h"

#include "common/host/openssl.h"

namespace proctor {

TlsSocket::TlsSocket(Fd socket, const std::string& certificate_file) : HttpSocket(std::move(socket)) {
  const auto context = Own(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  if (SSL_CTX_use_certificate_chain_file(context.get(), certificate_file.c_str()) != 1 ||
      SSL_CTX_use_PrivateKey_file(context.get(), certificate_file.c_str(), SSL_FILETYPE_PEM) != 1) {
    Fail("cannot read {}", certificate_file);
  }
  tls_ = Own(SSL_new(context.get()), SSL_free);
  if (SSL_set_fd(tls_.get(), fd()) != 1) Fail("cannot start TLS");
  SSL_set_mode(tls_.get(), SSL_MODE_ENABLE_PARTIAL_WRITE);
  SSL_set_num_tickets(tls_.get(), 0);  // The next connection is another process's.
  SSL_set_accept_state(tls_.get());
}

ssize_t TlsSocket::Receive(std::span<char> buffer) {
  return AsSystemCall(SSL_read(tls_.get(), buffer.data(), static_cast<int>(buffer.size())));
}

ssize_t TlsSocket::Transmit(std::string_view bytes) {
  return AsSystemCall(SSL_write(tls_.get(), bytes.data(), static_cast<int>(bytes.size())));
}

ssize_t TlsSocket::AsSystemCall(int result) const {
  if (result > 0) return result;
  const int error = SSL_get_error(tls_.get(), result);
  errno = error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE ? EAGAIN : ECONNRESET;
  return -1;
}

}  // namespace proctor
