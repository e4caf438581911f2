// `runners`: the half of a split `grade` that has the submission. Its scorers are in another machine.
#include "supervisor/service/session/launcher.h"
#include "supervisor/service/session/session.h"
#include "supervisor/service/session/split/remote_scorer.h"

namespace proctor::supervisor::service {
namespace {

Job ServeCheck(Session& session, Runners& runners, StreamPointer stream) {
  Launcher launcher(session.context, runners);
  RemoteScorer scorer(session.context.loop, std::move(stream), launcher.TakeSocket(), runners.summary,
                      session.waited_sec);
  Job serving = launcher.Serve();
  co_await Until([&] {
    const bool finished = !scorer.Move();
    if (finished) launcher.Close();
    return serving.Step() && finished;
  });
}

Job ServeChecks(Session& session, GradeRequest request, std::vector<StreamPointer> inputs,
                std::vector<StreamPointer> launchers) {
  Context& context = session.context;
  session.fresh = false;
  std::vector<std::shared_ptr<Volume>> trees;
  co_await ReceiveTrees(context, request.trees, std::move(inputs), trees);
  const auto policy = context.Compile(ParsePolicy(request.runner_policy, "the runner's policy"));
  for (size_t i = 0; i < request.checks.size(); ++i) {
    Runners runners{request, request.checks[i], trees, policy, session.TripReporter("runner", "runner")};
    co_await ServeCheck(session, runners, std::move(launchers[i]));
    runners.summary.violations = runners.log->Violations();
    Message checked{"checked"};
    checked.fields["runners"] = runners.summary;
    session.channel.Post(checked);
    if (runners.summary.halted) break;
  }
}

}  // namespace

Job RunRunners(Session& session, GradeRequest request) {
  std::vector<StreamPointer> inputs = OpenInputs(session, request.trees.size());
  std::vector<StreamPointer> launchers = OpenLaunchers(session, request.checks.size());
  return ServeChecks(session, std::move(request), std::move(inputs), std::move(launchers));
}

}  // namespace proctor::supervisor::service
