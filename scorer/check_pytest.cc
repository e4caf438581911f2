// framework = "pytest": tests share a process and a runner, as they would share one process, until one hangs or breaks
// the runner. Then both are started again for the rest.
#include <fstream>
#include <map>
#include <set>

#include "common/base/error.h"
#include "common/values/cases.h"
#include "scorer/checks.h"
#include "scorer/test_process.h"

namespace proctor {
namespace {

class PytestRun {
 public:
  explicit PytestRun(const ScorerPlan& plan) : plan_(plan) {
    if (!plan.survey) survey_ = Json::parse(std::ifstream(plan.survey_file)).get<Survey>();
  }

  // False when there is no more to be gained.
  bool Launch() {
    TestProcess test("pytest_suite.py", plan_, Job());
    if (!test.NextReport(kInterpreterStartSec)) {
      if (done_.empty()) Fail("pytest did not start; is python3-pytest installed? {}", test.VerdictOf({}).log);
      session_ = Failure("not reached: pytest could not be started again");
      return false;
    }
    const size_t done_before = done_.size();
    while (plan_.survey || verdicts_.size() < survey_.cases.size()) {
      const std::optional<Json> report = test.NextReport(plan_.timeout_sec + (is_case_ ? 0 : kCollectGraceSec));
      const std::string step = report ? report->at("step").get<std::string>() : "fatal";
      if (step == "file" || step == "case") {
        current_ = report->at("name").get<std::string>();
        is_case_ = step == "case";
      } else if (step == "shared") {
        survey_.shared_uses = report->at("uses").get<std::vector<std::string>>();
      } else if (!Conclude(step, test.VerdictOf(report))) {
        return done_.size() > done_before && !complete_;
      }
    }
    return false;
  }

  void ReportCases(const Report& report) {
    for (const Survey::Case& item : survey_.cases) {
      const auto found = verdicts_.find(item.name);
      const auto file = broken_files_.find(item.name.substr(0, item.name.find("::")));
      Verdict verdict = found != verdicts_.end()      ? std::move(found->second)
                        : file != broken_files_.end() ? file->second
                                                      : session_;
      report(std::move(verdict));
    }
  }

  // The first verdict is the suite's own.
  void ReportSurvey(const Report& report) {
    Verdict whole{.passed = true, .uses = survey_.shared_uses};
    if (!complete_ || survey_.cases.empty())
      whole = Failure(
          complete_ && session_.reason == kNotCollected ? "no test is collected and not skipped" : session_.reason,
          session_.log);
    if (!broken_files_.empty()) whole = broken_files_.begin()->second;
    if (whole.passed && done_.size() > survey_.cases.size())
      whole.notes = {fmt::format("tests that are skipped on the solution, and so are no cases: {}",
                                 done_.size() - survey_.cases.size())};
    report(whole);
    for (const Survey::Case& item : survey_.cases) report({.passed = true, .name = item.name, .uses = item.uses});
  }

 private:
  static constexpr const char* kNotCollected = "pytest did not collect the test; see the log";

  Json Job() const {
    Json cases;
    for (const Survey::Case& item : survey_.cases) {
      if (!plan_.survey && !done_.contains(item.name)) cases[item.name] = item.uses;
    }
    return {{"cases", cases}, {"done", done_}, {"shared_uses", survey_.shared_uses}, {"watches_state", true}};
  }

  // Returns whether the process goes on.
  bool Conclude(const std::string& step, Verdict verdict) {
    const std::string name = std::exchange(current_, "");
    const bool was_case = std::exchange(is_case_, false);
    complete_ = step == "end" && name.empty();
    if (step == "end" && verdict.passed)
      verdict = Failure(name.empty() ? kNotCollected : "pytest stopped during the test", verdict.log);
    // What a file's import led to bears on its tests.
    verdict.assisted = std::exchange(assisted_, false) || verdict.assisted;
    verdict.notes.insert(verdict.notes.end(), notes_.begin(), notes_.end());
    notes_.clear();
    if (name.empty()) {
      session_ = std::move(verdict);
    } else if (was_case) {
      done_.insert(name);
      if (plan_.survey && step != "skipped") survey_.cases.push_back({name, verdict.uses});
      if (survey_.cases.size() > kMaxCases) Fail("the suite has more than {} tests", kMaxCases);
      if (verdict.passed || failures_++ >= kMaxDetailedFailures) verdict.expected = verdict.actual = verdict.log = "";
      if (!plan_.survey) verdicts_.emplace(name, std::move(verdict));
    } else if (verdict.passed) {
      assisted_ = verdict.assisted;
      notes_ = std::move(verdict.notes);
    } else {
      done_.insert(name);
      if (verdict.reason.find(".py:") == std::string::npos) verdict.reason = name + ": " + verdict.reason;
      broken_files_.emplace(name, std::move(verdict));
    }
    return step != "fatal" && step != "end";
  }

  const ScorerPlan& plan_;
  Survey survey_;
  std::set<std::string> done_;  // Cases and broken files.
  std::map<std::string, Verdict> verdicts_;
  std::map<std::string, Verdict> broken_files_;
  Verdict session_;  // For a case that was never reached.
  std::string current_;
  bool is_case_ = false;
  bool complete_ = false;
  bool assisted_ = false;
  std::vector<std::string> notes_;
  size_t failures_ = 0;
};

}  // namespace

void CheckPytestSuite(const ScorerPlan& plan, const Report& report) {
  PytestRun run(plan);
  CopyTests();
  while (run.Launch()) {
  }
  plan.survey ? run.ReportSurvey(report) : run.ReportCases(report);
}

}  // namespace proctor
