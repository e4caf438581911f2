#pragma once

#include <poll.h>

#include <optional>
#include <string>
#include <vector>

#include "common/text/json.h"

namespace proctor::session {

inline constexpr size_t kMaxLineBytes = size_t{2} << 20;

// A client's two descriptors, as lines. Neither is made non-blocking, because others may share it, and yet nothing but
// Drain() waits.
class ClientLines {
 public:
  ClientLines(int input, int output) : input_(input), output_(output) {}

  // Wait on Watch(), then call Read() and Flush().
  std::vector<pollfd> Watch(bool wants_input) const;
  void Read();
  // Throws if the client has left far too much unread, or stands still with much unread while it has more to say.
  void Flush();
  // Waits until all is written, or the client has read nothing for some seconds.
  void Drain();

  // The next line, without its end. One that is too long is cut, though not to within the limit.
  std::optional<std::string> Next();
  bool input_ended() const { return at_end_ && unread_.empty(); }
  bool output_closed() const { return output_closed_; }

  void Print(const Json& line);
  // `line` must have a member, and `bytes` become its "data".
  void PrintData(const Json& line, std::string_view bytes);
  // As the client falls behind, data waits first, then events that are only counted are left out, and last its own
  // lines wait.
  bool HasRoomForData() const;
  bool HasRoomForRecords() const;
  bool HasRoomForAnswers() const;

 private:
  size_t Backlog() const { return unwritten_.size() - written_; }
  void WriteWhatFits();

  int input_;
  std::string unread_;
  size_t taken_ = 0;
  size_t searched_ = 0;    // No line ends between taken_ and here.
  bool skipping_ = false;  // The rest of a line that is too long.
  bool at_end_ = false;

  int output_;
  std::string unwritten_;
  size_t written_ = 0;
  double moved_at_ = 0;  // When the client last read, or had nothing to read.
  bool output_closed_ = false;
};

}  // namespace proctor::session
