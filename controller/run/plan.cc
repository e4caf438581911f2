#include "controller/run/plan.h"

#include "backends/proxmox/settings.h"
#include "common/base/error.h"
#include "common/host/interrupt.h"
#include "common/host/real_path.h"
#include "common/text/encoding.h"
#include "common/text/text.h"
#include "controller/containers/preparations.h"
#include "controller/evidence/run_record.h"
#include "controller/run/mode_agents.h"
#include "controller/trials/exposure.h"
#include "controller/trials/listing.h"
#include "controller/trials/machine_spec.h"
#include "controller/trials/split_vm.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

void CheckRunFolder(const RunOptions& options, const Plan& plan, const Task& task, int64_t repeats) {
  RefuseSecretInTask(plan.run, "the run folder", task);
  if (IsReservedName(task.name))
    Reject("{}: a run folder needs this name for itself; rename the task", task.dir.native());
  if (FindInvalidUtf8(task.name) != std::string::npos) Reject("{}: a task's name must be UTF-8", task.dir.native());
  for (int64_t repeat = 1; repeat <= repeats && !options.sweep.resume; ++repeat) {
    const fs::path dir = EvidenceDir(plan.run, task.name, repeat);
    std::error_code unreadable;
    if (fs::exists(dir, unreadable))
      Reject("{}: already holds evidence; choose another --out, or --resume", dir.native());
  }
}

// Also the user's own signing key when this run does not use it.
std::vector<fs::path> KeyFiles(const RunOptions& options) {
  std::vector<fs::path> files;
  std::error_code unreadable;
  if (fs::exists(OwnKeyFile(), unreadable) || options.signing_key.empty()) files.push_back(OwnKeyFile());
  if (!options.signing_key.empty()) files.emplace_back(options.signing_key);
  for (const std::string& file : options.model.KeyFiles()) files.emplace_back(file);
  if (options.sweep.executor == "slurm") files.push_back(SlurmFolder(options.sweep));
  if (options.backend.name == "proxmox") files.push_back(LoadProxmoxSettings(options.backend.proxmox_file).token_file);
  return files;
}

void RefuseKeysIn(const fs::path& folder, const char* fate, const RunOptions& options) {
  for (const fs::path& key : folder.empty() ? std::vector<fs::path>() : KeyFiles(options)) {
    if (IsWithin(RealPath(key).native(), RealPath(folder).native()))
      Reject("{}: a key must not lie in {}, {}", key.native(), folder.native(), fate);
  }
}

// `verify` fails a folder with anything in it that no run has signed.
void CheckForStrangers(const RunOptions& options, const fs::path& run) {
  const fs::path events = options.events.empty() ? "" : RealPath(options.events);
  const bool fits = events.parent_path() == RealPath(run) && !IsReservedName(events.filename()) &&
                    FindInvalidUtf8(events.filename().native()) == std::string::npos;
  if (!events.empty() && IsWithin(events.native(), RealPath(run).native()) && !fits) {
    Reject("--events {}: in the run folder it must lie at the top, under a name of its own", options.events);
  }
  std::error_code unreadable;
  for (const fs::directory_entry& item : fs::directory_iterator(run, unreadable)) {
    const bool of_a_run = item.path().filename().native().starts_with("ledger") || RealPath(item) == events;
    if (!of_a_run && !fs::exists(run / kLedgerFile, unreadable)) {
      return fmt::print(stderr, "proctor: warning: {} is in the run folder, and `verify` will fail until it is moved\n",
                        Printable(item.path().native()));
    }
  }
}

void CheckImages(const RunOptions& options, const Plan& plan, Task& task) {
  const auto runs_nothing = [](const Mode& mode) { return mode.agent.argv.empty(); };
  if (plan.writes_predictions && !task.IsSweBench())
    Reject("{}: --predictions is only for SWE-bench tasks", task.dir.native());
  if (task.IsSweBench() && !options.submission.empty())
    Reject("{}: a SWE-bench task is graded on a patch; use --predictions or --bundle", task.dir.native());
  if (task.HasVerifier() && std::ranges::any_of(plan.modes, runs_nothing))
    Reject("{}: its verifier looks at a whole container, so there are no files to grade; use `proctor run`",
           task.dir.native());
  containers::UsePreparation(task);
  if (task.prepared && !task.prepared->problem.empty())
    fmt::print(stderr, "proctor: warning: {}: `prepare` found that {}\n", Printable(task.name),
               Printable(task.prepared->problem));
  if (task.container && !plan.run.empty())
    RefuseSecretInTask(options.events.empty() ? plan.run : fs::path(options.events), "what a run writes", task);
}

void AddToSummary(const Task& task, const RunPolicies& policies, PlanSummary& summary) {
  const MachineSpec spec = MachineSpecOf(task);
  summary.largest.memory_mb = std::max(summary.largest.memory_mb, spec.memory_mb);
  summary.largest.cpus = std::max(summary.largest.cpus, spec.cpus);
  summary.package_sets.insert(spec.packages);
  summary.machines.push_back(spec);
  summary.may_hold = summary.may_hold || task.agent_policy.on_violation == Response::kHold;
  summary.tasks_to_list += NeedsListing(task) ? 1U : 0U;
  if (!task.pin_places.empty()) summary.tasks_with_pins.push_back(task.dir);
  summary.task_hashes[task.name] = task.Sha256();
  if (task.prepared) summary.preparations[task.name] = task.prepared->sha256;
  if (task.agent_policy.text != policies.agent.text)
    summary.own_policy_hashes[task.name] = Sha256Hex(task.agent_policy.text);
  for (const Policy* policy : {&policies.agent, &task.agent_policy, &task.runner_policy}) {
    if (policy->devices.contains("pts"))
      summary.hashes_without_terminals[Sha256Hex(policy->text)] = Sha256Hex(TextWithoutTerminals(*policy));
  }
}

}  // namespace

fs::path RunFolder(const RunOptions& options) {
  if (!options.out.empty()) return options.out;
  return fmt::format("runs/{}-{}", UtcNow("%Y%m%d-%H%M%S"), ::getpid());
}

int64_t Repeats(const RunOptions& options, const Plan& plan, const fs::path& dir) {
  return plan.completions.empty() ? options.repeat : std::ssize(plan.completions.at(TaskName(dir)));
}

size_t TrialsOfAMode(const RunOptions& options, const Plan& plan) {
  size_t count = 0;
  for (const fs::path& dir : plan.tasks) count += static_cast<size_t>(Repeats(options, plan, dir));
  return count;
}

std::vector<fs::path> Secrets(const RunOptions& options, const Plan& plan) {
  std::vector<fs::path> secrets = KeyFiles(options);
  if (!plan.run.empty()) secrets.push_back(plan.run);
  for (const fs::path& dir : plan.tasks)
    secrets.insert(secrets.end(), {dir / "tests", dir / "solution", dir / "mutants"});
  return secrets;
}

// The tasks are not kept: a thousand workspaces need not fit in memory.
PlanSummary CheckPlan(const RunOptions& options, const Plan& plan, const RunPolicies& policies) {
  RefuseKeysIn(options.submission, "which a runner gets", options);
  RefuseKeysIn(plan.run, "which is for others to check", options);
  PlanSummary summary;
  std::set<fs::path> binds;
  for (const fs::path& dir : plan.tasks) {
    ThrowIfInterrupted();
    Task task = LoadTask(dir, policies, options.values);
    CheckImages(options, plan, task);
    if (options.split_vm) RefuseWhatCannotBeSplit(task, options.verifier);
    MakeRoomForAgents(plan, task);
    if (plan.needs_solution && !task.solution) Reject("{}: the oracle needs a solution/ folder", dir.native());
    for (const Mode& mode : plan.modes) {
      if (mode.agent.recipe && TrimRight(task.instruction).empty())
        Reject("{}: the agent '{}' needs an instruction.md", dir.native(), mode.agent.name);
    }
    if (plan.uses_model && !task.agent_policy.loopback) {
      Reject("{}: its agent's policy has no loopback, which the model's endpoint needs", dir.native());
    }
    if (!options.submission.empty()) RefuseSecretsInSubmission(options.submission, plan.run, task);
    if (!plan.run.empty()) CheckRunFolder(options, plan, task, Repeats(options, plan, dir));
    if (!plan.completions.empty()) plan.completions.at(task.name).at(0).Overlay(task);
    for (const fs::path& file : KeyFiles(options)) RefuseSecretInTask(file, "a key", task);
    for (const fs::path& source : BindSources(task)) binds.insert(source);
    AddToSummary(task, policies, summary);
  }
  if (!plan.run.empty()) CheckForStrangers(options, plan.run);
  const std::vector<fs::path> sources(binds.begin(), binds.end());
  const bool local = options.backend.name == "local";
  for (const fs::path& secret : local ? Secrets(options, plan) : std::vector<fs::path>())
    RefuseBindsThatReach(secret, sources);
  return summary;
}

}  // namespace proctor
