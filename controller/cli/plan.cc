#include "controller/cli/plan.h"

#include "common/base/encoding.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "controller/evidence/run_record.h"
#include "controller/proxmox/settings.h"
#include "controller/trials/exposure.h"
#include "host-shim/interrupt.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

void CheckRunFolder(const Options& options, const Plan& plan, const Task& task, int64_t repeats) {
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
std::vector<fs::path> KeyFiles(const Options& options) {
  std::vector<fs::path> files;
  std::error_code unreadable;
  if (fs::exists(OwnKeyFile(), unreadable) || options.signing_key.empty()) files.push_back(OwnKeyFile());
  for (const std::string& file :
       {options.model.relay.key_file, options.model.shared_secret_file, options.signing_key}) {
    if (!file.empty()) files.emplace_back(file);
  }
  if (options.sweep.executor == "slurm") files.push_back(SlurmFolder(options.sweep));
  if (options.backend.name == "proxmox") files.push_back(LoadProxmoxSettings(options.backend.proxmox_file).token_file);
  return files;
}

void RefuseKeysIn(const fs::path& folder, const char* fate, const Options& options) {
  for (const fs::path& key : folder.empty() ? std::vector<fs::path>() : KeyFiles(options)) {
    if (IsWithin(RealPath(key).native(), RealPath(folder).native()))
      Reject("{}: a key must not lie in {}, {}", key.native(), folder.native(), fate);
  }
}

// `verify` fails a folder with anything in it that no run has signed.
void CheckForStrangers(const Options& options, const fs::path& run) {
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

void AddToSurvey(const Task& task, const RunPolicies& policies, PlanSurvey& survey) {
  const Needs needs = NeedsOf(task);
  survey.largest.memory_mb = std::max(survey.largest.memory_mb, needs.memory_mb);
  survey.largest.cpus = std::max(survey.largest.cpus, needs.cpus);
  survey.package_sets.insert(needs.packages);
  survey.may_hold = survey.may_hold || task.agent_policy.on_violation == Response::kHold;
  survey.task_hashes[task.name] = task.Sha256();
  if (task.agent_policy.text != policies.agent.text)
    survey.own_policy_hashes[task.name] = Sha256Hex(task.agent_policy.text);
}

}  // namespace

fs::path RunFolder(const Options& options) {
  if (!options.out.empty()) return options.out;
  return fmt::format("runs/{}-{}", UtcNow("%Y%m%d-%H%M%S"), ::getpid());
}

int64_t Repeats(const Options& options, const Plan& plan, const fs::path& dir) {
  return plan.completions.empty() ? options.repeat : std::ssize(plan.completions.at(TaskName(dir)));
}

size_t TrialsOfAMode(const Options& options, const Plan& plan) {
  size_t count = 0;
  for (const fs::path& dir : plan.tasks) count += static_cast<size_t>(Repeats(options, plan, dir));
  return count;
}

std::vector<fs::path> Secrets(const Options& options, const Plan& plan) {
  std::vector<fs::path> secrets = KeyFiles(options);
  if (!plan.run.empty()) secrets.push_back(plan.run);
  for (const fs::path& dir : plan.tasks)
    secrets.insert(secrets.end(), {dir / "tests", dir / "solution", dir / "mutants"});
  return secrets;
}

// The tasks are not kept: a thousand workspaces need not fit in memory.
PlanSurvey CheckPlan(const Options& options, const Plan& plan, const RunPolicies& policies) {
  RefuseKeysIn(options.submission, "which a runner gets", options);
  RefuseKeysIn(plan.run, "which is for others to check", options);
  PlanSurvey survey;
  std::set<fs::path> binds;
  for (const fs::path& dir : plan.tasks) {
    ThrowIfInterrupted();
    const Task task = LoadTask(dir, policies);
    if (plan.needs_solution && !task.solution) Reject("{}: the oracle needs a solution/ folder", dir.native());
    if (plan.uses_model && !task.agent_policy.loopback) {
      Reject("{}: its agent's policy has no loopback, which the model's endpoint needs", dir.native());
    }
    if (!options.submission.empty()) RefuseSecretsInSubmission(options.submission, plan.run, task);
    if (!plan.run.empty()) CheckRunFolder(options, plan, task, Repeats(options, plan, dir));
    if (!plan.completions.empty()) plan.completions.at(task.name).at(0).Overlay(task);
    for (const fs::path& file : KeyFiles(options)) RefuseSecretInTask(file, "a key", task);
    for (const fs::path& source : BindSources(task)) binds.insert(source);
    AddToSurvey(task, policies, survey);
  }
  if (!plan.run.empty()) CheckForStrangers(options, plan.run);
  const std::vector<fs::path> sources(binds.begin(), binds.end());
  const bool local = options.backend.name == "local";
  for (const fs::path& secret : local ? Secrets(options, plan) : std::vector<fs::path>())
    RefuseBindsThatReach(secret, sources);
  return survey;
}

}  // namespace proctor
