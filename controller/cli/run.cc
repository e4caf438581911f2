// proctor run, and proctor grade with a folder or a bundle
#include <algorithm>

#include "common/base/error.h"
#include "common/base/text.h"
#include "controller/cli/commands.h"
#include "controller/cli/run_loop.h"
#include "controller/cli/summary.h"
#include "controller/cli/table.h"
#include "controller/evidence/bundle.h"
#include "controller/evidence/comparison.h"
#include "controller/evidence/describe.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxModes = 16;
constexpr size_t kMaxLabelBytes = 32;

// A label becomes a folder's name, also where capitals do not count.
std::vector<Mode> ReadModes(const std::vector<std::string>& words) {
  if (words.size() > kMaxModes) Reject("--mode: a run can have {} modes", kMaxModes);
  std::vector<Mode> modes;
  std::set<std::string> seen;
  for (const std::string& word : words) {
    const std::string label = word.substr(0, word.find('='));
    const std::string folded = LowerCase(label);
    if (label == word || label.empty() || label.size() > kMaxLabelBytes || label[0] == '-' ||
        folded.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") != std::string::npos) {
      Reject("--mode '{}': expected LABEL=AGENT, with a label of up to {} ASCII letters, digits, '_' and '-'",
             Printable(word, 100), kMaxLabelBytes);
    }
    if (!seen.insert(folded).second) Reject("--mode: the label '{}' is used twice", label);
    modes.push_back({label, NamedAgent(word.substr(label.size() + 1))});
  }
  return modes;
}

Row RowOf(const Json& result, bool with_mode) {
  const std::string violations = ViolationNames(result["violations"]);
  Row row = {result["task"],
             result["repeat"].dump(),
             result["status"],
             result["agent_end"].is_null() ? "-" : result["agent_end"],
             result["status"] == "graded" ? result["passed"].dump() + "/" + result["total"].dump() : "-",
             result["score"].is_null() ? "-" : fmt::format("{:.2f}", result["score"].get<double>()),
             violations.empty() ? "-" : violations};
  if (with_mode) row.insert(row.begin() + 2, result["mode"].get<std::string>());
  return row;
}

struct Totals {
  void Add(const Json& figures) {
    counted += figures["counted"] == true ? 1 : 0;
    solved += figures["solved"].get<int64_t>();
    score += figures["score"].get<double>();
    micro_usd += figures["micro_usd"].get<int64_t>();
  }

  int64_t counted = 0;
  int64_t solved = 0;
  double score = 0;
  int64_t micro_usd = 0;
};

std::string SummaryLine(const Totals& totals, const Plan& plan, const RunOutcome& outcome) {
  std::string cost = plan.uses_model ? "; cost " + Dollars(totals.micro_usd) : "";
  if (outcome.lost_micro_usd != 0)
    cost += fmt::format(", and at most {} in attempts that were cut short", Dollars(outcome.lost_micro_usd));
  return fmt::format(
      "{}Solved {} of {}; mean score {}; errors {}{}. Evidence: {}\n",
      plan.modes.size() > 1 ? "All modes together. " : "", totals.solved, totals.counted,
      totals.counted != 0 ? fmt::format("{:.3f}", totals.score / static_cast<double>(totals.counted)) : "-",
      outcome.errors, cost, Printable(plan.run.native()));
}

int Score(const Options& options, std::vector<fs::path> tasks, std::vector<Mode> modes) {
  Plan plan{std::move(tasks), std::move(modes), RunFolder(options)};
  for (const Mode& mode : plan.modes) {
    plan.needs_solution = plan.needs_solution || mode.agent.sees_solution;
    plan.uses_model = plan.uses_model || (mode.agent.may_use_model && options.model.wanted());
  }
  const bool with_mode = !options.modes.empty();
  std::vector<Row> rows = {{"TASK", "REPEAT", "STATUS", "AGENT END", "PASSED", "SCORE", "VIOLATIONS"}};
  if (with_mode) rows[0].insert(rows[0].begin() + 2, "MODE");
  Totals totals;
  Comparison comparison;
  const auto add = [&](const Json& result) {
    totals.Add(result["figures"]);
    if (options.json) return;
    rows.push_back(RowOf(result, with_mode));
    comparison.Add(result);
  };
  const RunOutcome outcome = RunAll(options, plan, {.on_result = add});
  return outcome.Finish(options,
                        FormatTable(rows) + "\n" + (rows.size() > 2 ? FormatComparison(comparison.Result()) : ""),
                        SummaryLine(totals, plan, outcome));
}

}  // namespace

int RunCommand(const Options& options) {
  std::vector<Mode> modes =
      options.modes.empty() ? std::vector<Mode>{{"a", NamedAgent(options.agent)}} : ReadModes(options.modes);
  for (const Mode& mode : modes) {
    if (mode.agent.built_in && !options.model.wanted()) Reject("the agent '{}' needs --model", mode.agent.name);
  }
  const auto is_command = [](const Mode& mode) { return mode.agent.name.starts_with("cmd:"); };
  if (!options.agent_dir.empty() && std::ranges::none_of(modes, is_command)) Reject("--agent-dir needs --agent-cmd");
  return Score(options, FindTasks(options.tasks), std::move(modes));
}

int GradeCommand(Options options) {
  std::vector<fs::path> tasks = FindTasks(options.tasks);
  std::error_code unreadable;
  if (!fs::is_regular_file(options.submission, unreadable))
    return Score(options, std::move(tasks), {{"a", SubmissionFolder(options.submission)}});
  if (tasks.size() != 1) Reject("{}: a bundle is of one task, and {} were named", options.submission, tasks.size());
  const RunPolicies policies(options.policy, options.runner_policy, options.trust_task_policy);
  Agent agent = BundleAgent(std::exchange(options.submission, ""), LoadTask(tasks[0], policies));
  return Score(options, std::move(tasks), {{"a", std::move(agent)}});
}

}  // namespace proctor
