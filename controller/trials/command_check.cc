#include "controller/trials/command_check.h"

#include "common/base/error.h"
#include "common/values/cases.h"
#include "common/wire/scorer_control.h"

namespace proctor {
namespace {

constexpr size_t kShownLogBytes = 700;

// So that a command needs no shell to name its report.
std::string WithReportPath(std::string word) {
  for (const std::string_view variable : {"${PROCTOR_REPORT}", "$PROCTOR_REPORT"}) {
    for (size_t at = 0; (at = word.find(variable, at)) != std::string::npos;)
      word.replace(at, variable.size(), kReportFile);
  }
  return word;
}

}  // namespace

Tree WithHiddenTests(Tree files, const Task& task, const TaskCheck& check) {
  for (const std::string& path : check.tests.deleted) Erase(files, path);
  for (const auto& [path, entry] : task.tests) Put(files, check.tests.PlaceOf(path), entry);
  return files;
}

std::vector<Program> CommandPrograms(const TaskCheck& check, bool listing) {
  const std::string folder = fmt::format("{}/runner/command", kSandboxHelpersDir);
  std::vector<std::string> argv = {"/usr/bin/env", fmt::format("PROCTOR_REPORT={}", kReportFile), folder + "/run-tests",
                                   check.plan.report};
  std::ranges::transform(check.command, std::back_inserter(argv), WithReportPath);
  return {{std::move(argv), {0}, /*builds=*/listing},
          {{"python3", "-B", folder + "/inspect_runner.py", check.command.at(0)}}};
}

CommandListing::CommandListing(const Task& task, TaskCheck& check, const Tree& sent)
    : task_(task), check_(check), sent_(sent) {
  for (const std::string& name : check.tests.listed) wanted_[JunitKey(name)] = TestName(name);
}

void CommandListing::AddLine(const std::string& line) {
  const Json item = ParseJsonObject(line);
  if (!summary_) {
    summary_ = item.get<ListingSummary>();
    text_ = DumpJson(*summary_) + "\n";
  } else if (item.contains("path")) {
    if (std::string path = item["path"]; !sent_.contains(path)) check_.tests.made.insert(std::move(path));
  } else if (item.contains("module")) {
    check_.tests.modules.insert(item["module"].get<std::string>());
  } else {
    AddTest(item.get<ListedTest>());
  }
}

void CommandListing::AddTest(ListedTest test) {
  passed_ += test.counts ? 1 : 0;
  if (!check_.tests.listed.empty()) test.counts = wanted_.erase(JunitKey(test.name)) != 0;
  test.counts ? names_.push_back(test.name) : void(++left_out_);
  has_anchors_ = has_anchors_ || !test.file.empty();
  text_ += DumpJson(test) + "\n";
}

std::string CommandListing::Problem() const {
  const ListingSummary& summary = summary_.value();
  if (summary.program_is_missing) return fmt::format("the runner has no program '{}'", check_.command.at(0));
  if (names_.size() > kMaxCases) return fmt::format("there are more than {} cases", kMaxCases);
  if (!task_.solution) return "";
  if (!summary.problem.empty()) return summary.problem;
  if (check_.plan.report == "exit") return summary.succeeded ? "" : "the command " + summary.end;
  if (passed_ != 0) return "";
  return fmt::format("{}, and the command {}",
                     left_out_ + names_.size() == 0 ? "no test is reported" : "no test passes", summary.end);
}

void CommandListing::Finish() {
  if (const std::string problem = Problem(); !problem.empty()) {
    const std::string_view log = TrimRight(summary_.value().log);
    check_.problem =
        fmt::format("the tests cannot be listed against {}: {}{}{}",
                    task_.solution ? "the solution" : "the starting workspace", problem, log.empty() ? "" : "; ",
                    Join(Split(log.substr(log.size() - std::min(log.size(), kShownLogBytes)), '\n'), " | "));
    return;
  }
  for (const auto& [key, name] : wanted_) {
    text_ += DumpJson(ListedTest{name, key, /*counts=*/true}) + "\n";
    names_.push_back(name);
  }
  if (check_.tests.listed.empty() && left_out_ != 0) {
    check_.collection_notes.push_back(
        fmt::format("tests that fail or are skipped on the solution, and so are no cases: {}", left_out_));
  }
  if (!has_anchors_ && Join(check_.command, " ").find("pytest") != std::string::npos) {
    check_.collection_notes.emplace_back(
        "no tests that must fail are added: pytest did not load Proctor's plug-in, or it ran no test function");
  }
  if (!has_anchors_ && check_.plan.report == "exit")
    check_.collection_notes.emplace_back("only the exit status counts, so code that exits with 0 as it loads may pass");
  check_.collection = std::move(text_);
  if (check_.plan.report != "exit") (check_.tests.as_one ? check_.tests.names : check_.cases) = std::move(names_);
}

Verdict VerdictAsOne(const Verdicts& tests, const std::vector<std::string>& names) {
  Verdict whole{.passed = true};
  for (size_t i = 0; i < tests.size(); ++i) {
    Verdict test = tests.At(i);
    whole.seconds += test.seconds;
    if (test.passed || !whole.passed) continue;
    whole.passed = false;
    whole.reason = fmt::format("{} of {} tests failed, first {}: {}", tests.size() - tests.Passed(), tests.size(),
                               names.at(i), test.reason);
    whole.log = std::move(test.log);
  }
  return whole;
}

}  // namespace proctor
