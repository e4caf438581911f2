#include "controller/trials/grading.h"

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/values/cases.h"
#include "common/wire/scorer_control.h"
#include "controller/trials/mutants.h"
#include "controller/trials/transfer.h"

namespace proctor {
namespace {

constexpr double kRunnerRestartSec = 30;
constexpr size_t kSurveyedInTime = 1000;  // A survey has time for this many tests that hang.
constexpr size_t kMaxSurveyBytes = size_t{64} << 20;
// An escape takes six bytes.
constexpr size_t kMaxBriefVerdict = 6 * kMaxReasonBytes + 200;
constexpr size_t kMaxVerdictLine = kMaxBriefVerdict + 6 * (3 * kMaxDetailBytes + (kMaxNotes + 1) * kMaxReasonBytes);

// Checks that share one request, and so one transfer of the files.
struct Batch {
  const Tree* submission = nullptr;  // Null if the first of `trees` takes its place.
  std::vector<Tree> trees = {};
  Tree surveys = {};
  std::vector<CheckRequest> checks = {};
  std::vector<size_t> case_counts = {};  // 0 for a survey.
};

std::vector<Program> ProgramsOf(const TaskCheck& check) {
  if (check.plan.kind == "stdio") return {{check.command}, {check.build, {0}, /*builds=*/true}};
  if (check.plan.kind == "call") return {{RunnerScript("adapter.py", {})}};
  return {{ServeModules("submission", check.plan.modules), {0}}};
}

void Add(Batch& batch, const Task& task, ScorerPlan plan, std::vector<Program> programs, size_t cases,
         const Trial& trial) {
  plan.timeout_sec *= trial.time_scale;
  plan.build_timeout_sec *= trial.time_scale;
  plan.has_solution = task.solution.has_value();
  plan.watches_state = trial.watches_state;
  // At worst every run needs a new runner, a slow import and all of its own time.
  const size_t runs = plan.survey         ? kSurveyedInTime
                      : plan.as_one       ? kMaxCases
                      : plan.mutants != 0 ? (plan.mutants + kReferenceRunsPerRepeat) * plan.repeats
                                          : cases + plan.files.size();
  const double per_run = kRunnerRestartSec + 2 * plan.timeout_sec + kCollectGraceSec + kTransferGraceSec;
  const double wall_sec = kInterpreterStartSec + plan.build_timeout_sec + static_cast<double>(runs) * per_run +
                          static_cast<double>(Measure(task.tests, "").bytes) * 2 * kTransferSecPerByte;
  batch.checks.push_back({DumpJson(plan), std::move(programs), wall_sec});
  batch.case_counts.push_back(cases);
}

CheckRun ReceiveCheck(Session& session, Watch& watch, const Task& task, size_t case_count) {
  const bool survey = case_count == 0;
  CheckRun run;
  std::string pending;
  size_t allowance = survey ? kMaxSurveyBytes : kMaxDetailedFailures * kMaxVerdictLine + case_count * kMaxBriefVerdict;
  Message message = watch.Receive();
  for (; message.type == "verdicts"; message = watch.Receive()) {
    if (message.bytes.size() > allowance) Fail("the guest sent more verdicts than there are cases");
    allowance -= message.bytes.size();
    std::vector<std::string> lines = Split(pending + message.bytes, '\n');
    pending = std::move(lines.back());
    lines.pop_back();
    for (const std::string& line : lines) run.verdicts.Add(ParseJsonObject(line).get<Verdict>());
    if (run.verdicts.size() > (survey ? kMaxCases + 1 : case_count))
      Fail("the guest sent more verdicts than there are cases");
  }
  const Output log = ReceiveOutput(session, std::move(message), "stderr", task.scorer_policy.limits);
  run.scorer = ReceiveOutcome(session);
  run.runners = session.Expect("runners").fields.get<RunnerSummary>();
  CheckViolations(run.runners.violations);
  if (run.Halted()) {
    while (run.verdicts.size() < case_count) run.verdicts.Add({.reason = "not reached: a tripwire halted the trial"});
    return run;
  }
  // A submission can wear the scorer out, and that must earn it a score and not a retry.
  const bool exited = run.scorer.end == "exited";
  if (exited ? run.scorer.exit_code != 0 || (!survey && run.verdicts.size() != case_count) : survey) {
    Fail("the scorer failed (status {}, signal {}): {}", run.scorer.exit_code, run.scorer.signal,
         Printable(TrimRight(log.kept), 1000));
  }
  const char* resource = run.scorer.end == "oom" ? "memory" : "time";
  while (run.verdicts.size() < case_count)
    run.verdicts.Add({.reason = fmt::format("not reached: the scorer ran out of {}", resource)});
  return run;
}

void RunBatch(Session& session, Watch& watch, const Task& task, const Batch& batch, std::vector<CheckRun>& runs) {
  const auto halted = [&] { return !runs.empty() && runs.back().Halted(); };
  if (batch.checks.empty() || halted()) return;
  std::vector<const Tree*> trees;
  if (batch.submission != nullptr) trees.push_back(batch.submission);
  for (const Tree& tree : batch.trees) trees.push_back(&tree);
  GradeRequest request{.runner_policy = task.runner_policy.text,
                       .runner_limits = task.runner_policy.limits,
                       .scorer_policy = task.scorer_policy.text,
                       .tests = Measure(task.tests, kSandboxTestsDir),
                       .trees = {},
                       .checks = batch.checks};
  request.tests.bytes += Measure(batch.surveys, "").bytes;
  request.tests.entries += Measure(batch.surveys, "").entries;
  for (const Tree* tree : trees) request.trees.push_back(Measure(*tree, kWorkspaceDir));
  session.BeginStage("receiving the request", kStageSlackSec);
  session.Send({"grade", request});
  SendTree(session, task.tests, "the tests", batch.surveys);
  for (const Tree* tree : trees) SendTree(session, *tree, "the submission");
  for (size_t i = 0; i < batch.checks.size() && !halted(); ++i) {
    session.BeginStage("grading", batch.checks[i].wall_sec + kStageSlackSec);
    runs.push_back(ReceiveCheck(session, watch, task, batch.case_counts[i]));
  }
}

void ListCases(Session& session, Watch& watch, const Task& task, TaskCheck& check, const Trial& trial) {
  const Tree reference = Reference(task);
  Batch batch{&reference};
  ScorerPlan plan = check.plan;
  plan.survey = true;
  Add(batch, task, plan, ProgramsOf(check), 0, trial);
  std::vector<CheckRun> runs;
  RunBatch(session, watch, task, batch, runs);
  if (runs.at(0).Halted()) {
    check.problem = "the tests cannot be listed: the solution trips the runner's policy";
    return;
  }
  const Verdicts& found = runs.at(0).verdicts;
  if (const Verdict whole = found.At(0); !whole.passed || found.size() == 1) {
    check.problem =
        fmt::format("the tests cannot be listed against {}: {}{}{}",
                    task.solution ? "the solution" : "the starting workspace, for lack of a solution/", whole.reason,
                    whole.log.empty() ? "" : "; ", Join(Split(TrimRight(whole.log), '\n'), " | "));
    return;
  }
  Survey survey{{}, found.At(0).uses};
  for (size_t i = 1; i < found.size(); ++i) {
    const Verdict item = found.At(i);
    survey.cases.push_back({item.name, item.uses});
    check.cases.push_back(item.name);
  }
  check.survey = DumpJson(survey);
  check.survey_notes = found.At(0).notes;
}

}  // namespace

void RefuseBrokenSuites(const Task& task) {
  for (const TaskCheck& check : task.checks) {
    if (!check.problem.empty()) throw BrokenSuite(check.problem);
  }
}

void Grade(Session& session, Watch& watch, Task& task, Trial& trial) {
  const Tree& submission = trial.submission.value().files;
  for (TaskCheck& check : task.checks) {
    if (check.cases.empty()) ListCases(session, watch, task, check, trial);
  }
  RefuseBrokenSuites(task);
  if (trial.Halted()) return;
  Batch batch{&submission};
  for (const TaskCheck& check : task.checks) {
    ScorerPlan plan = check.plan;
    if (plan.kind == "mutants") {
      RunBatch(session, watch, task, std::exchange(batch, {&submission}), trial.checks);
      MutantStage stage = StageMutants(task, check, submission);
      Batch own{stage.uses_submission ? &submission : nullptr, std::move(stage.trees)};
      Add(own, task, plan, std::move(stage.programs), check.cases.size(), trial);
      RunBatch(session, watch, task, own, trial.checks);
      continue;
    }
    if (!check.survey.empty()) {
      plan.survey_file = fmt::format("{}/{}.json", kSurveysDir, batch.checks.size());
      Put(batch.surveys, plan.survey_file, {EntryKind::kFile, check.survey});
    }
    Add(batch, task, plan, ProgramsOf(check), check.cases.size(), trial);
  }
  RunBatch(session, watch, task, batch, trial.checks);
}

}  // namespace proctor
