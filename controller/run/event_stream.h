#pragma once

#include <mutex>
#include <string>

#include "common/base/fd.h"
#include "common/text/json.h"

namespace proctor {

// The file of --events. Several threads may use it. The evidence has the same events, so one that cannot be written
// costs no trial its score.
class EventStream {
 public:
  // With an empty path it writes nothing. Throws an InputError.
  explicit EventStream(std::string path);

  // As one line, whole or not at all.
  void Write(const Json& event);
  // Once no other thread uses it.
  size_t lost() const { return lost_; }

 private:
  std::string path_;
  Fd file_;
  std::mutex mutex_;
  size_t lost_ = 0;
};

}  // namespace proctor
