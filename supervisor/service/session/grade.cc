// `grade`: the submission and the hidden tests go in, and each check gets a new scorer with its launchers. Only the
// scorer can see the tests, and only runners can see the submission.
#include "common/base/install.h"
#include "common/base/shared_clock.h"
#include "supervisor/service/session/launcher.h"
#include "supervisor/service/session/session.h"
#include "supervisor/service/session/split/remote_launcher.h"

namespace proctor::supervisor::service {
namespace {

SandboxOptions ScorerOptions(std::shared_ptr<const CompiledPolicy> policy, const Runners& runners,
                             std::shared_ptr<Volume> tests) {
  SandboxOptions options(std::move(policy));
  options.limits.wall_sec = runners.check.wall_sec;
  options.setup = {.argv = {kSandboxHelpersDir + std::string("/proctor-scorer"), runners.check.plan},
                   .environment = runners.request.scorer_environment,
                   .binds = {Bind(HelpersDir(), kSandboxHelpersDir), Bind(kClockFile, kSandboxClockFile)},
                   .end_on_oom = false,  // A suite that a reply has bloated fails alone.
                   .pinned = false};
  for (const auto& [path, source] : runners.request.scorer_binds) options.setup.binds.push_back(Bind(source, path));
  options.volumes.push_back({std::move(tests), kSandboxTestsDir});
  return options;
}

// Verdicts pass through unread. While their stream has no credit, the scorer waits between two cases.
Job RunCheck(Session& session, size_t index, SandboxOptions options, Runners& runners, StreamPointer remote,
             Outcome& outcome) {
  EventLoop& loop = session.context.loop;
  Launcher here(session.context, runners);
  std::optional<RemoteLauncher> elsewhere;
  RunnerSource* const first_source = remote ? &elsewhere.emplace(loop, std::move(remote), runners.summary) : nullptr;
  RunnerSource& first = first_source != nullptr ? *first_source : here;
  Launcher second(session.context, runners);
  options.fds.push_back(first.TakeSocket());  // kScorerControlFd
  options.fds.push_back(second.TakeSocket());
  if (elsewhere) options.fds.push_back(elsewhere->ShareClock());
  options.on_tripped = session.TripReporter("scorer", "scorer");
  const size_t log_limit = static_cast<size_t>(options.limits.output_kb) << 10;
  const auto scorer = std::make_shared<Sandbox>(session.context);
  co_await scorer->Start(std::move(options));
  scorer->in.Close();
  Output verdicts(loop, std::move(scorer->out), session.OpenStream(VerdictStream(index)));
  Capture log(std::move(scorer->err), log_limit);

  Job serving_first = first.Serve();
  Job serving_second = second.Serve();
  co_await Until([&] {
    if (scorer->outcome()) {
      first.Close();
      second.Close();
    }
    const bool first_done = serving_first.Step();
    const bool second_done = serving_second.Step();
    if (runners.summary.halted && scorer->is_running()) scorer->Stop();
    verdicts.Move();
    ReadIfReady(loop, log);
    return scorer->outcome() && first_done && second_done && verdicts.ended();
  });
  outcome = session.WithPeak(scorer->outcome().value());
  scorer->Destroy();
  const StreamPointer log_stream = session.OpenStream(LogStream(index));
  co_await SendCapture(log, *log_stream);
}

Job GradeWith(Session& session, GradeRequest request, std::vector<StreamPointer> inputs,
              std::vector<StreamPointer> launchers) {
  Context& context = session.context;
  session.fresh = false;
  const auto tests = std::make_shared<Volume>(context, request.tests);
  co_await tests->Put(*inputs[0]);
  inputs.erase(inputs.begin());
  std::vector<std::shared_ptr<Volume>> trees;
  co_await ReceiveTrees(context, request.trees, std::move(inputs), trees);

  const auto runner_policy = context.Compile(ParsePolicy(request.runner_policy, "the runner's policy"));
  const auto scorer_policy = context.Compile(ParsePolicy(request.scorer_policy, "the scorer's policy"));
  for (size_t i = 0; i < request.checks.size(); ++i) {
    Runners runners{request, request.checks[i], trees, runner_policy, session.TripReporter("runner", "runner")};
    SandboxOptions options = ScorerOptions(scorer_policy, runners, tests);
    Outcome outcome;
    co_await RunCheck(session, i, std::move(options), runners, std::move(launchers[i]), outcome);
    runners.summary.violations = runners.log->Violations();
    Message checked{"checked"};
    checked.fields["scorer"] = outcome;
    checked.fields["runners"] = runners.summary;
    session.channel.Post(checked);
    if (runners.summary.halted || outcome.end == "violation") break;
  }
}

}  // namespace

std::vector<StreamPointer> OpenLaunchers(Session& session, size_t count) {
  std::vector<StreamPointer> launchers(count);
  for (size_t i = 0; i < count; ++i) launchers[i] = std::make_shared<Stream>(session.streams, LauncherStream(i));
  return launchers;
}

Job ReceiveTrees(Context& context, const std::vector<Folder>& sizes, std::vector<StreamPointer> inputs,
                 std::vector<std::shared_ptr<Volume>>& trees) {
  for (size_t i = 0; i < sizes.size(); ++i) {
    trees.push_back(std::make_shared<Volume>(context, sizes[i]));
    co_await trees.back()->Put(*inputs.at(i));
  }
}

Job RunGrading(Session& session, GradeRequest request) {
  std::vector<StreamPointer> inputs = OpenInputs(session, 1 + request.trees.size());
  std::vector<StreamPointer> launchers = OpenLaunchers(session, request.remote ? request.checks.size() : 0);
  launchers.resize(request.checks.size());
  return GradeWith(session, std::move(request), std::move(inputs), std::move(launchers));
}

}  // namespace proctor::supervisor::service
