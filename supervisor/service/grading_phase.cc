#include "supervisor/service/grading_phase.h"

#include <sys/socket.h>

#include <list>

#include "common/base/install.h"
#include "common/wire/scorer_control.h"
#include "supervisor/sandbox/sandbox.h"
#include "supervisor/service/runner_service.h"

namespace proctor {
namespace {

Sandbox StartScorer(const Kernel& kernel, const Confinement& confinement, const Volume& tests, const std::string& plan,
                    std::vector<Fd> controls) {
  Command command{.argv = {kSandboxHelpersDir + std::string("/proctor-scorer"), plan},
                  .binds = {{tests.path(), kSandboxTestsDir}, {HelpersDir(), kSandboxHelpersDir}},
                  .end_on_oom = false};  // A suite that a reply has bloated fails alone.
  command.extra_fds = std::move(controls);
  return {kernel, confinement, UidLease(), std::move(command)};
}

struct Runners {
  RunnerSummary summary;
  EventLog log;
  std::list<RunnerService> services;
};

// Verdicts pass through unread. While the channel is full, the scorer waits between two cases.
Outcome Supervise(Channel& channel, Sandbox& scorer, Runners& runners, size_t log_limit) {
  std::list<RunnerService>& services = runners.services;
  const auto post_events = [&] {
    channel.PostEvents("runner", runners.log.TakeEvents());
    channel.PostEvents("scorer", scorer.TakeEvents());
  };
  scorer.in.Close();
  Capture verdicts(std::move(scorer.out), SIZE_MAX);
  Capture log(std::move(scorer.err), log_limit);
  const auto forward = [&] {
    if (!verdicts.ReadOnce()) return false;
    channel.Send({"verdicts", Json::object(), std::exchange(verdicts.kept, {})});
    return true;
  };
  while (!scorer.Ended() && !runners.summary.halted) {
    post_events();
    PollSet fds;
    scorer.Watch(fds);
    for (const RunnerService& service : services) service.Watch(fds);
    log.Watch(fds);
    if (channel.HasRoom()) verdicts.Watch(fds);
    channel.Wait(std::move(fds), Sandbox::kTickMs);
    for (RunnerService& service : services) service.Serve();
    log.ReadOnce();
    if (channel.HasRoom()) forward();
  }
  Outcome outcome = scorer.Finish();
  for (RunnerService& service : services) service.Stop();
  post_events();
  while (forward()) {
  }
  channel.SendCapture("stderr", log);
  channel.SendOutcome(outcome);
  return outcome;
}

}  // namespace

void RunGrading(const Kernel& kernel, Channel& channel, const GradeRequest& request) {
  const Volume tests(RoomFor(request.tests, 0));
  channel.ReceiveTree(tests, 0);
  std::vector<Source> trees;
  for (const Folder& size : request.trees) {
    channel.ReceiveTree(*trees.emplace_back(Source{std::make_unique<Volume>(RoomFor(size, 0)), size}).volume, 0);
  }

  Confinement runner(kernel, ParsePolicy(request.runner_policy, "the runner's policy"));
  Confinement scorer(kernel, ParsePolicy(request.scorer_policy, "the scorer's policy"));
  runner.policy.limits = request.runner_limits;
  for (const CheckRequest& check : request.checks) {
    // The scorer times each case. This bounds the scorer, and with it every runner.
    runner.policy.limits.wall_sec = scorer.policy.limits.wall_sec = check.wall_sec;
    Runners runners;
    std::vector<Fd> controls;
    for (int fd = kScorerControlFd; fd <= kSecondControlFd; ++fd) {
      auto [ours, theirs] = MakeSocketPair(SOCK_SEQPACKET);
      runners.services.emplace_back(kernel, runner, check, trees, runners.summary, runners.log, std::move(ours));
      controls.push_back(std::move(theirs));
    }
    Sandbox sandbox = StartScorer(kernel, scorer, tests, check.plan, std::move(controls));
    const Outcome outcome =
        Supervise(channel, sandbox, runners, static_cast<size_t>(scorer.policy.limits.output_kb) << 10);
    runners.summary.violations = runners.log.Violations();
    channel.Send({"runners", runners.summary});
    if (runners.summary.halted || outcome.end == "violation") return;
  }
}

}  // namespace proctor
