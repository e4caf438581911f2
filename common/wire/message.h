#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/text/json.h"

namespace proctor {

struct Message {
  std::string type;
  Json fields = Json::object();
  std::string bytes = {};  // A stream's data, which need not be UTF-8.
};

inline constexpr size_t kMaxMessageBytes = size_t{2} << 20;
inline constexpr size_t kChunkBytes = size_t{64} << 10;

// Messages as bytes: the sizes of the head and of the data (four bytes each, little-endian), the head (JSON), the data.
void AppendMessage(std::string& bytes, const Message& message);

class MessageReader {
 public:
  // Throws if the peer sends far more than Next() has taken.
  void Add(std::string_view bytes);
  // Throws if the bytes are malformed.
  std::optional<Message> Next();

 private:
  std::string bytes_;
  size_t taken_ = 0;
};

// Where messages go. Neither call blocks.
class Outbox {
 public:
  virtual ~Outbox() = default;
  // Data waits for this. Other messages do not.
  virtual bool HasRoom() const = 0;
  virtual void Post(const Message& message) = 0;
};

}  // namespace proctor
