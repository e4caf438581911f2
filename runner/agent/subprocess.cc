#include "runner/agent/subprocess.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <sstream>
#include <thread>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/fd.h"
#include "common/base/spawn.h"

namespace proctor {
namespace {

constexpr size_t kKeptBytes = 8000;  // At each end.
constexpr int kReadsAfterExit = 16;  // Enough for the largest pipe.

class Excerpt {
 public:
  // False if there is nothing to read just now.
  bool ReadFrom(Fd& pipe) {
    std::array<char, 65536> buffer;
    const auto chunk = pipe ? ReadSome(pipe.get(), buffer) : std::nullopt;
    if (chunk && chunk->empty()) pipe.Close();
    if (!chunk || chunk->empty()) return false;
    text_ += *chunk;
    const size_t excess = text_.size() - std::min(text_.size(), 2 * kKeptBytes);
    if (excess != 0) text_.erase(kKeptBytes, excess);
    left_out_ += excess;
    return true;
  }

  std::string Text() const {
    return left_out_ == 0 ? text_
                          : std::string(text_).insert(kKeptBytes, fmt::format("\n[{} bytes left out]\n", left_out_));
  }

 private:
  std::string text_;
  size_t left_out_ = 0;
};

pid_t StartWithInput(const std::vector<std::string>& argv, const std::string& input) {
  const Fd source(Check(::memfd_create("input", MFD_CLOEXEC), "create a buffer"));
  WriteAll(source.get(), input, "a buffer");
  ::lseek(source.get(), 0, SEEK_SET);
  return Spawn({.argv = argv,
                .search = true,
                .environment = environ,
                .fds = {source.get(), STDOUT_FILENO, STDERR_FILENO},
                .close_others = false,
                .new_session = true});
}

// The children of each child that dies become ours, so this ends only when no descendant is left. The program has a
// session of its own, so each of their groups holds only descendants, and a group cannot outrun a signal by forking.
void KillDescendants() {
  const std::string list = fmt::format("/proc/self/task/{}/children", ::getpid());
  do {
    std::istringstream children(ReadUpTo(Open(list, O_RDONLY).get(), SIZE_MAX));
    for (pid_t child = 0; children >> child;) {
      if (const pid_t group = ::getpgid(child); group > 1 && group != ::getpgrp()) ::kill(-group, SIGKILL);
      ::kill(child, SIGKILL);
    }
  } while (::wait(nullptr) > 0);
}

// Runs in a process of its own, which adopts the orphans of this one program and of no other. Returns the program's
// status, and writes to `killed` if it had to be killed.
int Supervise(const std::vector<std::string>& argv, const std::string& input, double deadline, const Fd& killed) {
  Check(::prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0), "become a subreaper");
  const pid_t program = StartWithInput(argv, input);
  sigset_t exits;
  sigemptyset(&exits);
  sigaddset(&exits, SIGCHLD);
  ::sigprocmask(SIG_BLOCK, &exits, nullptr);
  while (Now() < deadline) {
    int status = 0;
    const pid_t ended = Check(::waitpid(-1, &status, WNOHANG), "wait for", argv[0]);
    if (ended == program) return ShellStatus(status);
    const timespec step = {.tv_sec = 0, .tv_nsec = 50'000'000};
    if (ended == 0) ::sigtimedwait(&exits, nullptr, &step);
  }
  KillDescendants();
  WriteAll(killed.get(), "!", "a pipe");
  return 128 + SIGKILL;
}

pid_t StartSupervised(const std::vector<std::string>& argv, const std::string& input, double deadline, const Fd& output,
                      const Fd& killed) {
  const pid_t pid = Check(::fork(), "start", argv[0]);
  if (pid != 0) return pid;
  try {
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) Check(::dup2(output.get(), stream), "redirect the output");
    ::_exit(Supervise(argv, input, deadline, killed));
  } catch (const ExecError& error) {
    std::fprintf(stderr, "%s: %s\n", argv[0].c_str(), error.code().message().c_str());
    ::_exit(127);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "proctor-agent: %s\n", error.what());
  }
  ::_exit(126);
}

// What the program left running would die of SIGPIPE at its next line of output.
void DiscardTheRest(Fd pipe) try {
  std::thread([own = std::move(pipe)] {
    std::array<char, 4096> buffer;
    pollfd waiting{own.get(), POLLIN, 0};
    while (::read(own.get(), buffer.data(), buffer.size()) != 0) ::poll(&waiting, 1, -1);
  }).detach();
} catch (const std::system_error& error) {  // The sandbox is at its limit on processes.
  std::fprintf(stderr, "proctor-agent: cannot go on reading a command's output: %s\n", error.what());
}

}  // namespace

double TimeScale() {
  const char* scale = std::getenv("PROCTOR_TIME_SCALE");
  return scale != nullptr ? std::strtod(scale, nullptr) : 1;
}

Ran RunProgram(const std::vector<std::string>& argv, const std::string& input, double seconds) {
  Pipe pipe = MakePipe();
  const Pipe killed = MakePipe();
  SetNonBlocking(pipe.read);
  const pid_t pid = StartSupervised(argv, input, Now() + seconds * TimeScale(), pipe.write, killed.write);
  pipe.write.Close();

  Excerpt excerpt;
  int status = 0;
  while (Check(::waitpid(pid, &status, WNOHANG), "wait for", argv[0]) == 0) {
    pollfd waiting{pipe.read.get(), POLLIN, 0};
    ::poll(&waiting, 1, pipe.read ? 50 : 2);
    excerpt.ReadFrom(pipe.read);
  }
  for (int reads = 0; reads < kReadsAfterExit && excerpt.ReadFrom(pipe.read);) ++reads;
  if (pipe.read) DiscardTheRest(std::move(pipe.read));
  pollfd told{killed.read.get(), POLLIN, 0};
  return {ShellStatus(status), ::poll(&told, 1, 0) > 0, excerpt.Text()};
}

}  // namespace proctor
