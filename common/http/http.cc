#include "common/http/http.h"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <cctype>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/text/text.h"

namespace proctor {
namespace {

namespace http = boost::beast::http;

constexpr size_t kMaxHeadBytes = 32 << 10;
constexpr size_t kMaxReplyBytes = size_t{256} << 20;
constexpr double kIdleSec = 600;
constexpr double kHeadSec = 30;
constexpr double kBodySec = 600;  // A large body is slow to leave an emulated VM.
constexpr double kWriteSec = 120;
constexpr double kLingerSec = 30;
constexpr double kLingerPauseSec = 2;

std::string ToString(boost::beast::string_view text) { return {text.data(), text.size()}; }

template <typename Fields>
HttpHeaders ToHeaders(const Fields& fields) {
  HttpHeaders headers;
  for (const auto& field : fields) {
    headers[LowerCase(ToString(field.name_string()))] = ToString(field.value());
  }
  return headers;
}

std::string HeaderLines(const HttpHeaders& headers) {
  std::string lines;
  for (const auto& [name, value] : headers) lines += fmt::format("{}: {}\r\n", name, value);
  return lines;
}

}  // namespace

struct HttpSocket::Parser {
  http::request_parser<http::string_body> beast;
  bool expects_continue = false;
  bool keep_alive = false;
};

HttpSocket::HttpSocket(Fd socket, std::function<void()> on_idle)
    : socket_(std::move(socket)), on_idle_(std::move(on_idle)) {
  SetNonBlocking(socket_);
}

HttpSocket::~HttpSocket() = default;

template <typename BeastParser>
void HttpSocket::Parse(BeastParser& parser, bool head_only, double deadline) {
  while (!(head_only ? parser.is_header_done() : parser.is_done())) {
    boost::beast::error_code error = http::error::need_more;
    if (!received_.empty()) received_.erase(0, parser.put(boost::asio::buffer(received_), error));
    if (error == http::error::body_limit) throw BadHttp(413, "the body is too large");
    const bool stuck = error == http::error::need_more && received_.size() > kMaxHeadBytes;
    if (error == http::error::header_limit || stuck) throw BadHttp(431, "the headers are too large");
    if (error && error != http::error::need_more) throw BadHttp(400, "malformed HTTP: " + error.message());
    if (error && !ReadMore(deadline)) throw ConnectionLost("the connection closed");
  }
}

HttpRequestHead HttpSocket::ReadHead(size_t body_limit) {
  request_ = std::make_unique<Parser>();
  auto& parser = request_->beast;
  parser.header_limit(kMaxHeadBytes);
  parser.body_limit(body_limit);
  if (received_.empty() && !ReadMore(Now() + kIdleSec)) throw ConnectionLost("the connection closed");
  Parse(parser, /*head_only=*/true, Now() + kHeadSec);
  const auto& message = parser.get();
  if (message.version() != 11) throw BadHttp(400, "only HTTP/1.1 is spoken here");
  HttpRequestHead head{ToString(message.method_string()), ToString(message.target()), ToHeaders(message),
                       parser.chunked() ? body_limit : parser.content_length().value_or(0), parser.keep_alive()};
  if (head.most_body_bytes > body_limit) throw BadHttp(413, "the body is too large");
  request_->expects_continue = head.headers.contains("expect");
  request_->keep_alive = head.keep_alive;
  return head;
}

std::string HttpSocket::ReadBody() {
  if (request_->expects_continue) Write("HTTP/1.1 100 Continue\r\n\r\n", Now() + kWriteSec);
  Parse(request_->beast, /*head_only=*/false, Now() + kBodySec);
  return std::move(request_->beast.get().body());
}

std::string HttpSocket::Head(int status, const HttpHeaders& headers, size_t body_bytes) {
  if (headers.contains("connection")) request_->keep_alive = false;
  return fmt::format("HTTP/1.1 {} {}\r\n{}{}content-length: {}\r\n\r\n", status,
                     ToString(http::obsolete_reason(http::int_to_status(static_cast<unsigned>(status)))),
                     HeaderLines(headers), Reusable() || headers.contains("connection") ? "" : "connection: close\r\n",
                     body_bytes);
}

void HttpSocket::Send(const HttpReply& reply) {
  SendBytes(Head(reply.status, reply.headers, reply.body.size()) + reply.body);
}

void HttpSocket::SendHead(int status, const HttpHeaders& headers, size_t body_bytes) {
  SendBytes(Head(status, headers, body_bytes));
}

void HttpSocket::SendBytes(std::string_view bytes) { Write(bytes, Now() + kWriteSec); }

ssize_t HttpSocket::Receive(std::span<char> buffer) { return ::recv(fd(), buffer.data(), buffer.size(), 0); }

ssize_t HttpSocket::Transmit(std::string_view bytes) { return ::send(fd(), bytes.data(), bytes.size(), MSG_NOSIGNAL); }

void HttpSocket::BeginStream(const std::string& content_type) {
  streaming_ = true;
  Write(fmt::format("HTTP/1.1 200 OK\r\ncontent-type: {}\r\ntransfer-encoding: chunked\r\n\r\n", content_type),
        Now() + kWriteSec);
}

void HttpSocket::SendChunk(std::string_view bytes) {
  Write(fmt::format("{:x}\r\n{}\r\n", bytes.size(), bytes), Now() + kWriteSec);
  streaming_ = !bytes.empty();
}

bool HttpSocket::PeerHungUp() const {
#ifdef POLLRDHUP  // It shows a close behind bytes that we have not read yet.
  if (pollfd state{socket_.get(), POLLRDHUP, 0}; ::poll(&state, 1, 0) > 0) return true;
#endif
  char byte = 0;
  const ssize_t count = ::recv(socket_.get(), &byte, 1, MSG_PEEK);
  return count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR);
}

bool HttpSocket::Reusable() const { return request_->keep_alive && request_->beast.is_done() && !streaming_; }

void HttpSocket::Linger() noexcept {
  if (request_->beast.is_done()) return;
  try {
    const double deadline = Now() + kLingerSec;
    while (ReadMore(std::min(deadline, Now() + kLingerPauseSec)) && Now() < deadline) received_.clear();
  } catch (const std::exception&) {
    // It has had its chance to read the reply.
  }
}

HttpReply HttpSocket::Post(const std::string& target, const HttpHeaders& headers, std::string_view json,
                           double seconds) {
  const double deadline = Now() + seconds;
  Write(fmt::format(
            "POST {} HTTP/1.1\r\nhost: proctor\r\n{}content-type: application/json\r\ncontent-length: {}\r\n\r\n{}",
            target, HeaderLines(headers), json.size(), json),
        deadline);
  http::response_parser<http::string_body> parser;
  parser.header_limit(kMaxHeadBytes);
  parser.body_limit(kMaxReplyBytes);
  Parse(parser, /*head_only=*/false, deadline);
  return {static_cast<int>(parser.get().result_int()), ToHeaders(parser.get()), std::move(parser.get().body())};
}

void HttpSocket::Wait(short events, double deadline) const {
  for (pollfd waiting{socket_.get(), events, 0};;) {
    if (::poll(&waiting, 1, std::min(MillisecondsUntil(deadline), on_idle_ ? 100 : 60'000)) > 0) return;
    if (on_idle_) on_idle_();
    if (Now() > deadline) throw ConnectionLost("no answer in time");
  }
}

bool HttpSocket::ReadMore(double deadline) {
  std::array<char, 65536> buffer;
  for (;;) {
    const ssize_t count = Receive(buffer);
    if (count >= 0) {
      received_.append(buffer.data(), static_cast<size_t>(count));
      return count > 0;
    }
    if (errno != EAGAIN && errno != EINTR) throw ConnectionLost(std::generic_category().message(errno));
    Wait(POLLIN, deadline);
  }
}

void HttpSocket::Write(std::string_view bytes, double deadline) {
  while (!bytes.empty()) {
    const ssize_t count = Transmit(bytes);
    if (count < 0 && errno != EAGAIN && errno != EINTR) throw ConnectionLost(std::generic_category().message(errno));
    count < 0 ? Wait(POLLOUT, deadline) : bytes.remove_prefix(static_cast<size_t>(count));
  }
}

}  // namespace proctor
