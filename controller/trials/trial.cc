#include "controller/trials/trial.h"

#include <algorithm>
#include <array>
#include <ctime>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/host/wall_clock.h"
#include "common/text/text.h"
#include "controller/containers/container_trial.h"
#include "controller/trials/cross_check.h"
#include "controller/trials/equip.h"
#include "controller/trials/fair_chance.h"
#include "controller/trials/grading.h"
#include "controller/trials/machine_spec.h"
#include "controller/trials/split_vm.h"
#include "controller/trials/supervision.h"
#include "controller/trials/transfer.h"

namespace proctor {
namespace {

constexpr double kBootSlackSec = 600;
constexpr double kHarmlessOutageSec = 15;

// A trial's token must not expire while its machine is made ready or is out of reach, or while its agent is held.
double TokenSeconds(const Task& task, double time_scale) {
  const Policy& policy = task.agent_policy;
  return kBootSlackSec + Session::kMaxOutageSec + (task.packages.empty() ? 0 : Session::kMaxInstallSec) +
         TransferSeconds(Measure(task.workspace, "")) +
         (task.container ? containers::LongestSec(*task.container) : policy.limits.wall_sec) * time_scale +
         (policy.on_violation == Response::kHold ? kMaxHolds * policy.hold_sec : 0);
}

// The guest's clocks go on while an agent waits for its model, or a scorer for its verdicts to be collected.
void RefuseOutageAsScore(const Task& task, const Trial& trial, double agent_outage_sec, double grading_outage_sec) {
  if (trial.Solved(task) || trial.Halted()) return;
  if (trial.model_use && trial.agent_run) {
    const Outcome& outcome = trial.agent_run->outcome;
    const bool failed =
        outcome.end == "timeout" || outcome.gave_up_a_call || (outcome.end == "exited" && outcome.exit_code != 0);
    agent_outage_sec -= trial.model_use->longest_stall_sec;  // We waited for the relay, which has a rule of its own.
    if (failed && agent_outage_sec > std::min(kHarmlessOutageSec, outcome.wall_sec / 2)) {
      Fail("the machine was out of reach for {:.0f} s, and the agent failed, gave up a call or ran out of time",
           agent_outage_sec);
    }
  }
  const auto timed_out = [](const CheckRun& check) { return check.scorer.end == "timeout"; };
  if (grading_outage_sec > kHarmlessOutageSec && std::ranges::any_of(trial.checks, timed_out)) {
    Fail("the machine was out of reach for {:.0f} s, and the scorer ran out of time", grading_outage_sec);
  }
  // Between two machines, any case waits for an outage to end, and a verifier's requests do.
  const auto case_timed_out = [](const CheckRun& check) { return check.verdicts.timed_out(); };
  if (trial.scorer_machine && grading_outage_sec > 0 &&
      (task.container || std::ranges::any_of(trial.checks, case_timed_out)))
    Fail("a machine was out of reach for {:.0f} s, and a case that may have waited for it failed", grading_outage_sec);
}

// What an `agent` request sends after its sandbox has ended. All are open at once, because one may overtake another.
struct AgentStreams {
  explicit AgentStreams(Streams& streams)
      : out(streams, "stdout", kBulkWindowBytes),
        err(streams, "stderr", kBulkWindowBytes),
        submission(streams, "submission", kBulkWindowBytes),
        hashes(streams, "hashes", kBulkWindowBytes) {}

  Stream out;
  Stream err;
  Stream submission;
  Stream hashes;
};

Submission ReceiveSubmission(Session& session, AgentStreams& streams, const Task& task, const Tree& start) {
  const Folder size = Measure(start, "");
  const Folder budget{"", size.bytes + kMaxAddedBytes, size.entries + kMaxAddedEntries};
  session.BeginStage("sending the submission", TransferSeconds(budget));
  TreeCollector result(budget.bytes, budget.entries);
  ReceiveTree(session, streams.submission, result);
  RemoveDecoys(task.agent_policy, start, result.tree);
  if (!task.writable) return MakeSubmission(task, std::move(result.tree), std::move(result.dropped));
  TreeCollector hashes(budget.entries * kPageBytes, budget.entries);
  ReceiveTree(session, streams.hashes, hashes);
  return MakeSubmission(task, std::move(result.tree), std::move(result.dropped), &hashes);
}

// Throws if the trial has no score.
void Score(const Grader& grader, Backend& backend, const Agent& agent, ModelLease* lease, Trial& trial) {
  const Task& task = grader.task;
  Session& session = grader.session;
  session.TakeOutageSec();
  trial.machine_before = backend.Fingerprint();
  trial.facts = session.facts();
  ScorerMachine second(grader, backend, trial);
  if (task.container) {
    containers::RunContainerTrial(grader, backend, second, agent, lease, trial);
  } else if (agent.argv.empty()) {
    trial.submission = Overlay(task, agent);
  } else {
    RunAgent(session, backend, task, agent, lease, grader.handler, trial);
  }
  if (lease != nullptr && lease->expired() && !trial.Halted())
    Fail("the machine was so slow that the model's token expired");
  const double agent_outage_sec = session.TakeOutageSec();
  if (!trial.Halted() && !task.container) {
    Grader both = grader;
    both.scorer = second.Acquire();
    Grade(both, trial.submission.value().files, trial.checks);
  }
  RefuseOutageAsScore(task, trial, agent_outage_sec, session.TakeOutageSec() + second.Conclude());
  if (lease != nullptr && !trial.Halted()) {
    const std::string fault = ModelFault(agent, trial, trial.Solved(task));
    trial.model_unusable = !fault.empty();
    if (trial.model_unusable) Fail("{}", fault);
  }
  trial.machine_after = backend.Fingerprint();
  if (trial.machine_after != trial.machine_before)
    Fail("the machine's image or configuration changed during the trial");
}

}  // namespace

Submission Overlay(const Task& task, const Agent& agent) {
  Tree result = agent.whole.value_or(task.workspace);
  for (const auto& [path, entry] : agent.overlay) Put(result, path, entry);
  return MakeSubmission(task, std::move(result), agent.left_out);
}

void RunAgent(Session& session, const Backend& backend, const Task& task, const Agent& agent, ModelLease* lease,
              EventHandler& handler, Trial& trial) {
  auto [request, inputs] = Equip(backend, task, agent, lease, trial.time_scale);
  request.image = RootOf(task, session);
  session.BeginStage("receiving the request", kStageSlackSec);
  session.Request("agent", request);
  for (size_t i = 0; i < inputs.size(); ++i) SendTree(session, i, inputs[i].files, inputs[i].what);

  session.BeginStage("running the agent", request.limits.wall_sec + kStageSlackSec);
  AgentRun run;
  run.launched_unix_ms = UnixMilliseconds();
  AgentStreams streams(session.streams());
  run.outcome = SuperviseAgent(session, handler, lease, trial.time_scale);
  if (lease != nullptr) lease->Close();
  run.out = ReceiveOutput(session, streams.out, request.limits);
  run.err = ReceiveOutput(session, streams.err, request.limits);
  if (run.outcome.end == "stopped" && !trial.OutOfBudget()) Fail("the guest stopped the agent unasked");
  trial.agent_run = std::move(run);
  if (trial.agent_run->outcome.end == "timeout") session.RequireTimeWasGiven(request.limits.wall_sec);

  trial.submission = ReceiveSubmission(session, streams, task, inputs.at(0).files);
  if (lease != nullptr && !trial.Halted()) RequireWholeBudget(trial);
}

void RequireWholeBudget(const Trial& trial) {
  if (trial.OutOfBudget() && trial.model_use.value().short_funded)
    Fail("attempts that were cut short left it less than its caps, and that was too little");
}

std::vector<std::string> Output::LastLines(size_t bytes) const {
  const std::string_view text = TrimRight(tail.empty() ? kept : tail);
  std::vector<std::string> lines;
  for (const std::string& line : Split(text.substr(text.size() - std::min(text.size(), bytes)), '\n')) {
    if (!TrimRight(line).empty()) lines.emplace_back(TrimRight(line));
  }
  return lines;
}

bool Trial::Halted() const {
  return (agent_run && agent_run->outcome.end == "violation") || std::ranges::any_of(checks, &CheckRun::Halted);
}

size_t Trial::Passed() const {
  size_t passed = 0;
  for (const CheckRun& check : checks) passed += check.verdicts.Passed();
  return error || Halted() || std::ranges::any_of(checks, &CheckRun::Cheated) ? 0 : passed;
}

bool Trial::Assisted(const Task& task) const {
  if (task.container) return containers::IsAssisted(*task.container, verifier.view);
  return task.HasCommandCheck() ||
         std::ranges::any_of(checks, [](const CheckRun& check) { return check.verdicts.assisted(); });
}

void RunTrial(Backend& backend, const Task& task, const Agent& agent, Trial& trial, ModelAccess* model,
              Operator* listener) {
  trial.agent = agent.name;
  if (agent.folder) trial.agent_sha256 = agent.folder->sha256;
  trial.isolation = backend.Isolation();
  trial.started_at = UtcNow("%FT%TZ");
  for (const TaskCheck& check : task.checks) {
    if (trial.error || check.problem.empty()) continue;
    trial.error = Printable(check.problem);
    trial.suite_is_broken = true;
  }
  if (trial.cross_check && backend.scorers() != nullptr) trial.error = "the cross-check cannot be split";
  if (trial.error) return;

  double started = Now();
  bool scored = false;
  bool sound = false;
  try {
    std::optional<ModelLease> lease;
    if (model != nullptr) {
      // Nobody can change which models a named agent calls for its chores. The author of a command can.
      const bool map_models = agent.recipe.has_value();
      lease.emplace(*model, trial.mode, map_models, TokenSeconds(task, trial.time_scale), trial.model_use);
      started = Now();  // It may have waited for other trials' budget.
    }
    Session& session = backend.Acquire(MachineSpecOf(task), task.workspace);
    Operator nobody;
    EventHandler handler(session, listener != nullptr ? *listener : nobody, task.agent_policy.hold_sec, trial.events);
    Score({session, handler, task, trial.time_scale, trial.watches_state, trial.makes_ahead}, backend, agent,
          lease ? &*lease : nullptr, trial);
    scored = true;
    if (trial.cross_check && !trial.Halted() && !task.container) {
      EventRecords unkept;
      EventHandler quiet(session, nobody, /*hold_sec=*/0, unkept);
      CrossCheck({session, quiet, task, trial.time_scale}, trial);
    }
    sound = trial.warnings.empty();
  } catch (const BudgetUnavailable& error) {
    trial.unfunded = true;
    trial.error = fmt::format("not started: {}", error.what());
    return;
  } catch (const std::exception& error) {
    // A halt fixes the score, so no later fault may earn its agent another attempt.
    if (scored || trial.Halted()) {
      trial.warnings.push_back((scored ? "the cross-check failed: " : "after the halt: ") + Printable(error.what()));
    } else {
      trial.error = Printable(error.what());
    }
  }
  trial.machine = backend.description();
  backend.Release(sound);
  trial.seconds = Now() - started;
}

std::string UtcNow(const char* format) {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), format, ::gmtime_r(&now, &parts))};
}

}  // namespace proctor
