#pragma once

#include <cstdint>
#include <tuple>

// How the scorer asks proctord for runners, over a packet socket. A request is one byte and a reply is a fixed
// record, so proctord parses nothing that a sandbox wrote. Every start is answered by kStarted and later kEnded, or by
// kEnded alone if the submission's program could not be executed.
namespace proctor {

inline constexpr int kScorerControlFd = 3;
inline constexpr int kSecondControlFd = 4;  // For a second runner at the same time.
inline constexpr int kTransitClockFd = 5;   // If the runners are in another machine: a file that holds a SharedClock.

// Where HelpersDir() and the hidden tests appear inside sandboxes.
inline constexpr const char* kSandboxHelpersDir = "/opt/proctor/libexec/proctor";
inline constexpr const char* kSandboxTestsDir = "/tests";

// A request is the index of one of the check's programs, or this. A descriptor that comes with an index becomes the
// program's standard input.
inline constexpr uint8_t kStopRunner = 255;

struct RunnerEvent {
  enum class Type : int32_t { kStarted, kEnded };  // kStarted carries the runner's stdin, stdout and stderr.

  Type type = Type::kEnded;
  int32_t exec_error = 0;
  int32_t exit_code = -1;
  int32_t signal = 0;
  int32_t out_of_memory = 0;

  auto Fields() { return std::tie(exec_error, exit_code, signal, out_of_memory); }  // Of a kEnded.
};

}  // namespace proctor
