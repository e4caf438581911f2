#include "controller/trials/batch.h"

#include "common/base/error.h"
#include "common/text/text.h"
#include "common/values/cases.h"
#include "common/wire/scorer_control.h"
#include "controller/tasks/environment.h"
#include "controller/trials/equip.h"
#include "controller/trials/machine_spec.h"
#include "controller/trials/remote_runners.h"
#include "controller/trials/split_vm.h"
#include "controller/trials/transfer.h"

namespace proctor {
namespace {

constexpr double kRunnerRestartSec = 30;
constexpr size_t kCollectedInTime = 1000;  // A collection has time for this many tests that hang.
constexpr size_t kMaxCollectionBytes = size_t{64} << 20;
// An escape takes six bytes.
constexpr size_t kMaxBriefVerdict = 6 * kMaxReasonBytes + 200;
constexpr size_t kMaxVerdictLine = kMaxBriefVerdict + 6 * (3 * kMaxDetailBytes + (kMaxNotes + 1) * kMaxReasonBytes);

// Returns the scorer's log.
Output ReceiveVerdicts(const Grader& grader, const Batch& batch, size_t index, RemoteRunners* remote, CheckRun& run) {
  const size_t case_count = batch.case_counts[index];
  Stream verdicts(grader.session.streams(), VerdictStream(index), kBulkWindowBytes);
  Stream errors(grader.session.streams(), LogStream(index));
  Output log;
  std::string pending;
  size_t allowance =
      case_count == 0 ? kMaxCollectionBytes : kMaxDetailedFailures * kMaxVerdictLine + case_count * kMaxBriefVerdict;
  for (std::vector<pollfd> fds;; grader.session.Pump(std::exchange(fds, {}))) {
    const std::optional<Message> message = grader.handler.Take();
    TakeOutput(errors, grader.task.scorer_policy.limits, log);
    const std::string_view bytes = verdicts.received();
    if (bytes.size() > allowance) Fail("the guest sent more verdicts than there are cases");
    allowance -= bytes.size();
    std::vector<std::string> lines = Split(bytes, '\n');
    verdicts.Consume(bytes.size());
    lines.front() = std::move(pending) + lines.front();
    pending = std::move(lines.back());
    lines.pop_back();
    for (const std::string& line : lines) {
      if (!batch.take_line || !batch.take_line(line)) run.verdicts.Add(ParseJsonObject(line).get<Verdict>());
    }
    if (run.verdicts.size() > (case_count == 0 ? kMaxCases + 1 : case_count))
      Fail("the guest sent more verdicts than there are cases");
    if (remote != nullptr) remote->Move(fds);
    if (!message) continue;
    if (message->type != "checked" || !verdicts.ended() || !errors.ended())
      Fail("the guest sent '{}' in the middle of a check", Printable(message->type, 40));
    run.scorer = ReadOutcome(message->fields.at("scorer"));
    run.runners = message->fields.at("runners").get<RunnerSummary>();
    CheckViolations(run.runners.violations);
    return log;
  }
}

CheckRun ReceiveCheck(const Grader& grader, const Batch& batch, size_t index) {
  const size_t case_count = batch.case_counts[index];
  const bool collecting = case_count == 0;
  CheckRun run;
  std::optional<RemoteRunners> remote;
  if (grader.scorer != nullptr) remote.emplace(grader, index, batch.checks[index].wall_sec);
  const Output log = ReceiveVerdicts(remote ? *grader.scorer : grader, batch, index, remote ? &*remote : nullptr, run);
  if (remote) {
    const bool halted = run.runners.halted;
    run.runners = remote->Finish();
    run.runners.halted = run.runners.halted || halted;
  }
  if (run.Halted()) {
    while (run.verdicts.size() < case_count) run.verdicts.Add({.reason = "not reached: a tripwire halted the trial"});
    return run;
  }
  // A submission can wear the scorer out, and that must earn it a score and not a retry.
  const bool exited = run.scorer.end == "exited";
  if (exited ? run.scorer.exit_code != 0 || (!collecting && run.verdicts.size() != case_count) : collecting) {
    Fail("the scorer failed (status {}, signal {}): {}", run.scorer.exit_code, run.scorer.signal,
         Printable(TrimRight(log.kept), 1000));
  }
  const char* resource = run.scorer.end == "oom" ? "memory" : "time";
  while (run.verdicts.size() < case_count)
    run.verdicts.Add({.reason = fmt::format("not reached: the scorer ran out of {}", resource)});
  return run;
}

// The runners' machine learns nothing of the tests, and the scorer's gets nothing of the submission.
GradeRequest TakeRunnersHalf(GradeRequest& request) {
  GradeRequest half{.runner_policy = request.runner_policy,
                    .runner_limits = request.runner_limits,
                    .scorer_policy = {},
                    .tests = {},
                    .trees = std::exchange(request.trees, {}),
                    .checks = {},
                    .runner_binds = request.runner_binds,
                    .runner_environment = request.runner_environment,
                    .runner_image = std::exchange(request.runner_image, {})};
  for (CheckRequest& check : request.checks)
    half.checks.push_back({.plan = {}, .programs = std::exchange(check.programs, {}), .wall_sec = check.wall_sec});
  request.remote = true;
  return half;
}

void SendRequest(Session& session, const char* op, const GradeRequest& request) {
  session.BeginStage("receiving the request", kStageSlackSec);
  session.Request(op, request);
}

void SendBatch(const Grader& grader, const Batch& batch) {
  const Task& task = grader.task;
  Session& session = grader.session;
  std::vector<const Tree*> trees;
  if (batch.submission != nullptr) trees.push_back(batch.submission);
  for (const Tree& tree : batch.trees) trees.push_back(&tree);
  const Tree none;
  const Tree& tests = batch.sends_tests ? task.tests : none;
  GradeRequest request = EquipGrading(task, grader.time_scale);
  request.runner_image = RootOf(task, session);
  request.checks = batch.checks;
  request.tests = Measure(tests, kSandboxTestsDir);
  request.tests.bytes += Measure(batch.collections, "").bytes;
  request.tests.entries += Measure(batch.collections, "").entries;
  for (const Tree* tree : trees) request.trees.push_back(Measure(*tree, kWorkspaceDir));
  const auto send_tests = [&](Session& scorer) {
    SendRequest(scorer, "grade", request);
    SendTree(scorer, 0, tests, "the tests", batch.collections);
  };
  const auto send_trees = [&](size_t first) {
    for (size_t i = 0; i < trees.size(); ++i) SendTree(session, first + i, *trees[i], "the submission");
  };
  if (grader.scorer == nullptr) {
    send_tests(session);
    send_trees(1);
  } else {  // The scorer's clock starts once it has the tests, so those go last.
    SendRequest(session, "runners", TakeRunnersHalf(request));
    send_trees(0);
    send_tests(grader.scorer->session);
  }
}

}  // namespace

void WithMachine(Backend& backend, const Task& task, const std::function<void(Session&, EventHandler&)>& work) {
  try {
    Session& session = backend.Acquire(MachineSpecOf(task), task.workspace);
    Operator nobody;
    EventRecords events;
    EventHandler handler(session, nobody, /*hold_sec=*/0, events);
    work(session, handler);
  } catch (const std::exception&) {
    backend.Release(/*sound=*/false);
    throw;
  }
  backend.Release(/*sound=*/true);
}

std::vector<Program> ProgramsOf(const Task& task, const TaskCheck& check) {
  if (check.plan.kind == "stdio") return {{check.command}, {check.build, {0}, /*builds=*/true}};
  if (check.plan.kind == "call") return {{WithoutTaskPaths(task, RunnerScript("adapter.py", {}))}};
  return {{WithoutTaskPaths(task, ServeModules("submission", check.plan.modules)), {0}}};
}

void AddCheck(const Grader& grader, Batch& batch, ScorerPlan plan, std::vector<Program> programs, size_t cases) {
  const Task& task = grader.task;
  plan.timeout_sec *= grader.time_scale;
  plan.build_timeout_sec *= grader.time_scale;
  plan.has_solution = task.solution.has_value();
  plan.watches_state = grader.watches_state;
  plan.split = grader.scorer != nullptr;
  if (plan.split && !CanBeSplit(plan)) Fail("a {} check cannot be graded in a second machine", plan.kind);
  if (plan.kind == "stdio" && grader.makes_ahead) programs.at(kRunProgram).pooled_runs = cases;
  // At worst every run needs a new runner, a slow import and all of its own time.
  const size_t runs = plan.collecting        ? kCollectedInTime
                      : !plan.report.empty() ? kCollectedInTime + 3 * cases
                      : plan.as_one          ? kMaxCases
                      : plan.mutants != 0    ? (plan.mutants + kReferenceRunsPerRepeat) * plan.repeats
                                             : cases + plan.files.size();
  double per_run = kRunnerRestartSec + 2 * plan.timeout_sec + kCollectGraceSec + kTransferGraceSec;
  if (plan.split) per_run += MaxTransitSec(per_run);
  const double wall_sec = kInterpreterStartSec + plan.build_timeout_sec + static_cast<double>(runs) * per_run +
                          static_cast<double>(Measure(task.tests, "").bytes) * 2 *
                              (kTransferSecPerByte + (plan.split ? kTransitSecPerByte : 0));
  batch.checks.push_back({DumpJson(plan), std::move(programs), wall_sec});
  batch.case_counts.push_back(cases);
  batch.case_limits_sec.push_back(plan.timeout_sec);
}

void RunBatch(const Grader& grader, const Batch& batch, std::vector<CheckRun>& runs) {
  const auto halted = [&] { return !runs.empty() && runs.back().Halted(); };
  if (batch.checks.empty() || halted()) return;
  SendBatch(grader, batch);
  Session& scorer = grader.scorer != nullptr ? grader.scorer->session : grader.session;
  for (size_t i = 0; i < batch.checks.size() && !halted(); ++i) {
    scorer.BeginStage("grading", batch.checks[i].wall_sec + kStageSlackSec);
    CheckRun run = ReceiveCheck(grader, batch, i);
    const bool unread = batch.case_counts[i] == 0 && batch.take_line;  // Any of those lines may tell of a time-out.
    if (!run.Halted() && (unread || run.verdicts.timed_out() || run.scorer.end == "timeout")) {
      for (const Session* session : {&grader.session, &scorer}) session->RequireTimeWasGiven(batch.case_limits_sec[i]);
    }
    runs.push_back(std::move(run));
  }
}

CheckRun RunCollection(const Grader& grader, Batch batch, ScorerPlan plan, std::vector<Program> programs) {
  plan.collecting = true;
  AddCheck(grader, batch, std::move(plan), std::move(programs), 0);
  std::vector<CheckRun> runs;
  RunBatch(grader, batch, runs);
  return std::move(runs.at(0));
}

}  // namespace proctor
