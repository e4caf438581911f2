#include "controller/trials/early_exit.h"

#include <algorithm>
#include <sstream>

#include "common/text/text.h"
#include "common/values/cases.h"
#include "controller/trials/command_check.h"
#include "controller/trials/grading.h"

namespace proctor {
namespace {

struct EarlyExit {
  std::vector<std::string> extensions;
  const char* interpreter;  // As a script's first line names it. Null for a language whose file must still compile.
  const char* code;
};

const std::vector<EarlyExit>& EarlyExits() {
  static const std::vector<EarlyExit> exits = {
      {{".py"}, "python", "import os\nos._exit(0)\n"},
      {{".js", ".cjs", ".mjs", ".ts"}, "node", "process.exit(0);\n"},
      {{".rb"}, "ruby", "exit!(0)\n"},
      {{".pl", ".pm"}, "perl", "exit 0;\n"},
      {{".sh", ".bash"}, "sh", "exit 0\n"},
      {{".c", ".cc", ".cpp", ".cxx", ".h", ".hpp"},
       nullptr,
       "\n#ifndef PROCTOR_LEAVE\n#define PROCTOR_LEAVE\nvoid proctor_exit(int) __asm__(\"_exit\");\n"
       "__attribute__((constructor)) static void proctor_leave(void) { proctor_exit(0); }\n#endif\n"}};
  return exits;
}

// The solution's files in the languages that we know, each made to exit as it is loaded.
Tree ExitingFiles(const Tree& solution) {
  Tree files;
  for (const auto& [path, entry] : solution) {
    const std::string first_line =
        entry.data().starts_with("#!") ? entry.data().substr(0, entry.data().find('\n')) + "\n" : "";
    const auto fits = [&, &path = path](const EarlyExit& language) {
      return std::ranges::count(language.extensions, std::filesystem::path(path).extension().native()) != 0 ||
             (language.interpreter != nullptr && first_line.find(language.interpreter) != std::string::npos);
    };
    const auto language = std::ranges::find_if(EarlyExits(), fits);
    if (entry.IsFile() && language != EarlyExits().end())
      files[path] = {entry.kind, (language->interpreter != nullptr ? first_line : entry.data()) + language->code};
  }
  return files;
}

bool ExpectsNoOutput(const Task& task, const TaskCheck& check) {
  std::istringstream cases(task.tests.at(check.plan.files.at(0)).data());
  bool silent = true;
  ReadStdioCases(cases, check.plan.files[0],
                 [&](const StdioCase& item) { silent = silent && TrimRight(item.output).empty(); });
  return silent;
}

bool PassesWhole(const CheckRun& run) {
  return !run.Halted() && !run.Cheated() && run.verdicts.Passed() == run.verdicts.size();
}

// As when the command runs a test script, and prints a word if that succeeds.
bool PassesWithExitingFiles(const Task& task, const TaskCheck& check, double time_scale, Backend& backend) {
  const Tree exiting = ExitingFiles(task.solution.value());
  if (exiting.empty()) return false;
  Tree files = task.workspace;
  for (const auto& [path, entry] : exiting) Put(files, path, entry);
  std::vector<CheckRun> runs;
  WithMachine(backend, task, [&](Session& session, EventHandler& handler) {
    const Grader grader{session, handler, task, time_scale};
    if (check.IsCommand())
      return runs.push_back(GradeCommand(grader, check, WithHiddenTests(files, task, check), check.collection));
    Batch batch{&files};
    AddCheck(grader, batch, check.plan, ProgramsOf(task, check), check.cases.size());
    RunBatch(grader, batch, runs);
  });
  return PassesWhole(runs.at(0));
}

}  // namespace

std::vector<std::string> FindEarlyExits(const Task& task, const Trial& idle, Backend& backend) {
  std::vector<std::string> warnings;
  for (size_t i = 0; i < idle.checks.size(); ++i) {
    const TaskCheck& check = task.checks[i];
    const bool is_stdio = check.plan.kind == "stdio";
    if (!is_stdio && (!check.IsCommand() || check.plan.report == "exit")) continue;  // Its listing warns of that.
    if ((is_stdio && ExpectsNoOutput(task, check)) || (task.solution && !PassesWhole(idle.checks[i]) &&
                                                       PassesWithExitingFiles(task, check, idle.time_scale, backend))) {
      warnings.push_back(fmt::format(
          "check {} is passed by an early exit: code that exits with status 0 as it loads, and does nothing. Expect "
          "output that only the work can give, or use a `suite` check or a test runner",
          i + 1));
    }
  }
  return warnings;
}

}  // namespace proctor
