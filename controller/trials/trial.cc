#include "controller/trials/trial.h"

#include <algorithm>
#include <array>
#include <ctime>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "common/wire/scorer_control.h"
#include "controller/trials/endpoint.h"

namespace proctor {
namespace {

// These only bound a machine that has stopped making progress, so they are generous.
constexpr double kStageSlackSec = 180;
constexpr double kSlowestBytesPerSec = 100e3;
constexpr double kBootSlackSec = 600;
constexpr double kRunnerRestartSec = 30;
constexpr size_t kMaxVerdictLine = 6 * (kMaxReasonBytes + 3 * kMaxDetailBytes) + 200;  // An escape takes six bytes.
constexpr size_t kMaxViolationKinds = 1000;

double TransferSeconds(const Folder& folder) {
  return kStageSlackSec + static_cast<double>(folder.bytes + folder.entries * kPageBytes) / kSlowestBytesPerSec;
}

void SendTree(Session& session, const Tree& tree, const char* what) {
  session.BeginStage(fmt::format("receiving {}", what), TransferSeconds(Measure(tree, "")));
  TreeEncoder encoder([&](const Message& message) { session.Send(message); });
  Emit(tree, encoder);
  encoder.End();
}

Output ReceiveOutput(Session& session, Message piece, std::string_view type, const Limits& limits) {
  Output output;
  for (; piece.type == type; piece = session.Receive()) {
    output.kept += piece.bytes;
    if (output.kept.size() > static_cast<size_t>(limits.output_kb) << 10) break;
    if (!piece.fields.contains("total")) continue;
    output.total = piece.fields["total"].get<int64_t>();
    return output;
  }
  Fail("the guest sent malformed {}", type);
}

Outcome ReceiveOutcome(Session& session) {
  auto outcome = session.Expect("outcome").fields.get<Outcome>();
  constexpr std::array<std::string_view, 5> kEnds = {"exited", "timeout", "cpu", "oom", "stopped"};
  if (std::ranges::count(kEnds, outcome.end) == 0 || outcome.violations.size() > kMaxViolationKinds) {
    Fail("the guest sent a malformed outcome");
  }
  return outcome;
}

void Equip(AgentRequest& request, const Backend& backend, const Agent& agent, const ModelLease* lease,
           double time_scale) {
  request.limits.wall_sec *= time_scale;
  request.limits.cpu_sec *= time_scale;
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

void RunAgent(Session& session, const Backend& backend, const Task& task, const Agent& agent, ModelLease* lease,
              Trial& trial) {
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
  Message first = lease != nullptr ? CarryModelTraffic(session, *lease, trial.time_scale) : session.Receive();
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
  trial.submission = MakeSubmission(task, std::move(result.tree), std::move(result.dropped));
  if (lease == nullptr) return;
  const std::string fault =
      ModelFault(trial.model_use.value(), agent.built_in, trial.agent_run->outcome.end == "timeout");
  trial.model_unusable = !fault.empty();
  if (trial.model_unusable) Fail("{}", fault);
}

Submission Overlay(const Task& task, const Agent& agent) {
  Tree result = task.workspace;
  for (const auto& [path, entry] : agent.overlay) Put(result, path, entry);
  return MakeSubmission(task, std::move(result), agent.left_out);
}

CheckRequest Describe(const Task& task, const TaskCheck& check, double time_scale) {
  ScorerPlan plan = check.plan;
  plan.timeout_sec *= time_scale;
  plan.build_timeout_sec *= time_scale;
  // At worst every case needs a new runner, a slow import and all of its own time.
  const double per_case = kRunnerRestartSec + 2 * plan.timeout_sec + kImportGraceSec + kTransferGraceSec;
  const double wall_sec = kInterpreterStartSec + plan.build_timeout_sec +
                          static_cast<double>(check.cases.size()) * per_case +
                          static_cast<double>(Measure(task.tests, "").bytes) * 2 * kTransferSecPerByte;
  const std::vector<std::string> adapter = {"python3", "-Bsu", kSandboxHelpersDir + std::string("/runner/adapter.py")};
  return {DumpJson(plan), check.build, check.command.empty() ? adapter : check.command, wall_sec};
}

CheckRun ReceiveCheck(Session& session, const Task& task, size_t case_count) {
  CheckRun run;
  std::string pending;
  size_t allowance = kMaxDetailedFailures * kMaxVerdictLine + case_count * (6 * kMaxReasonBytes + 200);
  Message message = session.Receive();
  for (; message.type == "verdicts"; message = session.Receive()) {
    if (message.bytes.size() > allowance) Fail("the guest sent more verdicts than there are cases");
    allowance -= message.bytes.size();
    std::vector<std::string> lines = Split(pending + message.bytes, '\n');
    pending = std::move(lines.back());
    lines.pop_back();
    for (const std::string& line : lines) run.verdicts.push_back(ParseJsonObject(line).get<Verdict>());
    if (run.verdicts.size() > case_count) Fail("the guest sent more verdicts than there are cases");
  }
  const Output log = ReceiveOutput(session, std::move(message), "stderr", task.scorer_policy.limits);
  run.scorer = ReceiveOutcome(session);
  run.runners = session.Expect("runners").fields.get<RunnerSummary>();

  // A submission can wear the scorer out, and that must earn it a score and not a retry.
  if (run.scorer.end == "exited" && (run.scorer.exit_code != 0 || run.verdicts.size() != case_count)) {
    Fail("the scorer failed (status {}, signal {}): {}", run.scorer.exit_code, run.scorer.signal,
         Printable(TrimRight(log.kept), 1000));
  }
  Verdict missing;
  missing.reason = fmt::format("not reached: the scorer ran out of {}", run.scorer.end == "oom" ? "memory" : "time");
  run.verdicts.resize(case_count, missing);
  return run;
}

void Grade(Session& session, const Task& task, Trial& trial) {
  const Tree& submission = trial.submission.value().files;
  GradeRequest request{.runner_policy = task.runner_policy.text,
                       .runner_limits = task.runner_policy.limits,
                       .scorer_policy = task.scorer_policy.text,
                       .submission = Measure(submission, kWorkspaceDir),
                       .tests = Measure(task.tests, kSandboxTestsDir),
                       .checks = {}};
  for (const TaskCheck& check : task.checks) request.checks.push_back(Describe(task, check, trial.time_scale));
  session.BeginStage("receiving the request", kStageSlackSec);
  session.Send({"grade", request});
  SendTree(session, submission, "the submission");
  SendTree(session, task.tests, "the tests");
  for (size_t i = 0; i < task.checks.size(); ++i) {
    session.BeginStage("grading", request.checks[i].wall_sec + kStageSlackSec);
    trial.checks.push_back(ReceiveCheck(session, task, task.checks[i].cases.size()));
  }
}

}  // namespace

size_t Trial::Passed() const {
  size_t passed = 0;
  for (const CheckRun& check : checks) {
    passed += static_cast<size_t>(std::ranges::count(check.verdicts, true, &Verdict::passed));
  }
  return error ? 0 : passed;
}

void RunTrial(Backend& backend, const Task& task, const Agent& agent, Trial& trial, ModelAccess* model) {
  const double started = Now();
  trial.agent = agent.name;
  if (agent.folder) trial.agent_sha256 = agent.folder->sha256;
  trial.isolation = backend.Isolation();
  trial.started_at = UtcNow("%FT%TZ");
  try {
    std::optional<ModelLease> lease;
    if (model != nullptr) {
      const double agent_sec = task.agent_policy.limits.wall_sec * trial.time_scale;
      lease.emplace(*model, kBootSlackSec + TransferSeconds(Measure(task.workspace, "")) + agent_sec, trial.model_use);
    }
    Session& session = backend.Acquire(NeedsOf(task));
    trial.facts = session.facts();
    if (agent.argv.empty()) {
      trial.submission = Overlay(task, agent);
    } else {
      RunAgent(session, backend, task, agent, lease ? &*lease : nullptr, trial);
    }
    Grade(session, task, trial);
  } catch (const BudgetUnavailable& error) {
    trial.unfunded = true;
    trial.error = fmt::format("not started: {}", error.what());
    return;
  } catch (const std::exception& error) {
    trial.error = Printable(error.what());
  }
  trial.machine = backend.description();
  backend.Release(/*sound=*/!trial.error);
  trial.seconds = Now() - started;
}

std::string UtcNow(const char* format) {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), format, ::gmtime_r(&now, &parts))};
}

}  // namespace proctor
