#include "controller/containers/container_trial.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/host/wall_clock.h"
#include "common/text/text.h"
#include "controller/containers/split_verifier.h"
#include "controller/trials/command_check.h"
#include "controller/trials/equip.h"

namespace proctor::containers {
namespace {

// An image may have a /task of its own.
constexpr const char* kInstructionFolder = "/opt/proctor/task";
constexpr double kSetupSec = 600;

// As Harbor has it: a reward that a step lacks counts as 0. So do the steps after one that broke, or breaking would
// pay.
Rewards Combine(const std::vector<StepResult>& results, const Definition& definition) {
  const size_t count = results.back().problem.empty() ? results.size() : definition.steps.size();
  if (definition.last_reward_counts) return results.back().rewards;
  Rewards mean;
  for (const StepResult& result : results) {
    for (const auto& [name, reward] : result.rewards) mean[name] += reward;
  }
  for (auto& item : mean) item.second /= static_cast<double>(count);
  return mean;
}

bool FallsShort(const Step& step, const StepResult& result) {
  return !result.problem.empty() || std::ranges::any_of(step.min_reward, [&](const auto& least) {
    if (least.first.empty()) return MainReward(result.rewards) < least.second;
    return !result.rewards.contains(least.first) || result.rewards.at(least.first) < least.second;
  });
}

void Append(Output& whole, const Output& part, const Limits& limits) {
  whole.kept += part.kept.substr(0, (static_cast<size_t>(limits.output_kb) << 10) - whole.kept.size());
  whole.tail = part.tail;
  whole.total += part.total;
}

// The agent's, for when its sandbox can no longer give its own counts.
std::vector<Violation> ViolationsIn(const std::vector<Json>& events) {
  std::map<std::pair<std::string, std::string>, int64_t> counts;
  for (const Json& event : events) {
    const std::string kind = event.at("kind");
    if (event.at("phase") == "agent") ++counts[{kind, event.at(NameKey(kind))}];
  }
  std::vector<Violation> violations;
  violations.reserve(counts.size());
  for (const auto& [key, count] : counts) violations.push_back({key.first, key.second, count});
  return violations;
}

class ContainerTrial {
 public:
  ContainerTrial(const Grader& grader, const Backend& backend, ScorerMachine& second, const Agent& agent,
                 ModelLease* lease, Trial& trial)
      : task_(grader.task),
        definition_(task_.container.value()),
        backend_(backend),
        second_(second),
        agent_(agent),
        lease_(lease),
        trial_(trial),
        store_(*task_.prepared, trial.store_use),
        driver_(grader, store_),
        hosts_(driver_, task_, store_),
        verifier_(driver_, hosts_, task_, trial.verifier) {
    AddAgentsOwn(request_, backend, agent, lease, trial.time_scale);
    request_.environment["PROCTOR_INSTRUCTION"] = fmt::format("{}/instruction.md", kInstructionFolder);
  }

  void Run() {
    Json more = {{"binds", request_.binds}};
    if (lease_ != nullptr) more["port"] = kEndpointPort;
    hosts_.Start(more);
    trial_.submission.emplace();
    for (const Step& step : definition_.steps) {
      results_.push_back(RunStep(step));
      if (broken_ || Halted() || (!trial_.verifier.learns && FallsShort(step, results_.back()))) break;
    }
    CloseModel();
    Conclude();
  }

 private:
  bool Halted() const {
    const Outcome* end = driver_.EndOf(kAgentSandbox);
    return (end != nullptr && end->end == "violation") ||
           std::ranges::count(verifier_.outcomes, "violation", &Outcome::end) != 0;
  }

  void CloseModel() {
    driver_.CloseEndpoint();
    if (ModelLease* lease = std::exchange(lease_, nullptr)) lease->Close();
  }

  // Once the agent has run, a request may fail for what it left, and that is its score.
  StepResult RunStep(const Step& step) try {
    if (std::string problem = SetUp(step); !problem.empty()) {
      if (!trial_.agent_run) Fail("{}", problem);
      broken_ = true;
      return {.problem = std::move(problem)};
    }
    RunAgent(step);
    if (&step == &definition_.steps.back()) CloseModel();
    if (definition_.swebench) driver_.DestroySandbox(kAgentSandbox);  // No service of its own is tested.
    if (Halted()) return {.problem = "not reached: a tripwire halted the trial"};
    for (const Collector& collector : step.collectors) {
      const CommandPointer command =
          driver_.Start(hosts_.SandboxOf(collector.host), {"sh", "-c", collector.line}, collector.phase);
      driver_.AwaitEnd(*command, "collecting", collector.phase.timeout_sec);
    }
    if (trial_.verifier.learns) NoteChanges(step);
    if (definition_.swebench) {
      if (AppliesAPatch() && !command_->Succeeded()) return {.problem = "the patch does not apply"};
      const Patch& patch = verifier_.MakePatch(step);
      if (!patch.problem.empty()) return {.problem = patch.problem};
      trial_.submission = {{{swebench::kPatchFile, {EntryKind::kFile, patch.text}}}, patch.dropped};
    } else {
      KeepFiles(step);
    }
    const Grader* scorer = second_.Acquire();
    if (scorer == nullptr) return verifier_.Run(step, trial_.verifier.view);
    return VerifyFromSecondMachine(driver_, *scorer, backend_.HelpersPath(), step, trial_, verifier_.outcomes);
  } catch (const RequestError& error) {
    // The verifier's user may be one that the solution adds, and that only a weaker view has.
    if (!trial_.agent_run || (trial_.verifier.learns && error.code != kNotFoundCode)) throw;
    broken_ = true;
    driver_.CloseEndpoint();
    return {.problem = fmt::format("what the agent left cannot be verified: {}", error.what())};
  }

  // What went wrong, or nothing.
  std::string SetUp(const Step& step) {
    driver_.store_is_open = !step.agent.offline;
    const std::string directory = hosts_.DirectoryOf(hosts_.main());
    if (!step.files.empty()) driver_.Place(kAgentSandbox, directory, step.files);
    if (step.files.contains("setup.sh")) {
      const Phase phase{.timeout_sec = kSetupSec, .user = step.agent.user};
      const CommandPointer setup =
          driver_.Start(kAgentSandbox, {"bash", std::filesystem::path(directory) / "setup.sh"}, phase);
      driver_.AwaitEnd(*setup, "a step's setup.sh", kSetupSec);
      if (!setup->Succeeded()) return "setup.sh " + setup->DescribeEnd();
    }
    const std::string illness = step.health ? hosts_.AwaitHealth(kAgentSandbox, *step.health) : "";
    return illness.empty() ? "" : "the health check " + illness;
  }

  // The solution's, a prediction's or a bundle's.
  bool AppliesAPatch() const { return definition_.swebench && (agent_.sees_solution || agent_.argv.empty()); }

  void RunAgent(const Step& step) {
    driver_.Place(kAgentSandbox, kInstructionFolder, {{"instruction.md", {EntryKind::kFile, step.instruction}}});
    Phase phase = step.agent;
    phase.variables = request_.environment;
    Words argv = agent_.argv;
    if (AppliesAPatch()) {
      driver_.Place(kAgentSandbox, kSolutionDir,
                    agent_.sees_solution ? step.solution.value() : agent_.whole.value_or(agent_.overlay));
      argv = ApplyPatch(fmt::format("{}/{}", kSolutionDir, swebench::kPatchFile));
    } else if (agent_.sees_solution) {
      const bool bench = definition_.is_terminal_bench;
      driver_.Place(kAgentSandbox, bench ? "/oracle" : kSolutionDir, step.solution.value(), /*fresh=*/true);
      argv = bench ? Words{"bash", "/oracle/solution.sh"} : Words{"bash", "-c", "/solution/solve.sh"};
      phase.variables.insert(definition_.solution_variables.begin(), definition_.solution_variables.end());
      phase.variables.emplace("DEBIAN_FRONTEND", "noninteractive");
    }
    const int64_t launched_unix_ms = UnixMilliseconds();
    command_.reset();
    if (lease_ != nullptr) driver_.OpenEndpoint(*lease_, command_);
    command_ = driver_.Start(kAgentSandbox, argv, phase);
    driver_.AwaitEnd(*command_, "running the agent", phase.timeout_sec);
    driver_.CloseEndpoint();

    if (!trial_.agent_run) trial_.agent_run.emplace().launched_unix_ms = launched_unix_ms;
    AgentRun& run = trial_.agent_run.value();
    Outcome outcome = command_->outcome.value();
    outcome.wall_sec += run.outcome.wall_sec;
    outcome.cpu_sec += run.outcome.cpu_sec;
    if (const Outcome* end = driver_.EndOf(kAgentSandbox)) outcome.end = end->end;
    run.outcome = std::move(outcome);
    Append(run.out, command_->out, task_.agent_policy.limits);
    Append(run.err, command_->err, task_.agent_policy.limits);
  }

  // For the evidence.
  void KeepFiles(const Step& step) {
    driver_.Pause(kAgentSandbox);
    Words paths = verifier_.Roots(step);
    if (const std::string directory = hosts_.DirectoryOf(hosts_.main()); directory != "/")
      paths.push_back(directory.substr(1));
    TreeCollector files = driver_.Get(kAgentSandbox, paths, kMaxAddedBytes, kMaxAddedEntries);
    for (const auto& decoy : task_.agent_policy.decoys) files.tree.erase(decoy.first.substr(1));
    trial_.submission = {std::move(files.tree), std::move(files.dropped)};
    driver_.Resume(kAgentSandbox);
  }

  // For `prepare`.
  void NoteChanges(const Step& step) {
    driver_.Pause(kAgentSandbox);
    std::ranges::move(driver_.Changes(kAgentSandbox, std::nullopt, true), std::back_inserter(trial_.verifier.by_agent));
    std::ranges::move(verifier_.Roots(step), std::back_inserter(trial_.verifier.roots));
    driver_.Resume(kAgentSandbox);
  }

  bool Passes(const std::vector<StepResult>& results) const {
    return results.size() == definition_.steps.size() && results.back().problem.empty() &&
           MainReward(Combine(results, definition_)) >= 1;
  }

  std::string WhyUnresolved(const CheckRun& run) const {
    if (run.canaries.passed != 0) return "tests that must fail were reported as passed";
    if (run.canaries.missing != 0) return "tests that must fail were left out of the log";
    return Printable(VerdictAsOne(run.tests, task_.checks.at(0).tests.names).reason, kMaxReasonBytes);
  }

  Verdict Judge() const {
    Verdict verdict{.passed = Passes(results_), .assisted = IsAssisted(definition_, trial_.verifier.view)};
    for (size_t i = 0; i < results_.size(); ++i) {
      const StepResult& result = results_[i];
      verdict.seconds += result.seconds;
      const bool is_short = !result.problem.empty() || MainReward(result.rewards) < 1 || i + 1 == results_.size();
      if (verdict.passed || !verdict.reason.empty() || !is_short) continue;
      const std::string& step = definition_.steps[i].name;
      verdict.reason =
          (step.empty() ? "" : "step " + Printable(step, 100) + ": ") +
          (result.problem.empty() ? fmt::format("the reward is {}", MainReward(result.rewards)) : result.problem);
      if (definition_.swebench && result.problem.empty()) verdict.reason = WhyUnresolved(result.command);
      verdict.log = result.log;
      verdict.timed_out = result.timed_out;
    }
    return verdict;
  }

  // Only the last step can be verified again, for each step builds on the one before.
  void CrossCheck(CheckRun& run) {
    std::vector<StepResult> results = results_;
    try {
      std::optional<StepResult> again = verifier_.CrossCheck(definition_.steps.back());
      if (!again) return;
      results.back() = std::move(*again);
    } catch (const RequestError& error) {
      results.back() = {.problem = error.what()};
    }
    trial_.verifier.unguarded_reward = MainReward(Combine(results, definition_));
    trial_.unguarded_passed = Passes(results) ? 1 : 0;
    run.unguarded = {Passes(results)};
  }

  void Conclude() {
    VerifierRun& record = trial_.verifier;
    CheckRun run = results_.back().command;
    run.verdicts.Add(Judge());
    if (const Rewards rewards = Combine(results_, definition_); !rewards.empty()) record.reward = MainReward(rewards);
    for (size_t i = 0; i < results_.size(); ++i) {
      record.steps.push_back({{"name", definition_.steps[i].name}, {"rewards", results_[i].rewards}});
      std::ranges::copy(results_[i].put_back, std::back_inserter(run.put_back));
    }
    std::vector<Outcome> others = verifier_.outcomes;
    run.scorer = others.empty() ? Outcome{.end = "stopped", .violations = {}} : others.back();
    run.scorer.violations.clear();
    Outcome& outcome = trial_.agent_run.value().outcome;
    if (const Outcome* end = driver_.EndOf(kAgentSandbox); end != nullptr && end->end == "violation")
      outcome.end = end->end;
    const bool all_ran = results_.size() == definition_.steps.size() && !broken_;
    const bool checks_again = trial_.cross_check && all_ran && !Halted() && !Passes(results_);
    try {
      if (checks_again) CrossCheck(run);
      const Outcome own = hosts_.Stop(others);
      outcome.uid = own.uid;
      outcome.violations = own.violations;
      outcome.supervisor_peak_kb = own.supervisor_peak_kb;
      if (own.end == "violation" && !checks_again) outcome.end = own.end;
      std::ranges::move(store_.Finish(), std::back_inserter(record.downloads));
    } catch (const std::exception& error) {
      // It runs beside the agent's daemons, which must not get their agent another attempt.
      if (!checks_again) throw;
      trial_.warnings.push_back("the cross-check failed: " + Printable(error.what()));
      outcome.violations = ViolationsIn(trial_.events.kept);
    }
    for (const Outcome& other : others) {
      std::ranges::copy(other.violations, std::back_inserter(run.runners.violations));
      run.runners.halted = run.runners.halted || other.end == "violation";
    }
    trial_.checks.push_back(std::move(run));
  }

  const Task& task_;
  const Definition& definition_;
  const Backend& backend_;
  ScorerMachine& second_;
  const Agent& agent_;
  ModelLease* lease_;  // Null once it is closed.
  Trial& trial_;
  AgentRequest request_;  // Only its binds and its variables.
  DownloadStore store_;
  Driver driver_;
  Hosts hosts_;
  Verifier verifier_;
  CommandPointer command_;  // The agent's.
  std::vector<StepResult> results_;
  bool broken_ = false;  // No further step can run.
};

}  // namespace

void RunContainerTrial(const Grader& grader, const Backend& backend, ScorerMachine& second, const Agent& agent,
                       ModelLease* lease, Trial& trial) {
  std::string& view = trial.verifier.view;
  if (view.empty() || (grader.task.IsSweBench() && view != kUnguardedView)) view = grader.task.prepared->view;
  ContainerTrial(grader, backend, second, agent, lease, trial).Run();
  if (lease != nullptr && !trial.Halted()) RequireWholeBudget(trial);
}

// A separate verifier gets the agent's artifacts in every view.
bool IsAssisted(const Definition& definition, const std::string& view) {
  return view != kNetworkView ||
         std::ranges::any_of(definition.steps, [](const Step& step) { return step.separate.has_value(); });
}

double LongestSec(const Definition& definition) {
  double seconds = 0;
  for (const Step& step : definition.steps)
    seconds += 2 * kSetupSec + step.agent.timeout_sec + step.verifier.timeout_sec;
  return seconds;
}

}  // namespace proctor::containers
