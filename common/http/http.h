#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "common/base/fd.h"

// Plain HTTP/1.1 on a connected socket, with Boost.Beast as the parser. Every wait has a deadline.
namespace proctor {

using HttpHeaders = std::map<std::string, std::string>;  // Names are in lower case.

struct HttpRequestHead {
  std::string method;
  std::string target;
  HttpHeaders headers;
  size_t most_body_bytes = 0;  // Its declared length or, for a chunked body, the limit.
  bool keep_alive = false;

  // Empty if absent.
  std::string Header(const std::string& name) const { return headers.contains(name) ? headers.at(name) : ""; }
};

struct HttpReply {
  int status = 0;
  HttpHeaders headers = {};
  std::string body = {};
};

// The peer sent something that is not HTTP, or too much of it.
class BadHttp : public std::runtime_error {
 public:
  BadHttp(int reply_status, const std::string& cause) : std::runtime_error(cause), status(reply_status) {}
  int status;
};

// The connection ended or timed out.
class ConnectionLost : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class HttpSocket {
 public:
  // `on_idle` runs a few times a second during any wait, and may throw to end it.
  explicit HttpSocket(Fd socket, std::function<void()> on_idle = {});
  virtual ~HttpSocket();

  // The server's side.
  HttpRequestHead ReadHead(size_t body_limit);
  std::string ReadBody();
  void Send(const HttpReply& reply);
  // For a body that is not in memory. SendBytes() then sends it.
  void SendHead(int status, const HttpHeaders& headers, size_t body_bytes);
  void SendBytes(std::string_view bytes);
  void BeginStream(const std::string& content_type);
  void SendChunk(std::string_view bytes);  // An empty one ends the stream.
  bool PeerHungUp() const;
  // False if the last request was not read to its end or its reply was cut, or if the client wants no other.
  bool Reusable() const;
  // Reads on for a while, because closing on unread input would reset the connection before the reply is read.
  void Linger() noexcept;

  // The client's side.
  HttpReply Post(const std::string& target, const HttpHeaders& headers, std::string_view json, double seconds);

 protected:
  // As recv() and send(), without blocking. TLS goes here.
  virtual ssize_t Receive(std::span<char> buffer);
  virtual ssize_t Transmit(std::string_view bytes);
  int fd() const { return socket_.get(); }

 private:
  struct Parser;

  std::string Head(int status, const HttpHeaders& headers, size_t body_bytes);

  void Wait(short events, double deadline) const;
  bool ReadMore(double deadline);
  void Write(std::string_view bytes, double deadline);
  template <typename BeastParser>
  void Parse(BeastParser& parser, bool head_only, double deadline);

  Fd socket_;
  std::function<void()> on_idle_;
  std::string received_;
  std::unique_ptr<Parser> request_;
  bool streaming_ = false;
};

}  // namespace proctor
