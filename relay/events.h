#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace proctor {

inline constexpr size_t kMaxReplyBytes = size_t{32} << 20;

// Cuts a stream of server-sent events into whole lines, however it arrives, and finds each event's data.
class EventSplitter {
 public:
  explicit EventSplitter(std::function<void(std::string_view data)> on_event) : on_event_(std::move(on_event)) {}

  // Returns the lines that `bytes` completes. Throws if one event is longer than kMaxReplyBytes.
  std::string Feed(std::string_view bytes);
  // At a clean end: returns what is left, which counts as an event even without its blank line.
  std::string Finish();

 private:
  void ReadLine(std::string_view line);

  std::function<void(std::string_view)> on_event_;
  std::string partial_line_;
  std::string data_;
};

}  // namespace proctor
