#include "supervisor/service/grading_phase.h"

#include <sys/socket.h>

#include "common/base/install.h"
#include "common/wire/scorer_control.h"
#include "supervisor/sandbox/sandbox.h"
#include "supervisor/service/runner_service.h"

namespace proctor {
namespace {

Sandbox StartScorer(const Kernel& kernel, const Confinement& confinement, const Volume& tests, const std::string& plan,
                    Fd control) {
  Command command{.argv = {kSandboxHelpersDir + std::string("/proctor-scorer"), plan},
                  .binds = {{tests.path(), kSandboxTestsDir}, {HelpersDir(), kSandboxHelpersDir}},
                  .end_on_oom = false};  // A suite that a reply has bloated fails alone.
  command.extra_fds.push_back(std::move(control));
  return {kernel, confinement, UidLease(), std::move(command)};
}

// Verdicts pass through unread. While the channel is full, the scorer waits between two cases.
void Supervise(Channel& channel, Sandbox& scorer, RunnerService& runners, size_t log_limit) {
  scorer.in.Close();
  Capture verdicts(std::move(scorer.out), SIZE_MAX);
  Capture log(std::move(scorer.err), log_limit);
  const auto forward = [&] {
    if (!verdicts.ReadOnce()) return false;
    channel.Send({"verdicts", Json::object(), std::exchange(verdicts.kept, {})});
    return true;
  };
  while (!scorer.Ended()) {
    PollSet fds;
    scorer.Watch(fds);
    runners.Watch(fds);
    log.Watch(fds);
    if (channel.HasRoom()) verdicts.Watch(fds);
    channel.Wait(std::move(fds), Sandbox::kTickMs);
    runners.Serve();
    log.ReadOnce();
    if (channel.HasRoom()) forward();
  }
  const Outcome outcome = scorer.Finish();
  const RunnerSummary summary = runners.Finish();
  while (forward()) {
  }
  channel.SendCapture("stderr", log);
  channel.SendOutcome(outcome);
  channel.Send({"runners", summary});
}

}  // namespace

void RunGrading(const Kernel& kernel, Channel& channel, const GradeRequest& request) {
  const Volume submission(RoomFor(request.submission, 0));
  channel.ReceiveTree(submission, 0);
  const Volume tests(RoomFor(request.tests, 0));
  channel.ReceiveTree(tests, 0);

  Confinement runner(kernel, ParsePolicy(request.runner_policy, "the runner's policy"));
  Confinement scorer(kernel, ParsePolicy(request.scorer_policy, "the scorer's policy"));
  runner.policy.limits = request.runner_limits;
  for (const CheckRequest& check : request.checks) {
    // The scorer times each case. This bounds the scorer, and with it every runner.
    runner.policy.limits.wall_sec = scorer.policy.limits.wall_sec = check.wall_sec;
    auto [ours, theirs] = MakeSocketPair(SOCK_SEQPACKET);
    RunnerService runners(kernel, runner, check, submission, request.submission, std::move(ours));
    Sandbox sandbox = StartScorer(kernel, scorer, tests, check.plan, std::move(theirs));
    Supervise(channel, sandbox, runners, static_cast<size_t>(scorer.policy.limits.output_kb) << 10);
  }
}

}  // namespace proctor
