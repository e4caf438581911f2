#include "controller/run/event_stream.h"

#include <fcntl.h>

#include <cstring>

#include "common/base/error.h"
#include "common/text/text.h"

namespace proctor {

EventStream::EventStream(std::string path) : path_(std::move(path)) {
  if (path_.empty()) return;
  file_ = Fd(::open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (!file_) Reject("{}: {}", path_, std::strerror(errno));
}

void EventStream::Write(const Json& event) {
  if (!file_) return;
  const std::scoped_lock lock(mutex_);
  const off_t end = ::lseek(file_.get(), 0, SEEK_END);  // Negative for a pipe.
  try {
    WriteAll(file_.get(), DumpJson(event) + "\n", "to --events " + path_);
  } catch (const std::system_error& error) {
    const bool torn = end >= 0 && ::lseek(file_.get(), 0, SEEK_END) != end && ::ftruncate(file_.get(), end) != 0;
    if (lost_++ == 0) {
      fmt::print(stderr, "proctor: warning: {}{}; the run goes on, and its evidence has every event\n",
                 Printable(error.what()), torn ? ", and a part of a line is left there" : "");
    }
  }
}

}  // namespace proctor
