// proctor-scorer: runs one check in a sandbox of its own, which holds the hidden tests and none of the submission.
// argv[1] is a ScorerPlan. Verdicts go to standard output, which only this process and proctord hold.
#include <fcntl.h>

#include <csignal>
#include <cstdio>
#include <set>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/fd.h"
#include "common/text/text.h"
#include "common/wire/scorer_control.h"
#include "scorer/checks.h"
#include "scorer/deadline.h"

namespace proctor {
namespace {

void Shorten(std::string& text, size_t limit) {
  if (text.size() > limit) text = text.substr(0, limit) + (limit == 0 ? "" : "...");
}

// Bounds what is said of each case, and of all together.
class Reporter {
 public:
  void operator()(Verdict verdict) {
    const bool detailed = !verdict.passed && failures_++ < kMaxDetailedFailures;
    if (!verdict.passed && !verdict.notes.empty()) {
      Shorten(verdict.reason, kMaxReasonBytes * 2 / 3);
      verdict.reason += " (" + verdict.notes[0] + ")";
    }
    Shorten(verdict.reason, verdict.passed ? 0 : kMaxReasonBytes);
    for (std::string* detail : {&verdict.expected, &verdict.actual, &verdict.log}) {
      Shorten(*detail, detailed ? kMaxDetailBytes : 0);
    }
    verdict.notes.resize(std::min(verdict.notes.size(), kMaxNotes));
    for (std::string& note : verdict.notes) Shorten(note, kMaxReasonBytes);
    std::erase_if(verdict.notes, [&](const std::string& note) {
      const bool fresh = noted_.size() < kMaxDetailedFailures && noted_.insert(note).second;
      return !fresh && !detailed;
    });
    WriteAll(STDOUT_FILENO, DumpJson(Brief(verdict)) + "\n", "a verdict");
  }

 private:
  size_t failures_ = 0;
  std::set<std::string> noted_;
};

// As test runners and libraries word it. An argument, a test or a file that is named so tells of none.
bool TellsOfATimer(const std::string& reason) {
  const std::string text = " " + LowerCase(reason) + " ";
  constexpr std::array kWords = {
      "timed out", " timeout ", " timeout:", "timeouterror", "timeoutexpired", "timeoutexception"};
  return std::ranges::any_of(kWords, [&](const char* words) { return text.find(words) != std::string::npos; });
}

// Hidden tests and their runners may have timers of their own, which go on while other work holds the CPU. All that we
// see of one is the reason for a failure.
Report MindingTestTimers(Report report) {
  return [report = std::move(report), started = Now(), waited_before = WaitedSec()](Verdict verdict) {
    if (!verdict.passed && !verdict.timed_out && TellsOfATimer(verdict.reason)) {
      verdict.timed_out = true;
      if (const double waited = WaitedSec() - waited_before; waited > std::max(1.0, (Now() - started) / 3)) {
        Fail(
            "the machine is too busy: the tests waited {:.0f} s for a CPU, and a timer of their own ran out; use fewer "
            "jobs",
            waited);
      }
    }
    report(std::move(verdict));
  };
}

void Run(const ScorerPlan& plan) {
  std::signal(SIGPIPE, SIG_IGN);
  for (const int fd : {kScorerControlFd, kSecondControlFd})
    Check(::fcntl(fd, F_SETFD, FD_CLOEXEC), "keep a control socket from tests");
  if (plan.split) UseTransitClock();
  Check(::chdir(kSandboxTestsDir), "enter", kSandboxTestsDir);
  Reporter reporter;
  Report report = std::ref(reporter);
  if (plan.kind == "suite" || plan.kind == "command") report = MindingTestTimers(report);
  if (plan.kind == "call") return CheckCalls(plan, report);
  if (plan.kind == "stdio") return CheckStdio(plan, report);
  if (plan.kind == "suite") return (plan.framework == "plain" ? CheckPlainSuite : CheckPytestSuite)(plan, report);
  if (plan.kind == "mutants") return CheckMutants(plan, report);
  if (plan.kind == "command") return CheckCommand(plan, report);
  Fail("unknown kind of check '{}'", plan.kind);
}

}  // namespace
}  // namespace proctor

int main(int argc, char** argv) {
  try {
    if (argc != 2) proctor::Fail("proctor-scorer is started by proctord");
    proctor::Run(proctor::ParseJsonObject(argv[1]).get<proctor::ScorerPlan>());
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return proctor::kExitFault;
  }
}
