#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <filesystem>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "common/values/value.h"
#include "scorer/checks.h"
#include "scorer/runner.h"

namespace proctor {
namespace {

constexpr const char* kCopyDir = "/tmp/tests";

// plain_suite.py, in this sandbox, talking straight to the runner.
class TestProcess {
 public:
  TestProcess(std::vector<std::string> argv, Runner& runner) : runner_(runner) {
    Pipe reports = MakePipe();
    Pipe prints = MakePipe();
    const std::array<int, 6> sources = {STDIN_FILENO,    prints.write.get(), prints.write.get(),
                                        runner.in.get(), runner.out.get(),   reports.write.get()};
    std::vector<Fd> spares;  // Above the targets, so that placing one overwrites no other.
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (const int source : sources) {
      spares.emplace_back(Check(::fcntl(source, F_DUPFD_CLOEXEC, sources.size()), "duplicate a descriptor"));
      posix_spawn_file_actions_adddup2(&actions, spares.back().get(), static_cast<int>(spares.size() - 1));
    }
    posix_spawn_file_actions_addchdir_np(&actions, kCopyDir);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    std::vector<char*> pointers(argv.size() + 1);
    std::ranges::transform(argv, pointers.begin(), [](std::string& word) { return word.data(); });
    errno = ::posix_spawnp(&pid_, pointers[0], &actions, &attributes, pointers.data(), environ);
    if (errno != 0) Check(-1, "start", argv[0]);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    reports_ = std::move(reports.read);
    prints_ = std::move(prints.read);
    SetNonBlocking(prints_);
    runner.in.Close();
    runner.out.Close();
  }
  TestProcess(const TestProcess&) = delete;
  TestProcess& operator=(const TestProcess&) = delete;

  ~TestProcess() {
    ::kill(-pid_, SIGKILL);
    ::waitpid(pid_, nullptr, 0);
  }

  // Nullopt if the process ends or the deadline passes first.
  std::optional<Value> NextReport(double deadline) {
    while (received_.find('\n') == std::string::npos) {
      if (!reports_ || Now() >= deadline) return std::nullopt;
      std::array<pollfd, 3> fds = {
          {{reports_.get(), POLLIN, 0}, {prints_.get(), POLLIN, 0}, {runner_.err.get(), POLLIN, 0}}};
      Check(::poll(fds.data(), fds.size(), MillisecondsUntil(deadline)), "wait for the test");
      if (fds[0].revents != 0) ReadInto(reports_, received_);
      ReadTail(prints_, printed_);
      ReadTail(runner_.err, runner_.log);
    }
    const size_t end = received_.find('\n');
    Value report = ParseValue(std::string_view(received_).substr(0, end));
    received_.erase(0, end + 1);
    return report;
  }

  const std::string& printed() const { return printed_; }

 private:
  Runner& runner_;
  pid_t pid_ = 0;
  Fd reports_;
  Fd prints_;
  std::string received_;
  std::string printed_;
};

Verdict RunFile(const ScorerPlan& plan, const std::string& file) {
  Runner runner(RunnerRequest::kRun);
  std::vector<std::string> argv = {"python3", "-Bsu", kSandboxHelpersDir + std::string("/scorer/plain_suite.py"),
                                   Join(plan.modules, ","), file};
  argv.insert(argv.end(), plan.args.begin(), plan.args.end());
  TestProcess test(std::move(argv), runner);
  if (!test.NextReport(Now() + kInterpreterStartSec)) Fail("{} did not start: {}{}", file, runner.log, test.printed());

  const double started = Now();
  const std::optional<Value> report = test.NextReport(started + plan.timeout_sec);
  const double seconds = Now() - started;
  Verdict verdict = Failure(seconds >= plan.timeout_sec ? fmt::format("timed out after {} s", plan.timeout_sec)
                                                        : "the test ended early, or ran out of memory");
  if (report) {
    verdict = Failure(report->Find("reason")->text(), report->Find("log")->text());
    verdict.passed = std::get<int64_t>(report->Find("passed")->data) != 0;
  }
  if (verdict.reason == "the runner ended without answering") {
    runner.Linger();
    verdict.reason = "the runner " + runner.DescribeEnd();
  }
  if (verdict.log.empty()) verdict.log = test.printed().empty() ? runner.log : test.printed();
  verdict.seconds = seconds;
  return verdict;
}

}  // namespace

void CheckSuite(const ScorerPlan& plan, const Report& report) {
  using std::filesystem::copy_options;
  std::filesystem::copy(kSandboxTestsDir, kCopyDir, copy_options::recursive | copy_options::copy_symlinks);
  for (const std::string& file : plan.files) report(RunFile(plan, file));
}

}  // namespace proctor
