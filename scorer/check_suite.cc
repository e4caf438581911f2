// framework = "plain": each file is a case, with a process and a runner of its own.
#include <algorithm>
#include <fstream>

#include "common/base/error.h"
#include "scorer/checks.h"
#include "scorer/test_process.h"

namespace proctor {
namespace {

// `uses` are the solution's, or null.
Verdict RunFile(const ScorerPlan& plan, const std::string& file, const Json& uses) {
  TestProcess test("plain_suite.py", plan, {{"files", {file}}, {"uses", uses}});
  if (!test.NextReport(kInterpreterStartSec)) Fail("{} did not start: {}", file, test.VerdictOf({}).log);
  return test.VerdictOf(test.NextReport(plan.timeout_sec));
}

// The first verdict is the suite's own.
void CollectFiles(const ScorerPlan& plan, const Report& report) {
  report({.passed = true});
  for (const std::string& file : plan.files) {
    Verdict verdict = RunFile(plan, file, nullptr);
    if (verdict.assisted) verdict.uses.emplace_back(kAssistedUse);
    report({.passed = true, .name = file, .uses = verdict.uses, .timed_out = verdict.timed_out});
  }
}

}  // namespace

void CheckPlainSuite(const ScorerPlan& plan, const Report& report) {
  CopyTests();
  if (plan.collecting) return CollectFiles(plan, report);
  if (plan.collection_file.empty()) {
    for (const std::string& file : plan.files) report(RunFile(plan, file, nullptr));
    return;
  }
  const auto collection = Json::parse(std::ifstream(plan.collection_file)).get<Collection>();
  for (size_t i = 0; i < plan.files.size(); ++i) {
    const std::vector<std::string>& uses = collection.cases.at(i).uses;
    Verdict verdict = RunFile(plan, plan.files[i], uses);
    verdict.assisted = verdict.assisted || std::ranges::count(uses, kAssistedUse) != 0;
    report(std::move(verdict));
  }
}

}  // namespace proctor
