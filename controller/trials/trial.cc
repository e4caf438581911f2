#include "controller/trials/trial.h"

#include <algorithm>
#include <array>
#include <ctime>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "common/wire/scorer_control.h"
#include "controller/trials/grading.h"
#include "controller/trials/supervision.h"
#include "controller/trials/transfer.h"

namespace proctor {
namespace {

constexpr double kBootSlackSec = 600;
constexpr double kHarmlessOutageSec = 15;

// At most. A trial's token must not expire while its machine is made ready, or is out of reach.
double SecondsBeforeAgent(const Task& task) {
  return kBootSlackSec + Session::kMaxOutageSec + (task.packages.empty() ? 0 : Session::kMaxInstallSec) +
         TransferSeconds(Measure(task.workspace, ""));
}

void Equip(AgentRequest& request, const Backend& backend, const Agent& agent, const ModelLease* lease,
           double time_scale) {
  request.limits.wall_sec *= time_scale;
  request.limits.cpu_sec *= time_scale;
  request.landlock_canary = agent.landlock_canary;
  request.endpoint = lease != nullptr;
  if (lease != nullptr) request.environment = lease->Environment();
  request.environment["PROCTOR_INSTRUCTION"] = kInstructionPath;
  if (agent.built_in) {
    request.binds[kSandboxHelpersDir] = backend.HelpersPath();
    request.environment["PROCTOR_TIME_SCALE"] = fmt::format("{}", time_scale);
  }
  if (agent.folder) {
    request.binds[kAgentDir] = backend.AgentPath();
    request.environment["PROCTOR_AGENT_DIR"] = kAgentDir;
  }
}

// The guest's clocks go on while an agent waits for its model, or a scorer for its verdicts to be collected.
void RefuseOutageAsScore(const Task& task, const Trial& trial, double agent_outage_sec, double grading_outage_sec) {
  if (trial.Solved(task) || trial.Halted()) return;
  if (trial.model_use && trial.agent_run && agent_outage_sec > kHarmlessOutageSec) {
    const Outcome& outcome = trial.agent_run->outcome;
    if (outcome.end == "timeout" || outcome.gave_up_a_call || (outcome.end == "exited" && outcome.exit_code != 0)) {
      Fail("the machine was out of reach for {:.0f} s, and the agent failed, gave up a call or ran out of time",
           agent_outage_sec);
    }
  }
  const auto timed_out = [](const CheckRun& check) { return check.scorer.end == "timeout"; };
  if (grading_outage_sec > kHarmlessOutageSec && std::ranges::any_of(trial.checks, timed_out)) {
    Fail("the machine was out of reach for {:.0f} s, and the scorer ran out of time", grading_outage_sec);
  }
}

Submission Overlay(const Task& task, const Agent& agent) {
  Tree result = agent.whole.value_or(task.workspace);
  for (const auto& [path, entry] : agent.overlay) Put(result, path, entry);
  return MakeSubmission(task, std::move(result), agent.left_out);
}

}  // namespace

void RunAgent(Session& session, const Backend& backend, const Task& task, const Agent& agent, ModelLease* lease,
              Watch& watch, Trial& trial) {
  const Tree workspace = StartingWorkspace(task);
  const std::filesystem::path instruction_path = kInstructionPath;
  const Tree instruction = {{instruction_path.filename(), {EntryKind::kFile, task.instruction}}};
  AgentRequest request{.policy = task.agent_policy.text,
                       .limits = task.agent_policy.limits,
                       .argv = agent.argv,
                       .workspace = Measure(workspace, kWorkspaceDir),
                       .read_only = {Measure(instruction, instruction_path.parent_path())},
                       .all_writable = !task.writable,
                       .writable = task.writable.value_or(std::vector<std::string>())};
  Equip(request, backend, agent, lease, trial.time_scale);
  if (agent.sees_solution) request.read_only.push_back(Measure(task.solution.value(), kSolutionDir));

  session.BeginStage("receiving the request", kStageSlackSec);
  session.Send({"agent", request});
  SendTree(session, workspace, "the workspace");
  SendTree(session, instruction, "the instruction");
  if (agent.sees_solution) SendTree(session, *task.solution, "the solution");

  session.BeginStage("running the agent", request.limits.wall_sec + kStageSlackSec);
  AgentRun run;
  run.launched_unix_ms = UnixMilliseconds();
  Message first = SuperviseAgent(session, watch, lease, trial.time_scale);
  if (lease != nullptr) lease->Close();
  run.out = ReceiveOutput(session, std::move(first), "stdout", request.limits);
  run.err = ReceiveOutput(session, session.Receive(), "stderr", request.limits);
  run.outcome = ReceiveOutcome(session);
  if (run.outcome.end == "stopped" && !trial.OutOfBudget()) Fail("the guest stopped the agent unasked");
  trial.agent_run = std::move(run);

  const Folder budget{"", request.workspace.bytes + kMaxAddedBytes, request.workspace.entries + kMaxAddedEntries};
  session.BeginStage("sending the submission", TransferSeconds(budget));
  TreeCollector result(budget.bytes, budget.entries);
  DecodeTree([&] { return session.Receive(); }, result);
  RemoveDecoys(task.agent_policy, workspace, result.tree);
  trial.submission = MakeSubmission(task, std::move(result.tree), std::move(result.dropped));
  if (lease == nullptr || trial.Halted()) return;
  if (trial.OutOfBudget() && trial.model_use.value().short_funded)
    Fail("attempts that were cut short left it less than its caps, and that was too little");
  const std::string fault =
      ModelFault(trial.model_use.value(), agent.built_in, trial.agent_run->outcome.end == "timeout");
  trial.model_unusable = !fault.empty();
  if (trial.model_unusable) Fail("{}", fault);
}

bool Trial::Halted() const {
  return (agent_run && agent_run->outcome.end == "violation") || std::ranges::any_of(checks, &CheckRun::Halted);
}

size_t Trial::Passed() const {
  size_t passed = 0;
  for (const CheckRun& check : checks) passed += check.verdicts.Passed();
  return error || Halted() ? 0 : passed;
}

bool Trial::Assisted() const {
  return std::ranges::any_of(checks, [](const CheckRun& check) { return check.verdicts.assisted(); });
}

void RunTrial(Backend& backend, Task& task, const Agent& agent, Trial& trial, ModelAccess* model, Operator* listener) {
  double started = Now();
  trial.agent = agent.name;
  if (agent.folder) trial.agent_sha256 = agent.folder->sha256;
  trial.isolation = backend.Isolation();
  trial.started_at = UtcNow("%FT%TZ");
  try {
    RefuseBrokenSuites(task);  // Before an agent spends anything on it again.
    std::optional<ModelLease> lease;
    if (model != nullptr) {
      const Policy& policy = task.agent_policy;
      const double agent_sec = policy.limits.wall_sec * trial.time_scale +
                               (policy.on_violation == Response::kHold ? kMaxHolds * policy.hold_sec : 0);
      lease.emplace(*model, SecondsBeforeAgent(task) + agent_sec, trial.model_use);
      started = Now();  // It may have waited for other trials' budget.
    }
    Session& session = backend.Acquire(NeedsOf(task), task.workspace);
    session.TakeOutageSec();
    trial.machine_before = backend.Fingerprint();
    trial.facts = session.facts();
    Operator nobody;
    Watch watch(session, listener != nullptr ? *listener : nobody, task.agent_policy.hold_sec, trial.events);
    if (agent.argv.empty()) {
      trial.submission = Overlay(task, agent);
    } else {
      RunAgent(session, backend, task, agent, lease ? &*lease : nullptr, watch, trial);
    }
    if (lease && lease->expired() && !trial.Halted()) Fail("the machine was so slow that the model's token expired");
    const double agent_outage_sec = session.TakeOutageSec();
    Grade(session, watch, task, trial);
    RefuseOutageAsScore(task, trial, agent_outage_sec, session.TakeOutageSec());
    trial.machine_after = backend.Fingerprint();
    if (trial.machine_after != trial.machine_before)
      Fail("the machine's image or configuration changed during the trial");
  } catch (const BudgetUnavailable& error) {
    trial.unfunded = true;
    trial.error = fmt::format("not started: {}", error.what());
    return;
  } catch (const std::exception& error) {
    trial.error = Printable(error.what());
    trial.suite_is_broken = dynamic_cast<const BrokenSuite*>(&error) != nullptr;
  }
  trial.machine = backend.description();
  backend.Release(/*sound=*/!trial.error || trial.suite_is_broken);
  trial.seconds = Now() - started;
}

std::string UtcNow(const char* format) {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), format, ::gmtime_r(&now, &parts))};
}

}  // namespace proctor
