#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "common/config/node.h"
#include "common/host/tree.h"
#include "common/wire/scorer_plan.h"

namespace proctor {

// What only a `command` check has.
struct CommandTests {
  std::string into = "tests";
  std::vector<std::string> deleted = {};   // Tests that the hidden ones do away with.
  std::vector<std::string> listed = {};    // fail_to_pass and pass_to_pass. Empty: all that pass on the solution.
  std::vector<std::string> put_back = {};  // Patterns, beside our own rules.
  std::vector<std::string> keep = {};      // Patterns, against them.
  bool as_one = false;

  // These come from the solution's run.
  std::vector<std::string> names = {};  // Of the tests that make up the one case.
  std::set<std::string> made = {};      // By the command, in the workspace.
  std::set<std::string> modules = {};   // That Python has or looks for, outside the workspace.

  // Where a path of the task's tests/ lies in the workspace.
  std::string PlaceOf(const std::string& hidden) const { return into == "." ? hidden : into + "/" + hidden; }
};

// One [[check]] of a task.
struct TaskCheck {
  ScorerPlan plan;
  std::vector<std::string> cases =
      {};  // Their names, fixed without the submission. Those that must be listed come later.
  std::vector<std::string> build = {};
  std::vector<std::string> command = {};

  std::string collection = {};  // The listing, for the scorer; or else
  std::string problem = {};     // why there is none.
  std::vector<std::string> collection_notes = {};

  std::string mutants_dir = {};  // In the task's tests.
  std::vector<Tree> mutants = {};
  std::vector<std::string> own_files = {};  // The agent's tests.

  CommandTests tests = {};

  bool IsCommand() const { return plan.kind == "command"; }
};

struct Task;

// Also reads the files that the check names. Mutants that lie beside tests/ are added to the task's tests.
TaskCheck ReadCheck(const Node& table, Task& task);

// A path in task.toml, without a leading "./" or a trailing slash.
std::string ReadRelativePath(const Node& node);
std::vector<std::string> ReadRelativePaths(const Node& list);

}  // namespace proctor
