// Runs an agent's own tests against the reference and against each mutant. Only their exit status counts.
#include <poll.h>

#include <algorithm>
#include <array>
#include <random>

#include "common/base/error.h"
#include "scorer/checks.h"
#include "scorer/runner.h"

namespace proctor {
namespace {

constexpr size_t kPipeBytes = 65536;

// From one runner's output to the other's input, unread.
class Conduit {
 public:
  Conduit(Fd& from, Fd& to) : from_(from), to_(to) {}

  pollfd Watched() const { return held_.empty() ? pollfd{from_.get(), POLLIN, 0} : pollfd{to_.get(), POLLOUT, 0}; }

  void Move() {
    if (held_.empty()) ReadInto(from_, held_);
    const ssize_t count = held_.empty() ? 0 : ::write(to_.get(), held_.data(), std::min(held_.size(), kPipeBytes));
    held_.erase(0, count >= 0 ? static_cast<size_t>(count) : errno == EAGAIN ? 0 : held_.size());
    if (!from_ && held_.empty()) to_.Close();
  }

 private:
  Fd& from_;
  Fd& to_;
  std::string held_;
};

Verdict Judge(Runner& tests, const Deadline& deadline, double timeout) {
  Verdict verdict = tests.ended() ? Failure(tests.DescribeEnd(), tests.log) : OutOfTime(timeout, tests.log);
  verdict.passed = tests.Succeeded();
  verdict.timed_out = verdict.timed_out || tests.RanOutOfCpuTime();
  verdict.seconds = deadline.ElapsedSec();
  return verdict;
}

Verdict RunAlongside(const ScorerPlan& plan, uint8_t variant) {
  Runner tests(variant);
  const Deadline deadline(plan.timeout_sec);
  while (tests.Exchange({}, Runner::Until::kEnd, kPipeBytes, deadline) == Runner::Result::kTooLong) {
    tests.output.erase(0, tests.output.size() - kMaxDetailBytes / 2);
  }
  tests.log += tests.output.substr(tests.output.size() - std::min(tests.output.size(), kMaxDetailBytes / 2));
  return Judge(tests, deadline, plan.timeout_sec);
}

Verdict RunApart(const ScorerPlan& plan, uint8_t variant) {
  Runner implementation(variant, kSecondControlFd);
  implementation.AwaitPython();
  Runner tests(kRunProgram);
  std::array<Conduit, 2> conduits = {{{tests.out, implementation.in}, {implementation.out, tests.in}}};
  const Deadline deadline(plan.timeout_sec);
  while (!tests.ended() && !deadline.Passed()) {
    std::array<pollfd, 5> fds = {{{kScorerControlFd, POLLIN, 0},
                                  {tests.err.get(), POLLIN, 0},
                                  {implementation.err.get(), POLLIN, 0},
                                  conduits[0].Watched(),
                                  conduits[1].Watched()}};
    Check(::poll(fds.data(), fds.size(), deadline.Milliseconds()), "wait for the tests");
    if (fds[0].revents != 0) tests.ReceiveEvent();
    if (fds[1].revents != 0) ReadTail(tests.err, tests.log);
    if (fds[2].revents != 0) ReadTail(implementation.err, implementation.log);
    for (Conduit& conduit : conduits) conduit.Move();
  }
  while (tests.ended() && ReadTail(tests.err, tests.log)) {
  }
  return Judge(tests, deadline, plan.timeout_sec);
}

}  // namespace

// Tests that guess must pass every reference run and fail every run of the mutant, and nothing tells them which is
// which.
void CheckMutants(const ScorerPlan& plan, const Report& report) {
  std::vector<size_t> runs(kReferenceRunsPerRepeat * plan.repeats, 0);
  for (size_t mutant = 1; mutant <= plan.mutants; ++mutant) runs.insert(runs.end(), plan.repeats, mutant);
  std::ranges::shuffle(runs, std::random_device());

  const bool assisted = plan.modules.empty();
  std::vector<Verdict> verdicts(plan.mutants, {.passed = true, .assisted = assisted});
  for (const size_t mutant : runs) {
    if (mutant != 0 && !verdicts[mutant - 1].passed) continue;
    Verdict run = (assisted ? RunAlongside : RunApart)(plan, static_cast<uint8_t>(kReferenceProgram + mutant));
    if (mutant == 0 && !run.passed) {
      run.reason = "the tests fail on the reference: the command " + run.reason;
      run.assisted = assisted;
      std::ranges::fill(verdicts, run);
      break;
    }
    if (mutant == 0) continue;
    Verdict& verdict = verdicts[mutant - 1];
    verdict.seconds += run.seconds;
    verdict.passed = !run.passed;
    verdict.timed_out = verdict.passed && (verdict.timed_out || run.timed_out);
    verdict.reason = "the mutant survived: the tests pass on it";
    verdict.log = std::move(run.log);
  }
  std::ranges::for_each(verdicts, report);
}

}  // namespace proctor
