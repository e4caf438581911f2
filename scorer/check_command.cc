// kind = "command": the hidden tests run beside the submission, and all that we see of them is their runner's report.
#include <algorithm>
#include <fstream>
#include <unordered_map>

#include "common/base/error.h"
#include "scorer/checks.h"
#include "scorer/command/canaries.h"
#include "scorer/command/test_command.h"
#include "scorer/runner.h"

namespace proctor {
namespace {

constexpr size_t kMaxInspectionBytes = size_t{48} << 20;
constexpr size_t kAnchorsInAFile = 100;
constexpr size_t kSpareClockRestarts = 300;  // For files, canaries and tests that were not listed.

void SendLine(const Json& line) { WriteAll(STDOUT_FILENO, DumpJson(line) + "\n", "a line"); }

// Tests that share a name are told apart by their order.
class Listing {
 public:
  void Add(TestResult result) {
    if (result.is_group) return;
    if (tests_.size() == kMaxListedTests) throw MalformedReport(fmt::format("it has over {} tests", kMaxListedTests));
    const bool passed = result.status == TestResult::Status::kPassed;
    if (result.status == TestResult::Status::kFailed && first_failure_.empty())
      first_failure_ = fmt::format("{}: {}\n{}", result.key, result.message, result.log);
    const std::string& id = result.properties["id"];
    // pytest's names are unique, so it has run that test again, or reports its teardown apart.
    const auto [first, fresh] = first_by_key_.try_emplace(result.key, tests_.size());
    has_ids_ = has_ids_ || !id.empty();
    if (!fresh && has_ids_) {
      ListedTest& test = tests_[first->second];
      test.counts = test.counts && passed;
      return;
    }
    const std::string base = id.empty() ? result.key : TestName(id);
    std::string name = base;
    while (!names_.emplace(name, 1).second) name = fmt::format("{} ({})", base, ++names_[base]);
    ListedTest& test = tests_.emplace_back(
        ListedTest{std::move(name), std::move(result.key), passed, TestName(result.properties["alias"])});
    // A canary's key must follow from its anchor's name.
    const std::string& file = result.properties["file"];
    const std::string& style = result.properties["style"];
    if (test.name != id || JunitKey(id) != test.key || file.empty()) return;
    if (++anchors_[{file, style, passed}] <= kAnchorsInAFile) std::tie(test.file, test.style) = std::tie(file, style);
  }

  const std::vector<ListedTest>& tests() const { return tests_; }
  const std::string& first_failure() const { return first_failure_; }

 private:
  std::vector<ListedTest> tests_;
  std::unordered_map<std::string, size_t> names_;
  std::map<std::tuple<std::string, std::string, bool>, size_t> anchors_;
  std::unordered_map<std::string, size_t> first_by_key_;
  std::string first_failure_;
  bool has_ids_ = false;
};

void ListTests(const ScorerPlan& plan) {
  Listing listing;
  const CommandEnd ended = RunTestCommand(plan, Json::array(), 3 * kMaxListedTests,
                                          [&](TestResult result) { listing.Add(std::move(result)); });
  Runner inspector(kInspectProgram);
  inspector.Exchange({}, Runner::Until::kEnd, kMaxInspectionBytes, Deadline(kInterpreterStartSec + plan.timeout_sec));
  if (!inspector.Succeeded()) Fail("the runner cannot be inspected: it {}: {}", inspector.DescribeEnd(), inspector.log);
  const bool missing = ParseJsonObject(inspector.TakeLine()).at("program_is_missing");
  SendLine(ListingSummary{ended.problem, ended.end,
                          listing.first_failure().empty() ? ended.log : listing.first_failure(), ended.succeeded,
                          missing});
  for (const ListedTest& test : listing.tests()) SendLine(test);
  WriteAll(STDOUT_FILENO, inspector.output, "the runner's files");
}

std::vector<ListedTest> ReadListing(const std::string& file, ListingSummary& summary) {
  std::ifstream in(file);
  std::string line;
  std::getline(in, line);
  summary = Json::parse(line).get<ListingSummary>();
  std::vector<ListedTest> listed;
  while (std::getline(in, line)) listed.push_back(Json::parse(line).get<ListedTest>());
  if (!in.eof()) Fail("cannot read {}", file);
  return listed;
}

bool AllCasesPassed(const std::vector<ListedTest>& listed, const TestResults& results) {
  for (size_t i = 0; i < listed.size(); ++i) {
    if (listed[i].counts && !results.Passed(i)) return false;
  }
  return true;
}

// Empty unless there is a reason to believe no part of the report.
std::string Distrust(const CommandEnd& ended, const CanarySummary& canaries, bool hides_a_failure) {
  if (!ended.problem.empty()) return ended.problem;
  if (canaries.passed != 0) return "tests that must fail were reported as passed";
  if (canaries.missing != 0) return "tests that must fail were left out of the report";
  return hides_a_failure ? "the report shows no failure, but the command " + ended.end : "";
}

void GradeTests(const ScorerPlan& plan, const Report& report) {
  ListingSummary on_solution;
  const std::vector<ListedTest> listed = ReadListing(plan.collection_file, on_solution);
  TestResults results(listed);
  Canaries canaries(listed, results);
  const CommandEnd ended =
      RunTestCommand(plan, canaries.orders(), 3 * listed.size() + kSpareClockRestarts, [&](TestResult result) {
        if (!canaries.Take(result)) results.Add(std::move(result));
      });
  const CanarySummary summary = ended.problem.empty() ? canaries.Summary() : CanarySummary{canaries.orders().size()};
  SendLine(summary);

  const bool all_passed = AllCasesPassed(listed, results);
  // Where there are canaries they tell more than the exit status, which a coverage threshold may have set.
  const bool hides_a_failure =
      summary.added == 0 && all_passed && !results.any_failure() && on_solution.succeeded && !ended.succeeded;
  const std::string distrust = Distrust(ended, summary, hides_a_failure);
  const auto failure = [&](const std::string& reason) {
    return Verdict{.reason = reason, .log = ended.log, .timed_out = ended.timed_out};
  };
  const std::string interrupted = fmt::format("Failed: timed out after {:g} s", plan.timeout_sec);  // By the plug-in.
  const auto conclude = [&](Verdict verdict) {
    if (!verdict.passed && (verdict.reason + verdict.log).find(interrupted) != std::string::npos)
      verdict.timed_out = true;
    report(std::move(verdict));
  };
  if (plan.report == "exit") {  // Its listed tests, if any, are pytest's.
    const std::string reason = !ended.succeeded    ? "the command " + ended.end
                               : !distrust.empty() ? distrust
                               : all_passed        ? ""
                                                   : "the command succeeded, but pytest did not pass every test";
    return conclude(reason.empty() ? Verdict{.passed = true} : failure(reason));
  }
  const Verdict unreported = failure("not in the report; the command " + ended.end);
  for (size_t i = 0; i < listed.size(); ++i) {
    if (listed[i].counts) conclude(distrust.empty() ? results.VerdictOf(i, unreported) : failure(distrust));
  }
}

}  // namespace

void CheckCommand(const ScorerPlan& plan, const Report& report) {
  plan.collecting ? ListTests(plan) : GradeTests(plan, report);
}

}  // namespace proctor
