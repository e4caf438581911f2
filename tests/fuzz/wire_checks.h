#pragma once

#include <optional>
#include <stdexcept>
#include <string>

#include "common/host/tree.h"
#include "common/wire/link.h"
#include "common/wire/stream.h"

// The host's reading of a guest's tree, layer by layer. For the fuzzer, its seeds and the unit tests.
namespace proctor {

inline constexpr const char* kFuzzedStream = "t";

struct CollectedMessages final : Outbox {
  bool HasRoom() const override { return true; }
  void Post(const Message& message) override { AppendMessage(bytes, message); }
  std::string bytes;
};

inline std::string EncodedTree(const Tree& tree) {
  std::string bytes;
  TreeEncoder encoder([&](std::string_view more) { bytes += more; });
  Emit(tree, encoder);
  encoder.End();
  return bytes;
}

// Nullopt if it is refused or cut short.
inline std::optional<Tree> TreeFromBytes(std::string_view bytes, size_t piece_bytes = SIZE_MAX) {
  TreeCollector collector(1 << 20, 100);
  TreeDecoder decoder(collector);
  bool refused = false;
  try {
    for (; !bytes.empty(); bytes.remove_prefix(std::min(piece_bytes, bytes.size())))
      decoder.Add(bytes.substr(0, piece_bytes));
  } catch (const std::runtime_error&) {
    refused = true;  // No other kind of exception may come.
  }
  EscapingLinks(collector.tree);  // Also of a part, since no fuzzer guesses checksums.
  return !refused && decoder.done() ? std::optional(collector.tree) : std::nullopt;
}

// What the messages in `bytes` carry on kFuzzedStream. Nullopt if they are refused, or do not end it.
inline std::optional<std::string> StreamFromMessages(const std::string& bytes) {
  CollectedMessages outbox;
  Streams streams(outbox);
  Stream stream(streams, kFuzzedStream, kBulkWindowBytes);
  std::string arrived;
  Link link;
  try {
    link.Accept(EncodeFrame({1, 0, bytes}));
    while (const std::optional<Message> message = link.Receive()) {
      streams.Handle(*message);
      arrived += stream.received();
      stream.Consume(stream.received().size());
    }
  } catch (const std::exception&) {
    return std::nullopt;  // The host turns any exception here into an error result.
  }
  return stream.ended() ? std::optional(arrived) : std::nullopt;
}

}  // namespace proctor
