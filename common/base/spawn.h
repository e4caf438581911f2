#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <system_error>
#include <vector>

extern char** environ;  // NOLINT(readability-redundant-declaration): macOS has no header for it.

namespace proctor {

struct SpawnOptions {
  std::vector<std::string> argv;
  std::string path = {};               // Of the program, if that is not argv[0].
  bool search = false;                 // Look it up in our PATH, as execvp() does. Linux only.
  int program = -1;                    // An open file to execute instead. Linux only.
  char* const* environment = nullptr;  // Null for an empty one.
  std::vector<int> fds = {};           // They become 0, 1, 2... No other is inherited,
  bool close_others = true;            // unless this is false, for a caller whose filter may refuse close_range().
  std::string directory = {};
  bool new_session = false;
  int death_signal = 0;  // On Linux, the child gets it when the calling thread ends.
  // One more step for the child. It may make only async-signal-safe calls, and returns false with errno set.
  std::function<bool()> prepare = {};
};

// Everything else was in place, but the program could not be executed.
class ExecError : public std::system_error {
 public:
  using std::system_error::system_error;
};

// Starts a child with no signal ignored or blocked, and returns once it has executed its program. Otherwise it throws,
// and names the step that failed. The child makes only async-signal-safe calls, so the caller may have threads.
pid_t Spawn(const SpawnOptions& options);

// Of what waitpid() gave: the exit status, or 128 plus the signal, as a shell would.
int ShellStatus(int status);
// Waits for a child, and returns that.
int Reap(pid_t child);

// For execve(): null-terminated, and valid as long as `strings` is.
std::vector<char*> Pointers(const std::vector<std::string>& strings);

}  // namespace proctor
