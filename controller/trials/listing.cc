#include "controller/trials/listing.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/text/text.h"
#include "controller/trials/batch.h"
#include "controller/trials/command_check.h"
#include "controller/trials/split_vm.h"

namespace proctor {
namespace {

constexpr const char* kSolutionTrips = "the tests cannot be listed: the solution trips the runner's policy";

bool LacksCases(const TaskCheck& check) {
  return check.problem.empty() && (check.IsCommand() ? check.collection.empty() : check.cases.empty());
}

// A plain suite's cases are its files, but what the solution does in each bears on every verdict.
bool IsUnlisted(const Task& task, const TaskCheck& check) {
  const bool is_plain = check.plan.kind == "suite" && check.plan.framework == "plain";
  return LacksCases(check) || (is_plain && task.solution && check.problem.empty() && check.collection.empty());
}

void ListSuite(const Grader& grader, TaskCheck& check, bool will_be_split) {
  const Tree reference = Reference(grader.task);
  const CheckRun run = RunCollection(grader, {&reference}, check.plan, ProgramsOf(grader.task, check));
  if (run.Halted()) {
    check.problem = kSolutionTrips;
    return;
  }
  const Verdicts& found = run.verdicts;
  if (const Verdict whole = found.At(0); !whole.passed || found.size() == 1) {
    check.problem =
        fmt::format("the tests cannot be listed against {}: {}{}{}",
                    grader.task.solution ? "the solution" : "the starting workspace, for lack of a solution/",
                    whole.reason, whole.log.empty() ? "" : "; ", Join(Split(TrimRight(whole.log), '\n'), " | "));
    return;
  }
  Collection collection{{}, found.At(0).uses};
  const bool has_cases = !check.cases.empty();
  for (size_t i = 1; i < found.size(); ++i) {
    const Verdict item = found.At(i);
    collection.cases.push_back({item.name, item.uses});
    if (!has_cases) check.cases.push_back(item.name);
  }
  if (will_be_split) check.problem = WhyNotTheSuite(collection);
  check.collection = DumpJson(collection);
  check.collection_notes = found.At(0).notes;
}

void ListCommand(const Grader& grader, TaskCheck& check) {
  const Tree files = WithHiddenTests(Reference(grader.task), grader.task, check);
  CommandListing listing(grader.task, check, files);
  const auto take_line = [&](const std::string& line) {
    listing.AddLine(line);
    return true;
  };
  const Batch batch{.submission = &files, .sends_tests = false, .take_line = take_line};
  if (RunCollection(grader, batch, check.plan, CommandPrograms(check, /*listing=*/true)).Halted()) {
    check.problem = kSolutionTrips;
  } else {
    listing.Finish();
  }
}

}  // namespace

bool NeedsListing(const Task& task) {
  return !task.container &&
         std::ranges::any_of(task.checks, [&](const TaskCheck& check) { return IsUnlisted(task, check); });
}

Task WithCases(Task task, Backend& backend, double time_scale, bool watches_state) {
  // Whoever used the machine might choose the cases.
  if (std::ranges::any_of(task.checks, LacksCases)) backend.Release(/*sound=*/false);
  WithMachine(backend, task, [&](Session& session, EventHandler& handler) {
    const Grader grader{session, handler, task, time_scale, watches_state};
    for (TaskCheck& check : task.checks) {
      if (IsUnlisted(task, check))
        check.IsCommand() ? ListCommand(grader, check) : ListSuite(grader, check, backend.scorers() != nullptr);
    }
  });
  return task;
}

}  // namespace proctor
