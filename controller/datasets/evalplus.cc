#include "controller/datasets/evalplus.h"

#include <sstream>

#include "common/base/error.h"
#include "common/text/text.h"
#include "common/values/cases.h"
#include "controller/datasets/dataset.h"
#include "controller/trials/run_in_sandbox.h"

namespace proctor {
namespace {

constexpr const char* kCallCheck = R"(kind = "call"
module = "solution"
cases = "tests/cases.jsonl"
as_one = true     # A problem is solved only if every input is.
timeout_sec = 20  # For each input. An emulated CPU is slow.
)";

constexpr const char* kResidualCheck = R"(kind = "suite"
framework = "plain"
files = ["tests/test_solution.py"]
modules = ["solution"]
timeout_sec = 120
)";

constexpr const char* kResidualTest =
    R"("""A polynomial has many roots, so any answer passes at which it is close to 0."""

import json
import math

from solution import find_zero

with open("inputs.json") as file:
    inputs = json.load(file)
for [coefficients] in inputs["base"] + inputs["plus"]:
    x = float(find_zero(list(coefficients)))
    residual = sum(coefficient * math.pow(x, power) for power, coefficient in enumerate(coefficients))
    assert abs(residual) <= (inputs["atol"] or 1e-4), f"at {x}, {coefficients} gives {residual}"
)";

void CheckProblem(const Record& problem) {
  ProblemFiles(problem, "");
  if (problem.Text("task_id").starts_with("Mbpp/"))
    Reject("{}: MBPP+ is not supported, only HumanEval+", problem.place);
  size_t count = 0;
  for (const char* key : {"base_input", "plus_input"}) {
    const Value* inputs = problem.value.Find(key, Value::Kind::kList);
    const auto is_list = [](const Value& args) { return args.kind == Value::Kind::kList; };
    if (inputs == nullptr || !std::ranges::all_of(inputs->items(), is_list)) {
      Reject("{}: '{}' must be a list of argument lists", problem.place, key);
    }
    count += inputs->items().size();
  }
  if (count == 0 || count > kMaxCases) Reject("{}: a problem needs 1 to {} inputs", problem.place, kMaxCases);
  if (const Value* atol = problem.value.Find("atol");
      atol != nullptr && !atol->IsNumber() && atol->kind != Value::Kind::kNone)
    Reject("{}: 'atol' must be a number", problem.place);
}

Tree ResidualTask(const Record& problem) {
  const auto json = [&](const char* key) {
    return EncodeValue(problem.value.Find(key) != nullptr ? *problem.value.Find(key) : Value());
  };
  Tree task = ProblemFiles(problem, kResidualCheck);
  Put(task, "tests/test_solution.py", {EntryKind::kFile, kResidualTest});
  Put(task, "tests/inputs.json",
      {EntryKind::kFile,
       fmt::format("{{\"atol\":{},\"base\":{},\"plus\":{}}}\n", json("atol"), json("base_input"), json("plus_input"))});
  return task;
}

std::string ComputeCases(const Record& problem, Backend& backend, double time_scale) try {
  const Tree input = {{"problem.json", {EntryKind::kFile, std::string(problem.line)}}};
  std::string cases;
  for (bool more = true; more;) {
    const std::string done = std::to_string(std::ranges::count(cases, '\n'));
    CommandResult part = RunInSandbox(backend, RunnerScript("canonical.py", {"problem.json", done}), input, time_scale);
    const std::string& lines = part.files["cases.jsonl"].data();
    cases += lines;
    if (lines.empty() || cases.size() > kMaxTreeBytes) throw CommandFailed("its results are too large for a task");
    more = part.printed != "0\n";
  }
  std::istringstream in(cases);
  ReadCallCases(in, problem.place + ": the canonical solution's results", [](const CallCase&) {});
  return cases;
} catch (const CommandFailed& error) {
  Reject("{}: the canonical solution failed: {}", problem.place, error.what());
}

}  // namespace

size_t ImportEvalPlus(const std::filesystem::path& file, const std::filesystem::path& out, Backend& backend,
                      double time_scale) {
  return ImportTasks(file, out, CheckProblem, [&](const Record& problem) {
    if (problem.EntryPoint() == "find_zero") return ResidualTask(problem);
    fmt::print(stderr, "{}: running the canonical solution\n", Printable(problem.TaskName()));
    Tree task = ProblemFiles(problem, kCallCheck);
    Put(task, "tests/cases.jsonl", {EntryKind::kFile, ComputeCases(problem, backend, time_scale)});
    return task;
  });
}

}  // namespace proctor
