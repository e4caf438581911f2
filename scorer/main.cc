// proctor-scorer: runs one check in a sandbox of its own, which holds the hidden tests and none of the submission.
// argv[1] is a ScorerPlan. Verdicts go to standard output, which only this process and proctord hold.
#include <fcntl.h>

#include <csignal>
#include <cstdio>

#include "common/base/error.h"
#include "common/base/fd.h"
#include "common/wire/scorer_control.h"
#include "scorer/checks.h"

namespace proctor {
namespace {

void Shorten(std::string& text, size_t limit) {
  if (text.size() > limit) text = text.substr(0, limit) + (limit == 0 ? "" : "...");
}

void Run(const ScorerPlan& plan) {
  std::signal(SIGPIPE, SIG_IGN);
  Check(::fcntl(kScorerControlFd, F_SETFD, FD_CLOEXEC), "keep the control socket from tests");
  Check(::chdir(kSandboxTestsDir), "enter", kSandboxTestsDir);
  size_t failures = 0;
  const Report report = [&](Verdict verdict) {
    const bool detailed = !verdict.passed && failures++ < kMaxDetailedFailures;
    Shorten(verdict.reason, verdict.passed ? 0 : kMaxReasonBytes);
    for (std::string* detail : {&verdict.expected, &verdict.actual, &verdict.log}) {
      Shorten(*detail, detailed ? kMaxDetailBytes : 0);
    }
    WriteAll(STDOUT_FILENO, DumpJson(verdict) + "\n", "a verdict");
  };
  if (plan.kind == "call") return CheckCalls(plan, report);
  if (plan.kind == "stdio") return CheckStdio(plan, report);
  if (plan.kind == "suite") return CheckSuite(plan, report);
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
