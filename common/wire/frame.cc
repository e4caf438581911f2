#include "common/wire/frame.h"

#include <fmt/core.h>
#include <zlib.h>

#include <charconv>
#include <vector>

#include "common/text/encoding.h"
#include "common/text/text.h"

namespace proctor {
namespace {

// Catches accidents only. Nothing that the guest could compute would make it trustworthy.
std::string Trailer(std::string_view text) {
  return fmt::format(" {:08x}\n", crc32_z(0, reinterpret_cast<const Bytef*>(text.data()), text.size()));
}

bool ParseNumber(const std::string& text, uint64_t& number) {
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, number);
  return result.ec == std::errc() && result.ptr == end;
}

}  // namespace

std::string EncodeFrame(const Frame& frame) {
  const std::string text = fmt::format("P1 {} {} {}", frame.number, frame.ack, Base64Encode(frame.payload));
  return text + Trailer(text);
}

std::optional<Frame> DecodeFrame(std::string_view text) {
  if (text.size() > kMaxCollectedText) return std::nullopt;
  const std::string_view body = text.substr(0, text.rfind(' '));
  if (text.substr(body.size()) != Trailer(body)) return std::nullopt;
  const std::vector<std::string> fields = Split(body, ' ');
  Frame frame;
  if (fields.size() != 4 || fields[0] != "P1" || !ParseNumber(fields[1], frame.number) ||
      !ParseNumber(fields[2], frame.ack)) {
    return std::nullopt;
  }
  std::optional<std::string> payload = Base64Decode(fields[3]);
  if (!payload || payload->size() > kMaxCollectedPayload) return std::nullopt;
  frame.payload = std::move(*payload);
  return frame;
}

}  // namespace proctor
