#include "relay/events.h"

#include <utility>

#include "common/base/error.h"

namespace proctor {

std::string EventSplitter::Feed(std::string_view bytes) {
  if (data_.size() + partial_line_.size() > kMaxReplyBytes) Fail("an event is longer than {} bytes", kMaxReplyBytes);
  const size_t whole = bytes.rfind('\n') + 1;
  std::string lines = whole == 0 ? "" : std::exchange(partial_line_, "").append(bytes.substr(0, whole));
  partial_line_ += bytes.substr(whole);
  for (std::string_view rest = lines; !rest.empty();) {
    const size_t end = rest.find('\n');
    ReadLine(rest.substr(0, end));
    rest.remove_prefix(end + 1);
  }
  return lines;
}

std::string EventSplitter::Finish() {
  ReadLine(partial_line_);
  ReadLine("");
  return std::exchange(partial_line_, "");
}

void EventSplitter::ReadLine(std::string_view line) {
  constexpr std::string_view kData = "data:";
  if (line.ends_with('\r')) line.remove_suffix(1);
  if (line.starts_with(kData)) data_.append(line.substr(kData.size())) += '\n';
  if (line.empty() && !data_.empty()) on_event_(std::exchange(data_, ""));
}

}  // namespace proctor
