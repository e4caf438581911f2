#include "backends/slurm/channel.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>

#include <array>
#include <cstring>

#include "common/base/clock.h"
#include "common/host/interrupt.h"
#include "common/host/openssl.h"
#include "common/text/encoding.h"

namespace proctor {
namespace {

constexpr size_t kMaxChannelLine = size_t{16} << 20;
constexpr size_t kMaxUnsentFrameBytes = size_t{1} << 20;
constexpr std::array<unsigned char, 2> kCipherId = {0x13, 0x02};
constexpr const char* kCipherName = "TLS_AES_256_GCM_SHA384";

SSL_SESSION* SessionFor(SSL* tls, std::string_view secret) {
  SSL_SESSION* session = SSL_SESSION_new();
  if (session != nullptr && SSL_SESSION_set1_master_key(session, Unsigned(secret), secret.size()) == 1 &&
      SSL_SESSION_set_cipher(session, SSL_CIPHER_find(tls, kCipherId.data())) == 1 &&
      SSL_SESSION_set_protocol_version(session, TLS1_3_VERSION) == 1) {
    return session;
  }
  SSL_SESSION_free(session);
  return nullptr;
}

// A host that is switched off closes nothing. This notices within about ten minutes.
void ProbeWhenIdle(const Fd& socket) {
  const auto set = [&](int level, int name, int value) {
    ::setsockopt(socket.get(), level, name, &value, sizeof value);
  };
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
#ifdef __linux__
  set(IPPROTO_TCP, TCP_KEEPIDLE, 60);
  set(IPPROTO_TCP, TCP_USER_TIMEOUT, 600'000);
#endif
}

}  // namespace

Credential NewCredential() { return {RandomHex(16), RandomHex(24)}; }

Channel::Channel(Fd socket, Credential credential) : socket_(std::move(socket)), credential_(std::move(credential)) {
  Open();
  SSL_set_psk_use_session_callback(tls_.get(), UseSession);
  SSL_set_verify(tls_.get(), SSL_VERIFY_PEER, nullptr);  // We trust no authority, so every certificate fails.
  SSL_set_connect_state(tls_.get());
}

Channel::Channel(Fd socket, Lookup lookup) : socket_(std::move(socket)), lookup_(std::move(lookup)) {
  Open();
  SSL_set_psk_find_session_callback(tls_.get(), FindSession);
  SSL_set_accept_state(tls_.get());
}

void Channel::Open() {
  SetNonBlocking(socket_);
  ProbeWhenIdle(socket_);
  tls_ = Own(SSL_new(Own(SSL_CTX_new(TLS_method()), SSL_CTX_free).get()), SSL_free);
  SSL* tls = tls_.get();
  SSL_set_mode(tls, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  SSL_set_options(tls, SSL_OP_IGNORE_UNEXPECTED_EOF);
  // A ticket would let a node in a second time.
  if (SSL_set_min_proto_version(tls, TLS1_3_VERSION) != 1 || SSL_set_ciphersuites(tls, kCipherName) != 1 ||
      SSL_set_num_tickets(tls, 0) != 1 || SSL_set_app_data(tls, this) != 1 || SSL_set_fd(tls, socket_.get()) != 1) {
    Fail("OpenSSL has no TLS 1.3");
  }
}

int Channel::FindSession(SSL* tls, const unsigned char* identity, size_t size, SSL_SESSION** session) {
  Channel& self = *static_cast<Channel*>(SSL_get_app_data(tls));
  self.credential_.identity.assign(reinterpret_cast<const char*>(identity), size);
  const std::optional<std::string> secret = self.lookup_(self.credential_.identity);
  *session = secret ? SessionFor(tls, *secret) : nullptr;
  return *session != nullptr ? 1 : 0;
}

int Channel::UseSession(SSL* tls, const EVP_MD* /*digest*/, const unsigned char** identity, size_t* size,
                        SSL_SESSION** session) {
  const Credential& credential = static_cast<Channel*>(SSL_get_app_data(tls))->credential_;
  *identity = Unsigned(credential.identity);
  *size = credential.identity.size();
  *session = SessionFor(tls, credential.secret);
  return *session != nullptr ? 1 : 0;
}

void Channel::Lose(std::string cause) {
  lost_ = std::move(cause);
  Fail("{}", lost_);
}

bool Channel::Succeeds(const std::function<int()>& call) {
  if (is_lost()) Fail("{}", lost_);
  ERR_clear_error();
  errno = 0;
  const int result = call();
  const int system_error = errno;
  const int code = SSL_get_error(tls_.get(), result);
  wants_to_write_ = code == SSL_ERROR_WANT_WRITE;
  if (code == SSL_ERROR_NONE || code == SSL_ERROR_WANT_READ || wants_to_write_) return code == SSL_ERROR_NONE;
  const char* reason = code == SSL_ERROR_SSL ? ERR_reason_error_string(ERR_peek_error()) : nullptr;
  Lose(fmt::format("the connection {}: {}", established_ ? "was lost" : "failed",
                   reason != nullptr   ? reason
                   : system_error != 0 ? std::generic_category().message(system_error)
                                       : "the other end closed it"));
}

bool Channel::Handshake() {
  if (established_) return true;
  if (!Succeeds([&] { return SSL_do_handshake(tls_.get()); })) return false;
  if (SSL_session_reused(tls_.get()) != 1) Lose("the other end did not use the secret");
  established_ = true;
  return true;
}

void Channel::Flush() {
  size_t sent = 0;
  const auto write = [&] { return SSL_write_ex(tls_.get(), unsent_.data(), unsent_.size(), &sent); };
  while (Handshake() && !unsent_.empty() && Succeeds(write)) unsent_.erase(0, sent);
}

void Channel::Send(const Json& message) {
  unsent_ += DumpJson(message) + "\n";
  Flush();
}

void Channel::SendFrame(std::string_view frame) {
  if (unsent_.size() <= kMaxUnsentFrameBytes) Send({{"type", "frame"}, {"text", frame}});
}

std::optional<Json> Channel::Take() {
  Flush();
  std::array<char, 16384> buffer;
  size_t size = 0;
  const auto read = [&] { return SSL_read_ex(tls_.get(), buffer.data(), buffer.size(), &size); };
  size_t end = received_.find('\n');
  for (; end == std::string::npos; end = received_.find('\n', received_.size() - size)) {
    if (received_.size() > kMaxChannelLine) Lose("the other end sent an endless message");
    if (!established_ || !Succeeds(read)) return std::nullopt;
    received_.append(buffer.data(), size);
  }
  const std::string line = received_.substr(0, end);
  received_.erase(0, end + 1);
  return ParseJsonObject(line, {.values = 1'000'000});
}

Json Channel::Receive(double seconds) {
  for (const double deadline = Now() + seconds;;) {
    if (std::optional<Json> message = Take()) return std::move(*message);
    if (Now() > deadline) Lose("the other end did not answer in time");
    std::array<pollfd, 1> fds = {Awaited()};
    WaitFor(fds, MillisecondsUntil(deadline));
  }
}

pollfd Channel::Awaited() const {
  const bool writes = wants_to_write_ || (established_ && !unsent_.empty());
  return {socket_.get(), static_cast<short>(writes ? POLLIN | POLLOUT : POLLIN), 0};
}

}  // namespace proctor
