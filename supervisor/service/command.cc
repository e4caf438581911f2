#include "supervisor/service/command.h"

#include <array>
#include <climits>
#include <csignal>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/install.h"
#include "common/text/text.h"
#include "supervisor/service/sandbox/sandbox.h"
#include "supervisor/service/sandbox/stdio.h"

namespace proctor::supervisor::service {
namespace {

// As timeout(1) and the shells have them.
constexpr int kExitTimeout = 124;
constexpr int kExitCannotExecute = 126;
constexpr int kExitNotFound = 127;
constexpr int kExitSignalBase = 128;

// Our own streams are shared with the caller, so they must stay blocking. Once poll says yes, PIPE_BUF bytes fit.
// False if the reader is gone.
bool WriteReady(EventLoop& loop, int fd, std::string& pending) {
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
  if (!pending.empty()) loop.watched().push_back({fd, POLLOUT, 0});
  return true;
}

class StandardStreams {
 public:
  StandardStreams(EventLoop& loop, Sandbox& sandbox, size_t limit)
      : loop_(loop),
        in_(std::move(sandbox.in)),
        out_(std::move(sandbox.out), limit),
        err_(std::move(sandbox.err), limit) {}

  void Move() {
    if (in_ && input_.empty() && loop_.Ready(STDIN_FILENO, POLLIN)) {
      std::array<char, kChunkBytes> buffer;
      input_.assign(buffer.data(),
                    static_cast<size_t>(std::max<ssize_t>(::read(STDIN_FILENO, buffer.data(), buffer.size()), 0)));
      if (input_.empty()) in_.Close();
    }
    if (!input_.empty() && !WriteReady(loop_, in_.get(), input_)) in_.Close();
    if (in_ && input_.empty()) loop_.watched().push_back({STDIN_FILENO, POLLIN, 0});
    for (const auto& [fd, output] : {std::pair{STDOUT_FILENO, &out_}, std::pair{STDERR_FILENO, &err_}}) {
      ReadIfReady(loop_, *output);
      if (!WriteReady(loop_, fd, output->kept)) output->Close();
    }
  }

  // In line with the sandbox's own errors, so that a slow reader cannot stall us.
  void Say(const std::string& line) { err_.kept += "proctord: " + line + "\n"; }

  Job Flush() {
    in_.Close();
    input_.clear();
    out_.ReadRest();
    err_.ReadRest();
    co_await Until([&] { return Move(), out_.kept.empty() && err_.kept.empty(); });
  }

  int64_t larger_total() const { return std::max(out_.total(), err_.total()); }

 private:
  EventLoop& loop_;
  Fd in_;
  std::string input_;
  Capture out_;
  Capture err_;
};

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

Job RunSandbox(Context& context, SandboxOptions options) {
  const int64_t limit = options.limits.output_kb << 10;
  const auto sandbox = std::make_shared<Sandbox>(context);
  std::optional<StandardStreams> streams;
  double halt_at = INFINITY;
  options.on_tripped = [&](const Event& event) {
    const std::string detail = event.kind == kNetworkKind ? Printable(event.report) : DumpJson(event.detail);
    streams.value().Say(fmt::format("{}: {} {} {}", event.response, event.kind, Printable(event.name), detail));
    if (event.response != "held") return;
    const double hold_sec = sandbox->policy().hold_sec;
    streams.value().Say(fmt::format("`kill -USR1 {}` resumes it; otherwise it ends in {} s", ::getppid(), hold_sec));
    halt_at = Now() + hold_sec;
    context.root.resume_signalled = false;
  };
  co_await sandbox->Start(std::move(options));
  streams.emplace(context.loop, *sandbox, static_cast<size_t>(limit));
  co_await Until([&] {
    const bool resumed = std::exchange(context.root.resume_signalled, false) && halt_at != INFINITY;
    if (resumed || context.loop.Passed(halt_at)) {
      resumed ? sandbox->Resume() : sandbox->Stop();
      halt_at = INFINITY;
    }
    streams.value().Move();
    return sandbox->outcome().has_value();
  });
  co_await streams.value().Flush();
  if (const int64_t size = streams.value().larger_total(); size > limit)
    fmt::print(stderr, "proctord: output of {} bytes was cut to the policy's {} KiB\n", size, limit >> 10);
  RootClient::ExitAfter(Request::kDestroy, sandbox->id(), Explain(sandbox->outcome().value()));
}

// Leaves only the command in `words`.
Policy TakePolicy(std::span<const std::string>& words) {
  std::string policy = "agent";
  if (words.size() >= 2 && words[0] == "--policy") {
    policy = words[1];
    words = words.subspan(2);
  } else if (!words.empty() && words[0].starts_with("--policy=")) {
    policy = words[0].substr(words[0].find('=') + 1);
    words = words.subspan(1);
  }
  if (words.size() < 2 || words[0] != "--") Reject("expected: proctord exec [--policy NAME|FILE] -- COMMAND...");
  words = words.subspan(1);
  return LoadNamedPolicy(policy);
}

}  // namespace

int RunCommand(Context& context, std::span<const std::string> words) try {
  Policy policy = TakePolicy(words);
  if (policy.honeynet != HoneynetUse::kOff) context.honeynet_policy = LoadPolicy(PoliciesDir() / "honeynet.json");
  context.root.Start();
  const bool has_tmp = std::ranges::count(policy.mounts, "/tmp", &MountRule::path) != 0;
  SandboxOptions options(context.Compile(std::move(policy)));
  options.setup = {.argv = {words.begin(), words.end()}, .directory = has_tmp ? "/tmp" : "/"};
  options.is_last = true;
  context.loop.Run(RunSandbox(context, std::move(options)));
  Fail("the command's job ended without its exit status");
} catch (const RootError& error) {
  if (!error.bad_command) throw;
  fmt::print(stderr, "proctord: {}\n", Printable(error.what()));
  return error.error == ENOENT ? kExitNotFound : kExitCannotExecute;
}

}  // namespace proctor::supervisor::service
