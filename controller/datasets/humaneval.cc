#include "controller/datasets/humaneval.h"

#include <fmt/format.h>

#include "controller/datasets/dataset.h"

namespace proctor {
namespace {

constexpr const char* kSuiteCheck = R"(kind = "suite"
framework = "plain"
files = ["tests/test_solution.py"]
modules = ["solution"]
timeout_sec = 60  # HumanEval allows 3 s. An emulated CPU is far slower.
)";

Tree HumanEvalTask(const Record& problem) {
  Tree task = ProblemFiles(problem, kSuiteCheck);
  // The prompt comes first, so the helpers that some tests call are the dataset's own. The import then replaces its
  // empty entry point, which some tests call by name.
  const std::string& entry = problem.EntryPoint();
  const std::string test = fmt::format("{}\n\nfrom solution import {}\n\n{}\n\ncheck({})\n", problem.Text("prompt"),
                                       entry, problem.Text("test"), entry);
  Put(task, "tests/test_solution.py", {EntryKind::kFile, test});
  return task;
}

}  // namespace

size_t ImportHumanEval(const std::filesystem::path& file, const std::filesystem::path& out) {
  return ImportTasks(file, out, HumanEvalTask, HumanEvalTask);
}

}  // namespace proctor
