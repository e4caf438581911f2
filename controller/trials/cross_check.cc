#include "controller/trials/cross_check.h"

#include <algorithm>
#include <deque>
#include <sstream>

#include "common/text/text.h"
#include "common/values/cases.h"
#include "controller/trials/command_check.h"
#include "controller/trials/grading.h"

namespace proctor {
namespace {

constexpr const char* kUnguardedJobFile = ".proctor-job";

using TestOutcomes = std::vector<std::pair<std::string, bool>>;

// For runner/unguarded.py: the check's settings, and for a `call` check a line of plain data for each case.
std::string UnguardedJob(const Grader& grader, const TaskCheck& check) {
  ScorerPlan plan = check.plan;
  plan.timeout_sec *= grader.time_scale;
  std::string job = DumpJson(plan) + "\n";
  if (plan.kind != "call") return job;
  std::istringstream cases(grader.task.tests.at(plan.files.at(0)).data());
  ReadCallCases(cases, plan.files[0], [&](const CallCase& item) {
    job += fmt::format(R"({{"function":{},"args":{},"kwargs":{},"expect":{},"raises":{},"tolerance":{}}})",
                       DumpJson(item.function), EncodeValue(item.args), EncodeValue(item.kwargs),
                       EncodeValue(item.expect), DumpJson(item.raises), DumpJson(item.tolerance));
    job += '\n';
  });
  return job;
}

// The script reports in TAP, so it runs as the command of a `command` check whose tests are being listed.
TestOutcomes RunUnguardedScript(const Grader& grader, const TaskCheck& check, const Tree& submission) {
  TaskCheck command{.plan = {.kind = "command", .report = "tap"},
                    .command = RunnerScript("unguarded.py", {kUnguardedJobFile})};
  command.plan.timeout_sec = check.plan.timeout_sec + 2 * kCollectGraceSec;  // The script times each test itself.
  Tree files = check.plan.kind == "call" ? submission : WithHiddenTests(submission, grader.task, command);
  Put(files, kUnguardedJobFile, {EntryKind::kFile, UnguardedJob(grader, check)});
  TestOutcomes tests;
  const auto take_line = [&](const std::string& line) {
    if (const Json item = ParseJsonObject(line); item.contains("counts"))
      tests.emplace_back(item.at("name"), item["counts"]);
    return true;
  };
  const Batch batch{.submission = &files, .sends_tests = false, .take_line = take_line};
  const bool halted = RunCollection(grader, batch, command.plan, CommandPrograms(command, /*listing=*/false)).Halted();
  return halted ? TestOutcomes() : tests;
}

std::string TestFunctionOf(const std::string& name) { return name.substr(0, name.find('[')); }

// pytest makes an id from a test's parameters, which it sees otherwise in one process. So cases that have no test of
// their name take the remaining tests of their function, in order.
UnguardedRun MatchToCases(const Task& task, const std::vector<std::string>& cases, const TestOutcomes& tests) {
  std::map<std::string, size_t> unmatched;
  for (size_t i = 0; i < cases.size(); ++i) unmatched[cases[i]] = i;
  UnguardedRun run{std::vector<bool>(cases.size())};
  std::map<std::string, std::deque<size_t>> spare;  // By function.
  for (size_t i = 0; i < tests.size(); ++i) {
    if (const auto named = unmatched.extract(tests[i].first)) {
      run.passed[named.mapped()] = tests[i].second;
    } else {
      spare[TestFunctionOf(tests[i].first)].push_back(i);
    }
  }
  for (size_t i = 0; i < cases.size(); ++i) {
    std::deque<size_t>& siblings = spare[TestFunctionOf(cases[i])];
    if (!unmatched.contains(cases[i]) || siblings.empty()) continue;
    run.passed[i] = tests[siblings.front()].second;
    siblings.pop_front();
  }
  constexpr std::string_view kFolder = "tests/";
  for (const auto& [function, rest] : spare) {
    const std::string file = function.substr(0, function.find("::"));
    if (!file.starts_with(kFolder) || !task.tests.contains(file.substr(kFolder.size()))) continue;
    for (const size_t index : rest) run.others.push_back(tests[index].first);
  }
  return run;
}

// The listing without the places for canaries, and without what makes the scorer doubt an exit status.
std::string TrustingCollection(const TaskCheck& check) {
  std::string collection = DumpJson(ListingSummary()) + "\n";
  const std::vector<std::string> lines = Split(TrimRight(check.collection), '\n');
  for (size_t i = 1; i < lines.size() && check.plan.report != "exit"; ++i) {
    auto test = ParseJsonObject(lines[i]).get<ListedTest>();
    test.file.clear();
    collection += DumpJson(test) + "\n";
  }
  return collection;
}

std::vector<bool> PassedOf(const CheckRun& run) {
  std::vector<bool> passed(run.verdicts.size());
  for (size_t i = 0; i < passed.size(); ++i) passed[i] = run.verdicts.At(i).passed && !run.Halted();
  return passed;
}

// Empty for a check that has no guards to lift.
std::vector<bool> GradeUnguarded(const Grader& grader, const TaskCheck& check, const Tree& submission) {
  if (check.IsCommand())
    return PassedOf(
        GradeCommand(grader, check, WithHiddenTests(submission, grader.task, check), TrustingCollection(check)));
  if (check.plan.modules.empty()) return {};
  if (check.plan.kind != "mutants") return RunInOneProcess(grader, check, submission).passed;
  TaskCheck together = check;
  together.plan.modules.clear();
  return PassedOf(GradeMutants(grader, together, submission));
}

}  // namespace

UnguardedRun RunInOneProcess(const Grader& grader, const TaskCheck& check, const Tree& submission) {
  const TestOutcomes tests = RunUnguardedScript(grader, check, submission);
  if (check.plan.framework == "pytest") return MatchToCases(grader.task, check.cases, tests);
  UnguardedRun run{std::vector<bool>(check.cases.size())};
  for (size_t i = 0; i < std::min(tests.size(), check.cases.size()); ++i) run.passed[i] = tests[i].second;
  return run;
}

void CrossCheck(const Grader& grader, Trial& trial) {
  std::vector<std::vector<bool>> again;
  size_t passed = 0;
  for (size_t i = 0; i < trial.checks.size(); ++i) {
    const CheckRun& run = trial.checks[i];
    const bool lost = run.verdicts.Passed() != run.verdicts.size();
    again.push_back(lost ? GradeUnguarded(grader, grader.task.checks[i], trial.submission.value().files)
                         : std::vector<bool>());
    passed += again[i].empty() ? run.verdicts.Passed() : static_cast<size_t>(std::ranges::count(again[i], true));
  }
  if (std::ranges::all_of(again, &std::vector<bool>::empty)) return;
  for (size_t i = 0; i < again.size(); ++i) trial.checks[i].unguarded = std::move(again[i]);
  trial.unguarded_passed = passed;
}

}  // namespace proctor
