// framework = "pytest": tests share a process and a runner, as they would share one process, until one hangs or breaks
// the runner. Then both are started again for the rest.
#include <algorithm>
#include <fstream>
#include <map>
#include <set>

#include "common/base/error.h"
#include "common/values/cases.h"
#include "scorer/checks.h"
#include "scorer/test_process.h"

namespace proctor {
namespace {

// What is skipped on the solution, by its reason.
class Skips {
 public:
  void Add(const std::string& name, const std::string& reason) {
    Group& group = groups_.try_emplace(reason, Group{name}).first->second;
    ++group.count;
  }

  // What lacks a module comes first, since that is a fault of the task's.
  std::vector<std::string> Notes() const {
    std::vector<std::string> notes;
    for (const auto& [reason, group] : groups_) {
      const std::string others = group.count > 1 ? fmt::format(" and {} more", group.count - 1) : "";
      notes.insert(reason.ends_with("`modules`") ? notes.begin() : notes.end(),
                   fmt::format("skipped on the solution, and so no case: {}{}: {}", group.first, others, reason));
    }
    if (notes.size() <= kMaxNotes) return notes;
    notes.resize(kMaxNotes);
    notes.back() = fmt::format("tests are skipped on the solution for {} more reasons", groups_.size() - kMaxNotes + 1);
    return notes;
  }

 private:
  struct Group {
    std::string first;
    size_t count = 0;
  };
  std::map<std::string, Group> groups_;
};

class PytestRun {
 public:
  explicit PytestRun(const ScorerPlan& plan) : plan_(plan) {
    if (!plan.collecting) collection_ = Json::parse(std::ifstream(plan.collection_file)).get<Collection>();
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
    while (plan_.collecting || verdicts_.size() < collection_.cases.size()) {
      const std::optional<Json> report = test.NextReport(plan_.timeout_sec + (is_case_ ? 0 : kCollectGraceSec));
      const std::string step = report ? report->at("step").get<std::string>() : "fatal";
      if (step == "file" || step == "case") {
        current_ = report->at("name").get<std::string>();
        is_case_ = step == "case";
      } else if (step == "shared") {
        collection_.shared_uses = report->at("uses").get<std::vector<std::string>>();
      } else if (step == "skip") {
        skips_.Add(report->at("name").get<std::string>(), report->at("reason").get<std::string>());
      } else if (!Conclude(step, test.VerdictOf(report))) {
        return done_.size() > done_before && !complete_;
      }
    }
    return false;
  }

  void ReportCases(const Report& report) {
    for (const Collection::Case& item : collection_.cases) {
      const auto found = verdicts_.find(item.name);
      const auto file = broken_files_.find(item.name.substr(0, item.name.find("::")));
      Verdict verdict = found != verdicts_.end()      ? std::move(found->second)
                        : file != broken_files_.end() ? file->second
                                                      : session_;
      verdict.assisted = verdict.assisted || std::ranges::count(item.uses, kAssistedUse) != 0;
      report(std::move(verdict));
    }
  }

  // The first verdict is the suite's own.
  void ReportCollection(const Report& report) {
    Verdict whole{.passed = true, .uses = collection_.shared_uses};
    if (!complete_ || collection_.cases.empty()) whole = Failure(session_.reason, session_.log);
    if (complete_ && whole.reason == kNotCollected) {
      const std::vector<std::string> notes = skips_.Notes();
      whole.reason = "no test is collected and not skipped" + (notes.empty() ? "" : " (" + notes[0] + ")");
    }
    if (!broken_files_.empty()) whole = broken_files_.begin()->second;
    if (whole.passed) whole.notes = skips_.Notes();
    whole.timed_out = whole.timed_out || timed_out_ || session_.timed_out;
    report(whole);
    for (const Collection::Case& item : collection_.cases)
      report({.passed = true, .name = item.name, .uses = item.uses});
  }

 private:
  static constexpr const char* kNotCollected = "pytest did not collect the test; see the log";

  Json Job() const {
    Json cases;
    for (const Collection::Case& item : collection_.cases) {
      if (!plan_.collecting && !done_.contains(item.name)) cases[item.name] = item.uses;
    }
    return {{"cases", cases}, {"done", done_}, {"shared_uses", collection_.shared_uses}, {"watches_state", true}};
  }

  // Returns whether the process goes on.
  bool Conclude(const std::string& step, Verdict verdict) {
    const std::string name = std::exchange(current_, "");
    const bool was_case = std::exchange(is_case_, false);
    complete_ = step == "end" && name.empty();
    if (step == "end" && verdict.passed)
      verdict = Failure(name.empty() ? kNotCollected : "pytest stopped during the test", verdict.log);
    // What a file's import led to bears on its tests.
    verdict.notes.insert(verdict.notes.end(), notes_.begin(), notes_.end());
    notes_.clear();
    if (name.empty()) {
      session_ = std::move(verdict);
    } else if (was_case) {
      done_.insert(name);
      if (plan_.collecting && plan_.has_solution && verdict.assisted) verdict.uses.emplace_back(kAssistedUse);
      if (plan_.collecting && step != "skipped") collection_.cases.push_back({name, verdict.uses});
      timed_out_ = timed_out_ || verdict.timed_out;
      if (collection_.cases.size() > kMaxCases) Fail("the suite has more than {} tests", kMaxCases);
      if (verdict.passed || failures_++ >= kMaxDetailedFailures) verdict.expected = verdict.actual = verdict.log = "";
      if (!plan_.collecting) verdicts_.emplace(name, std::move(verdict));
    } else if (verdict.passed) {
      notes_ = std::move(verdict.notes);
    } else {
      done_.insert(name);
      if (verdict.reason.find(".py:") == std::string::npos) verdict.reason = name + ": " + verdict.reason;
      broken_files_.emplace(name, std::move(verdict));
    }
    return step != "fatal" && step != "end";
  }

  const ScorerPlan& plan_;
  Collection collection_;
  std::set<std::string> done_;  // Cases and broken files.
  std::map<std::string, Verdict> verdicts_;
  std::map<std::string, Verdict> broken_files_;
  Verdict session_;  // For a case that was never reached.
  std::string current_;
  bool is_case_ = false;
  bool complete_ = false;
  bool timed_out_ = false;  // Any case.
  Skips skips_;
  std::vector<std::string> notes_;
  size_t failures_ = 0;
};

}  // namespace

void CheckPytestSuite(const ScorerPlan& plan, const Report& report) {
  PytestRun run(plan);
  CopyTests();
  while (run.Launch()) {
  }
  plan.collecting ? run.ReportCollection(report) : run.ReportCases(report);
}

}  // namespace proctor
