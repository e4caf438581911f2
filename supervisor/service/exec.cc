#include "supervisor/service/exec.h"

#include <array>
#include <climits>
#include <csignal>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "supervisor/sandbox/capture.h"
#include "supervisor/sandbox/sandbox.h"

namespace proctor {
namespace {

// As timeout(1) and the shells have them.
constexpr int kExitTimeout = 124;
constexpr int kExitCannotExecute = 126;
constexpr int kExitNotFound = 127;
constexpr int kExitSignalBase = 128;

bool IsReady(int fd, short events) {
  pollfd one{fd, events, 0};
  return ::poll(&one, 1, 0) > 0;
}

// Our own streams are shared with the caller, so they must stay blocking. Once poll says yes, PIPE_BUF bytes fit.
// False if the reader is gone.
bool WriteReady(int fd, std::string& pending) {
  size_t done = 0;
  for (int round = 0; round < 64 && done < pending.size() && IsReady(fd, POLLOUT); ++round) {
    const ssize_t count = ::write(fd, pending.data() + done, std::min<size_t>(pending.size() - done, PIPE_BUF));
    if (count < 0 && errno != EAGAIN) {
      pending.clear();
      return false;
    }
    done += static_cast<size_t>(std::max<ssize_t>(count, 0));
  }
  pending.erase(0, done);
  return true;
}

class Streams {
 public:
  Streams(Sandbox& sandbox, size_t limit)
      : in_(std::move(sandbox.in)),
        outputs_{Capture(std::move(sandbox.out), limit), Capture(std::move(sandbox.err), limit)} {}

  void Watch(PollSet& fds) const {
    if (in_) fds.push_back(input_.empty() ? pollfd{STDIN_FILENO, POLLIN, 0} : pollfd{in_.get(), POLLOUT, 0});
    for (const int fd : {STDOUT_FILENO, STDERR_FILENO}) {
      outputs_.at(Index(fd)).Watch(fds);
      if (!outputs_.at(Index(fd)).kept.empty()) fds.push_back({fd, POLLOUT, 0});
    }
  }

  void Move() {
    if (in_ && input_.empty() && IsReady(STDIN_FILENO, POLLIN)) {
      std::array<char, kChunk> buffer;
      input_.assign(buffer.data(),
                    static_cast<size_t>(std::max<ssize_t>(::read(STDIN_FILENO, buffer.data(), kChunk), 0)));
      if (input_.empty()) in_.Close();
    }
    if (in_ && !WriteReady(in_.get(), input_)) in_.Close();
    for (const int fd : {STDOUT_FILENO, STDERR_FILENO}) {
      Capture& output = outputs_.at(Index(fd));
      output.ReadOnce();
      if (!WriteReady(fd, output.kept)) output.Close();
    }
  }

  // In line with the sandbox's own errors, so that a slow reader cannot stall us.
  void Say(const std::string& line) { outputs_[1].kept += "proctord: " + line + "\n"; }

  // Returns the size of the larger stream.
  int64_t Flush(EventLoop& loop) {
    in_.Close();
    for (Capture& output : outputs_) output.ReadRest();
    for (Move(); !outputs_[0].kept.empty() || !outputs_[1].kept.empty(); Move()) {
      PollSet fds;
      Watch(fds);
      loop.Wait(fds, Sandbox::kTickMs);
    }
    return std::max(outputs_[0].total(), outputs_[1].total());
  }

 private:
  static constexpr size_t kChunk = 65536;
  static size_t Index(int fd) { return fd == STDOUT_FILENO ? 0 : 1; }

  Fd in_;
  std::string input_;
  std::array<Capture, 2> outputs_;
};

// Returns whether the sandbox is now held.
bool Announce(Sandbox& sandbox, Streams& streams, double hold_sec) {
  bool held = false;
  for (const Event& event : sandbox.TakeEvents()) {
    const std::string detail = event.kind == kNetworkKind ? Printable(event.report) : DumpJson(event.detail);
    streams.Say(fmt::format("{}: {} {} {}", event.response, event.kind, Printable(event.name), detail));
    held = held || event.response == "held";
  }
  if (held) streams.Say(fmt::format("`kill -USR1 {}` resumes it; otherwise it ends in {} s", ::getpid(), hold_sec));
  return held;
}

int Explain(const Outcome& outcome) {
  for (const Violation& violation : outcome.violations) {
    const char* what = violation.kind == kSyscallKind ? "refused"
                       : violation.kind == kDecoyKind ? "opened"
                                                      : "network:";
    fmt::print(stderr, "proctord: {} {} ({} times)\n", what, Printable(violation.name), violation.count);
  }
  if (outcome.end == "violation") return kExitSignalBase + SIGSYS;
  if (outcome.end == "exited") return outcome.signal != 0 ? kExitSignalBase + outcome.signal : outcome.exit_code;
  const bool oom = outcome.end == "oom";
  fmt::print(stderr, "proctord: out of {}\n", oom ? "memory" : outcome.end == "cpu" ? "CPU time" : "time");
  return oom ? kExitSignalBase + SIGKILL : kExitTimeout;
}

}  // namespace

int Exec(EventLoop& loop, Policy policy, std::vector<std::string> argv) try {
  const Kernel kernel(Kernel::Use::kSandboxesOnly);
  const int64_t limit = policy.limits.output_kb << 10;
  const double hold_sec = policy.hold_sec;
  double halt_at = 0;
  const bool has_tmp = std::ranges::count(policy.mounts, "/tmp", &MountRule::path) != 0;
  Sandbox sandbox(kernel, Confinement(kernel, std::move(policy)), UidLease(),
                  {.argv = std::move(argv), .directory = has_tmp ? "/tmp" : "/"});
  Streams streams(sandbox, static_cast<size_t>(limit));
  while (!sandbox.Ended()) {
    const bool nudged = loop.TakeNudge();
    if (Announce(sandbox, streams, hold_sec)) {
      halt_at = Now() + hold_sec;
    } else if (nudged) {
      sandbox.sentry().Resume();
    } else if (Now() >= halt_at) {
      sandbox.sentry().Halt();
    }
    PollSet fds;
    sandbox.Watch(fds);
    streams.Watch(fds);
    loop.Wait(fds, Sandbox::kTickMs);
    streams.Move();
  }
  const Outcome outcome = sandbox.Finish();
  Announce(sandbox, streams, hold_sec);
  if (const int64_t size = streams.Flush(loop); size > limit) {
    fmt::print(stderr, "proctord: output of {} bytes was cut to the policy's {} KiB\n", size, limit >> 10);
  }
  return Explain(outcome);
} catch (const ExecError& error) {
  fmt::print(stderr, "proctord: {}\n", Printable(error.what()));
  return error.code().value() == ENOENT ? kExitNotFound : kExitCannotExecute;
}

}  // namespace proctor
