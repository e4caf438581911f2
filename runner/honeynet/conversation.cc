#include "runner/honeynet/conversation.h"

#include <array>
#include <boost/beast/http/buffer_body.hpp>
#include <boost/beast/http/parser.hpp>

#include "common/text/text.h"
#include "runner/honeynet/reporter.h"

namespace proctor {
namespace {

namespace http = boost::beast::http;

constexpr size_t kMaxHeadBytes = 64 << 10;
constexpr size_t kKeptHeadBytes = 8 << 10;
constexpr size_t kKeptFieldBytes = 256;

bool ReadMore(ClientStream& stream, std::string& received) {
  const std::string bytes = stream.Read();
  received += bytes;
  return !bytes.empty();
}

// Each of these answers one request, and takes it out of `received`. False if there was none.
bool AnswerDns(ClientStream& stream, std::string& received, const Json& peer, Names& names) {
  const auto size = [&] { return size_t{static_cast<uint8_t>(received[0])} << 8 | static_cast<uint8_t>(received[1]); };
  while (received.size() < 2 || received.size() < 2 + size()) {
    if (!ReadMore(stream, received)) return false;
  }
  const std::string reply = names.Answer(std::string_view(received).substr(2, size()), peer);
  if (reply.empty()) return false;
  received.erase(0, 2 + size());
  stream.Write(std::string{static_cast<char>(reply.size() >> 8), static_cast<char>(reply.size())} + reply);
  return true;
}

using Parser = http::request_parser<http::buffer_body>;

void ReadBody(ClientStream& stream, std::string& received, Parser& parser, Json& detail) {
  std::string kept;
  size_t total = 0;
  boost::beast::error_code error;
  while (!parser.is_done() && (!received.empty() || ReadMore(stream, received))) {
    std::array<char, 4096> piece;
    parser.get().body().data = piece.data();
    parser.get().body().size = piece.size();
    received.erase(0, parser.put(boost::asio::buffer(received), error));
    const size_t count = piece.size() - parser.get().body().size;
    if (total < kKeptBodyBytes) kept.append(piece.data(), count);
    total += count;
    const bool goes_on = error == http::error::need_more ? received.size() < kMaxHeadBytes && ReadMore(stream, received)
                                                         : !error || error == http::error::need_buffer;
    if (!goes_on) break;
  }
  Keep(detail, "body", kept);
  detail.update({{"bytes", total}, {"complete", parser.is_done()}});
}

bool AnswerHttp(ClientStream& stream, std::string& received, Json detail) {
  Parser parser;
  parser.header_limit(kMaxHeadBytes);
  parser.body_limit(std::numeric_limits<uint64_t>::max());
  // Beast waits for a blank line before it judges anything, and other protocols may never send one.
  while (received.find("\r\n\r\n") == std::string::npos) {
    const size_t line_end = received.find('\n');
    const bool plausible =
        received.empty() || (received[0] >= 'A' && received[0] <= 'Z' && received.size() < kMaxHeadBytes &&
                             (line_end == std::string::npos || received.find(" HTTP/1.") < line_end));
    if (!plausible || !ReadMore(stream, received)) return false;
  }
  boost::beast::error_code error;
  const size_t head_size = parser.put(boost::asio::buffer(received), error);
  if (error || !parser.is_header_done()) return false;
  const auto& request = parser.get();
  const auto field = [](boost::beast::string_view text) {
    return Printable({text.data(), text.size()}, kKeptFieldBytes);
  };
  detail.update({{"method", field(request.method_string())},
                 {"host", field(request[http::field::host])},
                 {"target", field(request.target())}});
  Keep(detail, "head", std::string_view(received).substr(0, head_size), kKeptHeadBytes);
  received.erase(0, head_size);
  if (boost::beast::iequals(request[http::field::expect], "100-continue"))
    stream.Write("HTTP/1.1 100 Continue\r\n\r\n");
  ReadBody(stream, received, parser, detail);
  Report("http", detail);
  if (!parser.is_done()) return false;
  stream.Write("HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n");
  if (!parser.keep_alive()) stream.EndWriting();
  return true;
}

}  // namespace

void Converse(ClientStream& stream, const Json& peer, Names& names) {
  std::string received;
  while (peer.at("port") == 53 ? AnswerDns(stream, received, peer, names) : AnswerHttp(stream, received, peer)) {
  }
  while (!received.empty() || ReadMore(stream, received)) {
    Json detail = peer;
    Keep(detail, "body", received);
    detail["bytes"] = std::min(received.size(), kKeptBodyBytes);
    received.erase(0, kKeptBodyBytes);
    Report("data", detail);
  }
}

}  // namespace proctor
