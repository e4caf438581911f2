#include <fstream>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "common/values/cases.h"
#include "scorer/checks.h"
#include "scorer/runner.h"

namespace proctor {
namespace {

constexpr size_t kSpareOutput = size_t{1} << 20;

std::string WithoutTrailingSpace(std::string_view text) {
  std::string trimmed;
  for (text = TrimRight(text); !text.empty();) {
    const size_t end = std::min(text.find('\n'), text.size() - 1) + 1;
    trimmed += TrimRight(text.substr(0, end));
    trimmed += '\n';
    text.remove_prefix(end);
  }
  return trimmed;
}

// Empty if the program ran to a successful end.
std::string Complaint(const Runner& runner, Runner::Result result, double timeout) {
  if (result == Runner::Result::kTimeout) return fmt::format("timed out after {} s", timeout);
  if (result == Runner::Result::kTooLong) return "printed far more than expected";
  return runner.Succeeded() ? "" : runner.DescribeEnd();
}

std::optional<Verdict> Build(double timeout) {
  Runner runner(kBuildProgram);
  const double deadline = Now() + timeout;
  Runner::Result result = Runner::Result::kTooLong;
  while ((result = runner.Exchange({}, Runner::Until::kEnd, kSpareOutput, deadline)) == Runner::Result::kTooLong) {
    runner.output.clear();  // A build may be as talkative as it likes.
  }
  const std::string complaint = Complaint(runner, result, timeout);
  if (complaint.empty()) return std::nullopt;
  return Failure("the build " + complaint, runner.log.empty() ? runner.output : runner.log);
}

Verdict Run(const StdioCase& item, double timeout) {
  Runner runner(kRunProgram);
  const double started = Now();
  // A pipe is far quicker than Python's codec, and the program is not decoding anything for us.
  const double transfer = kTransferSecPerByte / 100 * static_cast<double>(item.input.size() + item.output.size());
  const Runner::Result result = runner.Exchange(item.input, Runner::Until::kEnd, 2 * item.output.size() + kSpareOutput,
                                                started + timeout + transfer);
  const std::string complaint = Complaint(runner, result, timeout);
  Verdict verdict = Failure(complaint.empty() ? "wrong output" : "the program " + complaint, runner.log);
  verdict.seconds = Now() - started;
  verdict.passed = complaint.empty() && WithoutTrailingSpace(runner.output) == WithoutTrailingSpace(item.output);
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
