#include "relay/peers.h"

#include <arpa/inet.h>

#include <algorithm>
#include <charconv>

#include "common/base/error.h"

namespace proctor {
namespace {

bool IsV4(const std::string& host) { return host.find(':') == std::string::npos; }

bool ParseHost(const std::string& host, std::array<unsigned char, 16>& bytes) {
  return ::inet_pton(AF_INET6, (IsV4(host) ? "::ffff:" + host : host).c_str(), bytes.data()) == 1 &&
         host.find_first_of(".:") != std::string::npos;
}

}  // namespace

Peers::Peers(std::vector<std::string> ranges) {
  if (ranges.empty()) ranges = {"127.0.0.0/8", "::1"};
  for (const std::string& text : ranges) {
    const size_t slash = text.find('/');
    const std::string host = text.substr(0, slash);
    const size_t most = IsV4(host) ? 32 : 128;
    const std::string length = slash == std::string::npos ? std::to_string(most) : text.substr(slash + 1);
    Range range{};
    const auto [end, error] = std::from_chars(length.data(), length.data() + length.size(), range.bits);
    if (!ParseHost(host, range.bytes) || error != std::errc() || *end != '\0' || range.bits > most) {
      Reject("--allow: '{}' is not an IP address, or one with /BITS", text);
    }
    range.bits += 128 - most;
    ranges_.push_back(range);
  }
}

bool Peers::Allow(const std::string& host) const {
  std::array<unsigned char, 16> bytes{};
  return ParseHost(host, bytes) && std::ranges::any_of(ranges_, [&](const Range& range) {
           for (size_t bit = 0; bit < range.bits; ++bit) {
             if (((bytes.at(bit / 8) ^ range.bytes.at(bit / 8)) & (0x80 >> bit % 8)) != 0) return false;
           }
           return true;
         });
}

}  // namespace proctor
