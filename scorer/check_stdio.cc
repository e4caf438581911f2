#include <fcntl.h>
#include <sys/mman.h>

#include <fstream>

#include "common/base/error.h"
#include "common/values/cases.h"
#include "common/values/output.h"
#include "scorer/checks.h"
#include "scorer/runner.h"

namespace proctor {
namespace {

constexpr size_t kSpareOutput = size_t{1} << 20;

// A file and not a pipe, as in a contest: programs ask for its size, map it, or expect one read to bring all of it.
Fd InputFile(std::string_view input) {
  Fd file(Check(::memfd_create("stdin", MFD_CLOEXEC | MFD_ALLOW_SEALING), "create a file for the input"));
  WriteAll(file.get(), input, "the input");
  Check(::fcntl(file.get(), F_ADD_SEALS, F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE), "seal the input");
  return Open(fmt::format("/proc/self/fd/{}", file.get()), O_RDONLY);
}

// Passed if `subject` ran to a successful end.
Verdict JudgeEnd(const char* subject, const Runner& runner, Runner::Result result, double timeout) {
  Verdict verdict = result == Runner::Result::kTimeout   ? OutOfTime(timeout)
                    : result == Runner::Result::kTooLong ? Failure("printed far more than expected")
                                                         : Failure(runner.DescribeEnd());
  verdict.passed = result == Runner::Result::kDone && runner.Succeeded();
  verdict.timed_out = verdict.timed_out || runner.RanOutOfCpuTime();
  verdict.reason = fmt::format("{} {}", subject, verdict.reason);
  verdict.log = runner.log;
  return verdict;
}

std::optional<Verdict> Build(double timeout) {
  Runner runner(kBuildProgram);
  const Deadline deadline(timeout);
  Runner::Result result = Runner::Result::kTooLong;
  while ((result = runner.Exchange({}, Runner::Until::kEnd, kSpareOutput, deadline)) == Runner::Result::kTooLong) {
    runner.output.clear();  // A build may be as talkative as it likes.
  }
  Verdict verdict = JudgeEnd("the build", runner, result, timeout);
  if (verdict.passed) return std::nullopt;
  if (verdict.log.empty()) verdict.log = runner.output;
  return verdict;
}

Verdict Run(const StdioCase& item, double timeout) {
  const size_t bytes = item.input.size() + item.output.size();
  // A pipe is far quicker than Python's codec, and the program is not decoding anything for us.
  const double allowed_sec = timeout + kTransferSecPerByte / 100 * static_cast<double>(bytes);
  Deadline deadline(allowed_sec, bytes);
  Runner runner(kRunProgram, kScorerControlFd, InputFile(item.input));
  // Another machine has the input before it says that the runner has started, and could take its time over that.
  if (!UsesTransitClock()) deadline = Deadline(allowed_sec);
  // With a tolerance, a right answer may have many more digits.
  const size_t limit = (item.tolerance > 0 ? 16 : 2) * item.output.size() + kSpareOutput;
  const Runner::Result result = runner.Exchange({}, Runner::Until::kEnd, limit, deadline);
  Verdict verdict = JudgeEnd("the program", runner, result, timeout);
  verdict.seconds = deadline.ElapsedSec();
  if (verdict.passed && !SameOutput(item.output, runner.output, item.tolerance)) {
    verdict.passed = false;
    verdict.reason = "wrong output";
  }
  verdict.expected = item.output;
  verdict.actual = std::move(runner.output);
  return verdict;
}

}  // namespace

void CheckStdio(const ScorerPlan& plan, const Report& report) {
  const std::optional<Verdict> unbuilt = plan.build_timeout_sec > 0 ? Build(plan.build_timeout_sec) : std::nullopt;
  std::ifstream cases(plan.files.at(0));
  ReadStdioCases(cases, plan.files[0],
                 [&](const StdioCase& item) { report(unbuilt ? *unbuilt : Run(item, plan.timeout_sec)); });
}

}  // namespace proctor
