#include "runner/agent/subprocess.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/fd.h"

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

pid_t Spawn(std::vector<std::string>& argv, const std::string& input, const Fd& output) {
  const Fd source(Check(::memfd_create("input", MFD_CLOEXEC), "create a buffer"));
  WriteAll(source.get(), input, "a buffer");
  ::lseek(source.get(), 0, SEEK_SET);
  std::vector<char*> pointers(argv.size() + 1);
  std::ranges::transform(argv, pointers.begin(), [](std::string& word) { return word.data(); });
  const pid_t pid = Check(::fork(), "start", argv[0]);
  if (pid != 0) return pid;
  if (::setsid() >= 0 && ::dup2(source.get(), 0) == 0 && ::dup2(output.get(), 1) == 1 && ::dup2(1, 2) == 2) {
    ::execvp(pointers[0], pointers.data());
  }
  std::perror(pointers[0]);
  ::_exit(127);
}

}  // namespace

Ran RunProgram(std::vector<std::string> argv, const std::string& input, double seconds) {
  const char* scale = std::getenv("PROCTOR_TIME_SCALE");
  const double deadline = Now() + seconds * (scale != nullptr ? std::strtod(scale, nullptr) : 1);
  Pipe pipe = MakePipe();
  SetNonBlocking(pipe.read);
  const pid_t pid = Spawn(argv, input, pipe.write);
  pipe.write.Close();

  Ran ran;
  Excerpt excerpt;
  int status = 0;
  while (Check(::waitpid(pid, &status, WNOHANG), "wait for", argv[0]) == 0) {
    ran.timed_out = Now() > deadline;
    if (ran.timed_out) ::kill(-pid, SIGKILL);
    pollfd waiting{pipe.read.get(), POLLIN, 0};
    ::poll(&waiting, 1, pipe.read ? 50 : 2);
    excerpt.ReadFrom(pipe.read);
  }
  for (int reads = 0; reads < kReadsAfterExit && excerpt.ReadFrom(pipe.read);) ++reads;
  ran.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  ran.output = excerpt.Text();
  return ran;
}

}  // namespace proctor
