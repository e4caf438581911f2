#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>

// What the two halves of a split `grade` say to each other, on one stream for each check. The controller carries it
// unread. The scorer's machine parses nothing else that comes from the runners' machine, and believes none of it.
namespace proctor {

// So that one whole record always fits a stream's window.
inline constexpr size_t kMaxRunnerRecordBytes = size_t{16} << 10;

struct RunnerRecord {
  enum class Type : uint8_t {
    // From the scorer's machine.
    kInputFile,  // A piece of the file that the next runner gets for its standard input.
    kStart,      // One byte, as in scorer_control.h. It may be kStopRunner.
    kInput,
    kInputEnd,
    // From the runners' machine.
    kProgress,  // A RunnerProgress.
    kStarted,
    kOutput,
    kOutputEnd,
    kLog,    // The latest of its standard error.
    kEnded,  // A RunnerEvent.
    kHalted,
  };

  Type type = Type::kInput;
  std::string bytes = {};
};

// It lets the scorer's machine tell the time that a runner took from the time that records spent on their way.
struct RunnerProgress {
  uint64_t heard = 0;   // Records so far.
  double held_sec = 0;  // Since the last of them.

  auto Fields() { return std::tie(heard, held_sec); }
};

void AppendRunnerRecord(std::string& bytes, const RunnerRecord& record);
// Removes the first from `bytes`. Nullopt until it is whole. Throws MalformedRecord.
std::optional<RunnerRecord> TakeRunnerRecord(std::string_view& bytes);

}  // namespace proctor
