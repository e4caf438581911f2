#pragma once

#include <string_view>

#include "common/wire/command_plan.h"
#include "controller/trials/trial.h"

// The controller's side of a `command` check. grading.cc carries it to the machine and back.
namespace proctor {

// `files` with the hidden tests laid over them.
Tree WithHiddenTests(Tree files, const Task& task, const TaskCheck& check);

// They work on tree 0.
std::vector<Program> CommandPrograms(const TaskCheck& check, bool listing);

// Takes the scorer's lines about the solution's run, and fixes the check's cases from them.
class CommandListing {
 public:
  CommandListing(const Task& task, TaskCheck& check, const Tree& sent);

  void AddLine(const std::string& line);
  // Sets the check's `collection` and cases, or else its `problem`.
  void Finish();

 private:
  void AddTest(ListedTest test);
  std::string Problem() const;

  const Task& task_;
  TaskCheck& check_;
  const Tree& sent_;
  std::optional<ListingSummary> summary_;
  std::map<std::string, std::string> wanted_;  // By key: the names that the task lists, and that have not come yet.
  std::vector<std::string> names_;
  std::string text_;
  size_t passed_ = 0;
  size_t left_out_ = 0;
  bool has_anchors_ = false;
};

// For `as_one`: the verdict on all of `tests`, which have these names.
Verdict VerdictAsOne(const Verdicts& tests, const std::vector<std::string>& names);

}  // namespace proctor
