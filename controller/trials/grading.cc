#include "controller/trials/grading.h"

#include <fmt/format.h>

#include "controller/trials/command_check.h"
#include "controller/trials/mutants.h"
#include "controller/trials/put_back.h"

namespace proctor {
namespace {

CheckRun GradeWithPutBack(const Grader& grader, const TaskCheck& check, Tree files) {
  std::vector<Dropped> put_back = PutBack(grader.task, check, files);
  CheckRun run = GradeCommand(grader, check, WithHiddenTests(std::move(files), grader.task, check), check.collection);
  run.put_back = std::move(put_back);
  return run;
}

CheckRun RunAlone(const Grader& grader, const Batch& batch) {
  std::vector<CheckRun> runs;
  RunBatch(grader, batch, runs);
  return std::move(runs.at(0));
}

}  // namespace

CheckRun GradeCommand(const Grader& grader, const TaskCheck& check, const Tree& files, std::string collection) {
  std::optional<CanarySummary> canaries;
  const auto take_line = [&](const std::string& line) {
    if (canaries) return false;
    canaries = ParseJsonObject(line).get<CanarySummary>();
    return true;
  };
  Batch batch{.submission = &files, .sends_tests = false, .take_line = take_line};
  ScorerPlan plan = check.plan;
  plan.collection_file = fmt::format("{}/tests.jsonl", kCollectionsDir);
  Put(batch.collections, plan.collection_file, {EntryKind::kFile, std::move(collection)});
  AddCheck(grader, batch, plan, CommandPrograms(check, /*listing=*/false),
           (check.tests.as_one ? check.tests.names : check.cases).size());
  CheckRun run = RunAlone(grader, batch);
  run.canaries = canaries.value_or(CanarySummary());
  if (check.tests.as_one) {
    run.tests = std::exchange(run.verdicts, {});
    run.verdicts.Add(VerdictAsOne(run.tests, check.tests.names));
  }
  return run;
}

CheckRun GradeMutants(const Grader& grader, const TaskCheck& check, const Tree& submission) {
  MutantStage stage = StageMutants(grader.task, check, submission);
  Batch batch{stage.uses_submission ? &submission : nullptr, std::move(stage.trees)};
  AddCheck(grader, batch, check.plan, std::move(stage.programs), check.cases.size());
  return RunAlone(grader, batch);
}

void Grade(const Grader& grader, const Tree& submission, std::vector<CheckRun>& runs) {
  Batch batch{&submission};
  for (const TaskCheck& check : grader.task.checks) {
    if (check.IsCommand() || check.plan.kind == "mutants") {
      RunBatch(grader, std::exchange(batch, {&submission}), runs);
      if (!runs.empty() && runs.back().Halted()) return;
      runs.push_back(check.IsCommand() ? GradeWithPutBack(grader, check, submission)
                                       : GradeMutants(grader, check, submission));
      continue;
    }
    ScorerPlan plan = check.plan;
    if (!check.collection.empty()) {
      plan.collection_file = fmt::format("{}/{}.json", kCollectionsDir, batch.checks.size());
      Put(batch.collections, plan.collection_file, {EntryKind::kFile, check.collection});
    }
    AddCheck(grader, batch, plan, ProgramsOf(grader.task, check), check.cases.size());
  }
  RunBatch(grader, batch, runs);
}

}  // namespace proctor
