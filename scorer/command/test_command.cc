#include "scorer/command/test_command.h"

#include <algorithm>
#include <array>

#include "common/base/error.h"
#include "common/wire/command_plan.h"
#include "scorer/runner.h"

namespace proctor {
namespace {

// The pytest plug-in writes this to standard error as each file and test begins, since its report comes only at the
// end.
constexpr char kProgressMark = '\x1e';

class TestCommand {
 public:
  TestCommand(const ScorerPlan& plan, size_t tests, const OnTestResult& on_result)
      : timeout_sec_(plan.timeout_sec),
        restarts_left_(tests),
        parser_((plan.report == "tap" ? MakeTapParser : MakeJunitParser)(on_result)) {}

  // False if it ran out of time.
  bool Run(const std::string& job) {
    // The script answers once it has the job, and starts the command when its input ends.
    if (runner_.Exchange(job, Runner::Until::kLine, kMaxDetailBytes, Deadline(kInterpreterStartSec)) !=
        Runner::Result::kDone) {
      Fail("the test command's script {}: {}", runner_.DescribeEnd(), runner_.log);
    }
    runner_.in.Close();
    deadline_ = Deadline(timeout_sec_ + kTransferGraceSec);
    while (!runner_.ended()) {
      if (deadline_.Passed()) return false;
      std::array<pollfd, 3> fds = {
          {{runner_.out.get(), POLLIN, 0}, {runner_.err.get(), POLLIN, 0}, {kScorerControlFd, POLLIN, 0}}};
      Check(::poll(fds.data(), fds.size(), deadline_.Milliseconds()), "wait for the runner");
      if (fds[0].revents != 0) ReadReport();
      if (fds[1].revents != 0) ReadLog();
      if (fds[2].revents != 0) runner_.ReceiveEvent();
    }
    while (ReadReport() || ReadLog()) {
    }
    return true;
  }

  void FinishReport() { parser_->Finish(); }
  const Runner& runner() const { return runner_; }

 private:
  bool ReadReport() {
    std::string bytes;
    if (!ReadInto(runner_.out, bytes)) return false;
    if ((report_bytes_ += bytes.size()) > kMaxTestReportBytes)
      throw MalformedReport(fmt::format("it is larger than {} MiB", kMaxTestReportBytes >> 20));
    const size_t before = parser_->tests_seen();
    parser_->Feed(bytes);
    if (parser_->tests_seen() != before) RestartClock(kTransferGraceSec);
    return true;
  }

  bool ReadLog() {
    std::string bytes;
    if (!ReadInto(runner_.err, bytes)) return false;
    // The plug-in times each test itself. This is for one that it cannot interrupt.
    if (std::erase(bytes, kProgressMark) != 0) RestartClock(std::min(timeout_sec_ + 5, kCollectGraceSec));
    runner_.log += bytes;
    runner_.log.erase(0, runner_.log.size() - std::min(runner_.log.size(), kMaxDetailBytes));
    return true;
  }

  void RestartClock(double grace_sec) {
    if (restarts_left_ == 0) return;
    --restarts_left_;
    deadline_ = Deadline(timeout_sec_ + grace_sec);
  }

  double timeout_sec_;
  Deadline deadline_{0};
  size_t restarts_left_;
  size_t report_bytes_ = 0;
  std::unique_ptr<ReportParser> parser_;
  Runner runner_{kRunProgram};
};

}  // namespace

CommandEnd RunTestCommand(const ScorerPlan& plan, const Json& canaries, size_t tests, const OnTestResult& on_result) {
  TestCommand command(plan, tests, on_result);
  CommandEnd ended;
  try {
    const Json job = {{"timeout_sec", plan.timeout_sec}, {"report", kReportFile}, {"canaries", canaries}};
    const bool in_time = command.Run(DumpJson(job) + "\n");
    ended.end = in_time ? command.runner().DescribeEnd() : fmt::format("timed out after {} s", plan.timeout_sec);
    ended.succeeded = in_time && command.runner().Succeeded();
    ended.timed_out = !in_time || command.runner().RanOutOfCpuTime();
    command.FinishReport();
  } catch (const MalformedReport& error) {
    ended.problem = fmt::format("the report cannot be read: {}", error.what());
  }
  ended.log = command.runner().log;
  return ended;
}

}  // namespace proctor
