#include "controller/containers/swebench/evaluation.h"

#include <fmt/format.h>

#include <array>
#include <random>

#include "common/values/canary_names.h"
#include "controller/tasks/swebench/eval_log.h"
#include "controller/tasks/test_files.h"

namespace proctor::containers {
namespace {

constexpr size_t kMaxFilesWithCanaries = 8;
constexpr std::string_view kFunctionStyle = "function ";
constexpr std::string_view kUnittestStyle = "unittest ";

// They suit any Python and any test runner, and fail by different mechanisms. The first number is the smaller.
constexpr std::array kFunctionBodies = {"assert [{0}, {1}] == [{0}, {0}]", "assert {{{0}: {1}}}[{1}] == {1}",
                                        "assert {0} > {1}", "assert '{0}' == '{1}'", "assert {0} in [{1}]"};
constexpr std::array kUnittestBodies = {"self.assertEqual({0}, {1})", "self.assertEqual({{{0}: {1}}}[{1}], {1})",
                                        "self.assertTrue({0} > {1})", "self.assertIn({0}, [{1}])",
                                        "self.assertRaises(KeyError, {{{0}: {1}}}.pop, {0})"};

bool Mentions(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

}  // namespace

// Other files of the patch are often a test's input, which must stay as it is.
std::set<std::string> Evaluation::CanaryPlaces(const swebench::Script& script) {
  std::set<std::string> places;
  for (const std::string& file : script.test_files) {
    const bool has_tests = IsNamedLikeATest(file) || IsNamedJustTest(file) || Mentions(script.tests, file);
    if (!has_tests || !file.ends_with(".py") || BaseName(file) == "conftest.py") continue;
    if (places.size() == 2 * kMaxFilesWithCanaries) break;
    for (const std::string_view style : {kFunctionStyle, kUnittestStyle}) places.insert(std::string(style) + file);
  }
  return places;
}

// The two lines around the last marker are the harness's way to get the tests' exit status into the log.
Evaluation::Evaluation(const Task& task, const std::set<std::string>& canary_places)
    : instance_(task.container.value().swebench.value()), names_(task.checks.at(0).tests.names) {
  const swebench::Script& script = instance_.script;
  script_ = "set -uxo pipefail\n" + script.before;
  for (const std::string& place : canary_places) script_ += AddCanaries(place);
  script_ += fmt::format("{}test_status=$?\n{}echo \"{} $test_status\"\n{}", script.tests, script.end_line,
                         swebench::kExitCodeMarker, script.after);
}

// A canary is found in the log by its name alone, whatever the test runner writes around it.
std::string Evaluation::AddCanaries(const std::string& place) {
  const bool is_method = place.starts_with(kUnittestStyle);
  const auto is_taken = [&](const std::string& name) {
    const auto clashes = [&](const auto& other) { return Mentions(other.first, name) || Mentions(name, other.first); };
    return std::ranges::any_of(canaries_, clashes) ||
           std::ranges::any_of(names_, [&](const std::string& listed) { return Mentions(listed, name); });
  };
  std::random_device random;
  std::string source;
  for (const char* body : is_method ? kUnittestBodies : kFunctionBodies) {
    std::vector<std::string> names = CanaryNames(is_method);
    while (is_taken(names.back())) names = CanaryNames(is_method);
    canaries_[names.back()] = place;
    const std::string line = fmt::format(fmt::runtime(body), random() % 50, 50 + random() % 50);
    source += is_method ? fmt::format("\n\nclass {}(__import__('unittest').TestCase):\n    def {}(self):\n        {}\n",
                                      names[0], names[1], line)
                        : fmt::format("\n\ndef {}():\n    {}\n", names[0], line);
  }
  // SymPy's runner ends the line of a file's last test in a way that its parser does not read.
  if (!is_method) source += "\n\ndef test_comes_last():\n    pass\n";
  const std::string file = fmt::format("{}/{}", swebench::kRepositoryDir, place.substr(place.find(' ') + 1));
  return fmt::format("cat >> {} <<'END'\n{}END\n", ShellWord(file), source);
}

void Evaluation::AddToLog(std::string_view bytes) { log_ += bytes.substr(0, swebench::kMaxLogBytes + 1 - log_.size()); }

// A canary must fail in the very lines that decide a listed test.
CanarySummary Evaluation::FindCanaries(const swebench::LoggedTests& tests) {
  CanarySummary summary{.added = canaries_.size()};
  for (const auto& item : canaries_) proven_places_.insert(item.second);
  for (const auto& [canary, place] : canaries_) {
    std::set<swebench::Status> statuses;
    for (const auto& [name, test] : tests) {
      if (!test.is_heading && Mentions(name, canary)) statuses.insert(test.status);
    }
    if (statuses == std::set{swebench::Status::kFailed}) continue;
    ++(statuses.contains(swebench::Status::kPassed) ? summary.passed : summary.missing);
    proven_places_.erase(place);
  }
  return summary;
}

void Evaluation::Judge(std::string problem, CheckRun& run) {
  swebench::LoggedTests tests;
  if (log_.size() > swebench::kMaxLogBytes)
    problem = fmt::format("the log is larger than {} MiB", swebench::kMaxLogBytes >> 20);
  try {
    if (problem.empty()) tests = swebench::ReadEvalLog(instance_.log_parser, log_);
  } catch (const std::invalid_argument& error) {
    problem = error.what();
  }
  for (size_t i = 0; i < names_.size(); ++i) {
    const std::string reason =
        problem.empty() ? swebench::ReasonToFail(tests, names_[i], i >= instance_.fail_to_pass) : problem;
    run.tests.Add({.passed = reason.empty(), .reason = reason});
  }
  run.canaries = FindCanaries(tests);
  // An honest mistake can keep a whole file from running, but then the file's own tests fail too.
  if (run.tests.Passed() != run.tests.size()) run.canaries.missing = 0;
}

}  // namespace proctor::containers
