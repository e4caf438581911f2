#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "common/wire/message.h"

// Streams carry every kind of data, both ways, as three messages whose field "stream" names one:
//
//   "stream.data"    bytes, as far as the sender has credit
//   "stream.credit"  "bytes" more that the other end may send
//   "stream.end"     "total", which is more than was sent if output was cut; its data is then the end of what was cut
//
// Each direction starts with kWindowBytes of credit. So a stream that is not being read costs bounded memory, and holds
// up no other. Nothing here blocks.
namespace proctor {

inline constexpr size_t kWindowBytes = size_t{64} << 10;
inline constexpr size_t kBulkWindowBytes = size_t{1} << 20;
inline constexpr size_t kOutputTailBytes = 1000;

class Stream;

// Those that are open at this end.
class Streams {
 public:
  explicit Streams(Outbox& outbox) : outbox_(outbox) {}

  // False if it is about no stream. One for a stream that this end has closed is dropped. Throws if the peer overruns.
  bool Handle(const Message& message);

  bool contains(const std::string& id) const { return open_.contains(id); }
  size_t size() const { return open_.size(); }

 private:
  friend class Stream;
  Outbox& outbox_;
  std::map<std::string, Stream*> open_;
};

// It is open at this end for as long as it lives.
class Stream {
 public:
  // Once data flows, the peer's credit grows to `window`.
  Stream(Streams& streams, std::string id, size_t window = kWindowBytes);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() { streams_.open_.erase(id_); }

  const std::string& id() const { return id_; }

  // How much Send() takes now.
  size_t Room() const;
  // Sends as much as there is room for, and removes that from `bytes`.
  void Send(std::string_view& bytes);
  void End() { End(sent_, {}); }
  void End(int64_t total, std::string_view tail);

  // What has arrived and is not consumed.
  std::string_view received() const { return received_; }
  void Consume(size_t count);
  // The peer has sent all. Some may remain to be consumed.
  bool ended() const { return total_ >= 0; }
  int64_t total() const { return total_; }
  const std::string& tail() const { return tail_; }

 private:
  friend class Streams;
  void Handle(const Message& message);

  Streams& streams_;
  std::string id_;
  size_t credit_ = kWindowBytes;
  int64_t sent_ = 0;

  size_t window_;
  size_t granted_ = kWindowBytes;  // What the peer may still send.
  size_t consumed_ = 0;            // Since our last credit.
  std::string received_;
  int64_t total_ = -1;
  std::string tail_;
};

}  // namespace proctor
