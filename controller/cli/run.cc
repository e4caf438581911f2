// proctor run, and proctor grade with a folder or a bundle
#include "common/base/error.h"
#include "common/host/durable.h"
#include "common/host/table.h"
#include "common/text/text.h"
#include "controller/cli/commands.h"
#include "controller/cli/summary.h"
#include "controller/datasets/predictions.h"
#include "controller/evidence/bundle.h"
#include "controller/evidence/comparison_text.h"
#include "controller/evidence/describe.h"
#include "controller/run/mode_agents.h"
#include "controller/run/run_loop.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

Row RowOf(const Json& result, bool with_mode) {
  const std::string violations = ViolationNames(result["violations"]);
  Row row = {result["task"],
             result["repeat"].dump(),
             result["status"],
             result["agent_end"].is_null() ? "-" : result["agent_end"],
             result["status"] == "graded" ? result["passed"].dump() + "/" + result["total"].dump() : "-",
             result["score"].is_null() ? "-" : fmt::format("{:.2f}", result["score"].get<double>()),
             result["status"] == "graded" ? result["grading"] : "-",
             violations.empty() ? "-" : violations};
  if (with_mode) row.insert(row.begin() + 2, result["mode"].get<std::string>());
  return row;
}

struct Sums {
  void Add(const Sums& other) {
    counted += other.counted;
    solved += other.solved;
    score += other.score;
    unguarded_score += other.unguarded_score;
  }
  std::string Mean(double sum) const {
    return counted != 0 ? fmt::format("{:.3f}", sum / static_cast<double>(counted)) : "-";
  }

  int64_t counted = 0;
  int64_t solved = 0;
  double score = 0;
  double unguarded_score = 0;
};

struct Totals {
  void Add(const Json& result) {
    const Json& figures = result["figures"];
    const double score = figures["score"];
    by_task[result["task"]].Add(
        {figures["counted"] == true ? 1 : 0, figures["solved"], score, result.value("unguarded_score", score)});
    disputed += result.value("disputed", false) ? 1 : 0;
    if (result.contains("verifier") && figures["counted"] == true) {
      const double reward = result["reward"].is_null() ? 0 : result["reward"].get<double>();
      rewards.Add({1, 0, reward, result.value("unguarded_reward", reward)});
    }
    micro_usd += figures["micro_usd"].get<int64_t>();
    comparison.Add(result);
  }

  // Of the tasks with one label, or of all.
  Sums Of(std::optional<bool> assisted) const {
    Sums sums;
    for (const auto& [name, task] : by_task) {
      if (!assisted || *assisted == comparison.IsAssisted(name, "")) sums.Add(task);
    }
    return sums;
  }

  std::map<std::string, Sums> by_task;
  Sums rewards;  // Of script verifiers, as its scores.
  Comparison comparison;
  int64_t disputed = 0;
  int64_t micro_usd = 0;
};

std::string MeansOf(const Totals& totals, const Options& options) {
  const Sums all = totals.Of(std::nullopt);
  const auto part = [](const Sums& sums) { return LabelMean{sums.Mean(sums.score), sums.counted}; };
  std::string text = MeanByLabel(all.Mean(all.score), part(totals.Of(false)), part(totals.Of(true)));
  const bool cross_checked = options.cross_check || (totals.rewards.counted != 0 && !options.split_vm);
  if (cross_checked)
    text += fmt::format("; without the guards {}; disputed {}", all.Mean(all.unguarded_score), totals.disputed);
  if (const Sums& rewards = totals.rewards; rewards.counted != 0)
    text +=
        "; mean reward " + rewards.Mean(rewards.score) +
        (cross_checked ? fmt::format(", and {} as Harbor would score it", rewards.Mean(rewards.unguarded_score)) : "");
  return text;
}

std::string SummaryLine(const Options& options, const Totals& totals, const Plan& plan, const RunOutcome& outcome) {
  std::string cost = plan.uses_model ? "; cost " + Dollars(totals.micro_usd) : "";
  if (outcome.lost_micro_usd != 0)
    cost +=
        fmt::format(", and at most {} in attempts that were cut short or tried again", Dollars(outcome.lost_micro_usd));
  const Sums all = totals.Of(std::nullopt);
  return fmt::format("{}Solved {} of {}; mean score {}; errors {}{}. Evidence: {}\n",
                     plan.modes.size() > 1 ? "All modes together. " : "", all.solved, all.counted,
                     MeansOf(totals, options), outcome.errors, cost, Printable(plan.run.native()));
}

void CheckPredictionsFile(const Options& options, const Plan& plan) {
  const fs::path file = RealPath(options.predictions);
  if (plan.modes.size() != 1 || options.repeat != 1)
    Reject("--predictions has room for one patch for each task, so it needs one mode and one repeat");
  if (IsWithin(file.native(), RealPath(plan.run).native()))
    Reject("--predictions {}: it cannot lie in the run folder", options.predictions);
  if (!fs::is_directory(file.parent_path())) Reject("--predictions {}: its folder does not exist", options.predictions);
  if (fs::exists(file) && (!options.sweep.resume || !fs::is_regular_file(file)))
    Reject("--predictions {}: it exists already", options.predictions);
}

// From the evidence, for the trial may be an earlier invocation's.
std::string PredictionOf(const Json& result, const Plan& plan) {
  const fs::path trial = plan.run / result["task"].get<std::string>() / "1" / plan.modes.at(0).label;
  return PredictionLine(result["task"], result.value("model", Split(plan.modes.at(0).agent.name, ':')[0]),
                        BundledFile(trial / "bundle.json", swebench::kPatchFile));
}

int Score(const Options& options, std::vector<fs::path> tasks, std::vector<Mode> modes) {
  Plan plan{std::move(tasks), std::move(modes), RunFolder(options)};
  for (const Mode& mode : plan.modes) {
    plan.needs_solution = plan.needs_solution || mode.agent.sees_solution;
    plan.uses_model = plan.uses_model || (mode.agent.may_use_model && options.model.wanted());
  }
  plan.writes_predictions = !options.predictions.empty();
  if (plan.writes_predictions) CheckPredictionsFile(options, plan);
  RequireUsableModels(options, plan);
  const bool with_mode = !options.modes.empty();
  std::vector<Row> rows = {{"TASK", "REPEAT", "STATUS", "AGENT END", "PASSED", "SCORE", "GRADING", "VIOLATIONS"}};
  if (with_mode) rows[0].insert(rows[0].begin() + 2, "MODE");
  Totals totals;
  std::string predictions;
  const auto add = [&](const Json& result) {
    totals.Add(result);
    if (plan.writes_predictions && result["status"] != "error") predictions += PredictionOf(result, plan);
    if (!options.json) rows.push_back(RowOf(result, with_mode));
  };
  const RunOutcome outcome = RunAll(options, plan, {.on_result = add});
  if (plan.writes_predictions) ReplaceFile(options.predictions, predictions);
  if (totals.Of(true).counted == 0) {  // Then no score needs a label.
    for (Row& row : rows) row.erase(row.end() - 2);
  }
  const Json comparison = totals.comparison.Result();
  return outcome.Finish(options, FormatTable(rows) + "\n" + (rows.size() > 2 ? FormatComparison(comparison) : ""),
                        FormatDisputes(comparison) + SummaryLine(options, totals, plan, outcome));
}

}  // namespace

int RunCommand(const Options& options) {
  std::vector<Mode> modes = ChooseModes(options);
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
