#pragma once

#include <poll.h>

#include <optional>
#include <string>
#include <string_view>

#include "common/base/fd.h"
#include "common/wire/scorer_control.h"
#include "scorer/deadline.h"

namespace proctor {

// Reads once from a non-blocking pipe onto the end of `text`, and closes the pipe at end of file.
// False if there was nothing.
bool ReadInto(Fd& pipe, std::string& text);
// The same, but keeps only the end of the text.
bool ReadTail(Fd& pipe, std::string& text);

// A sandbox that proctord starts for us. Nothing that comes out of it is trusted, and no wait on it is unbounded.
class Runner {
 public:
  enum class Until { kLine, kEnd };
  enum class Result { kDone, kEnded, kTimeout, kTooLong };

  // `input` takes the place of the pipe `in`.
  explicit Runner(uint8_t program, int control = kScorerControlFd, const Fd& input = {});
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  ~Runner() { Stop(); }

  void Stop() noexcept;

  // Sends `input` and collects up to `limit` bytes in `output`. With kEnd it closes the input afterwards.
  Result Exchange(std::string_view input, Until until, size_t limit, const Deadline& deadline);
  std::string TakeLine();
  // For the first line of one of our own scripts. No code of the submission's runs before it, so this throws.
  void AwaitPython();
  // When the control socket is readable.
  void ReceiveEvent();

  // Waits for it to end by itself, for a moment at most. That tells a crash from a closed pipe.
  void Linger();
  bool ended() const { return ending_.has_value(); }
  bool Succeeded() const { return ending_ && ending_->exit_code == 0 && ending_->out_of_memory == 0; }
  bool RanOutOfCpuTime() const;
  // As in "the runner ...".
  std::string DescribeEnd() const;

  Fd in;
  Fd out;
  Fd err;
  std::string output;
  std::string log;  // The end of its standard error.

 private:
  void Request(uint8_t request, const Fd& input = {}) const;

  int control_;
  std::optional<RunnerEvent> ending_;
};

}  // namespace proctor
