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

Tree TaskWithCheck(const Record& problem, const std::string& check) {
  Tree task = ProblemFiles(problem, check);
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
  const auto convert = [&](const Record& problem) {
    // A folder that was imported before there was such a key stays as it is, for evidence names it by its hash.
    std::vector<Dropped> special;
    const std::filesystem::path dir = out / problem.TaskName();
    Tree earlier = TaskWithCheck(problem, kSuiteCheck);
    if (std::filesystem::exists(dir) && LoadTree(dir, special) == earlier) return earlier;
    return TaskWithCheck(problem, kSuiteCheck + std::string("plain_data = true\n"));
  };
  return ImportTasks(file, out, convert, convert);
}

}  // namespace proctor
