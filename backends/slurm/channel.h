#pragma once

#include <openssl/ssl.h>
#include <poll.h>

#include <functional>
#include <memory>
#include <optional>

#include "common/base/fd.h"
#include "common/text/json.h"

namespace proctor {

// What lets one job in, once. Only `secret` stays off the wire.
struct Credential {
  std::string identity;
  std::string secret;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Credential, identity, secret)

Credential NewCredential();

// JSON objects, one to a line, over TLS 1.3. A pre-shared key proves each end to the other, and there are no
// certificates. Only Receive() blocks. Every call throws once the connection is lost.
class Channel {
 public:
  // The secret for an identity, if it has one.
  using Lookup = std::function<std::optional<std::string>(const std::string&)>;

  // The node's end, and the controller's.
  Channel(Fd socket, Credential credential);
  Channel(Fd socket, Lookup lookup);
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;

  // True once the peer has shown that it has the secret. Nothing else crosses before.
  bool Handshake();
  const std::string& identity() const { return credential_.identity; }

  void Send(const Json& message);
  // A frame is dropped if too many are waiting, as any transport may do.
  void SendFrame(std::string_view frame);
  std::optional<Json> Take();
  Json Receive(double seconds);

  // What to wait for, after Handshake() or Take() has come back with nothing.
  pollfd Awaited() const;
  bool is_lost() const { return !lost_.empty(); }

 private:
  static int FindSession(SSL* tls, const unsigned char* identity, size_t size, SSL_SESSION** session);
  static int UseSession(SSL* tls, const EVP_MD* digest, const unsigned char** identity, size_t* size,
                        SSL_SESSION** session);

  void Open();
  // False if the call has to be made again later.
  bool Succeeds(const std::function<int()>& call);
  [[noreturn]] void Lose(std::string cause);
  void Flush();

  Fd socket_;
  Credential credential_;
  Lookup lookup_;
  std::shared_ptr<SSL> tls_;
  bool established_ = false;
  bool wants_to_write_ = false;
  std::string unsent_;
  std::string received_;
  std::string lost_;
};

}  // namespace proctor
