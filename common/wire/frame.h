#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace proctor {

// The unit that a transport moves: one line of ASCII, "P1 <number> <ack> <base64 payload> <checksum>\n".
struct Frame {
  uint64_t number = 0;  // Of the sender's latest payload, counting from 1.
  uint64_t ack = 0;     // Of the latest payload that the sender has received.
  std::string payload;  // Empty once acknowledged.

  bool operator==(const Frame&) const = default;
};

constexpr size_t FrameTextFor(size_t payload) { return payload / 3 * 4 + 64; }

// A whole frame fits the 61,440 characters that Proxmox lets one guest-agent write carry.
inline constexpr size_t kMaxFramePayload = 45'000;
inline constexpr size_t kMaxFrameText = FrameTextFor(kMaxFramePayload);
// A read may be larger, so a frame that leaves a guest's mailbox is.
inline constexpr size_t kMaxCollectedPayload = 255'000;
inline constexpr size_t kMaxCollectedText = FrameTextFor(kMaxCollectedPayload);

std::string EncodeFrame(const Frame& frame);
// Nullopt for anything cut, damaged or oversized.
std::optional<Frame> DecodeFrame(std::string_view text);

}  // namespace proctor
