#include "controller/run/progress.h"

#include <unistd.h>

#include "common/model/api.h"
#include "common/text/text.h"
#include "controller/show/screen.h"

namespace proctor {
namespace {

constexpr size_t kShownNotes = 3;
constexpr size_t kShownStderrLines = 5;
constexpr size_t kShownStderrBytes = 1000;
constexpr int kShutdownNoticeDays = 30;

std::vector<std::string> ModelNotes(const ModelUse& use) {
  std::string last_error;
  bool overrun = false;
  bool cap_ignored = false;
  int64_t kept = 0;
  for (const Json& record : use.records) {
    if (record.value("reason", "") != "budget") last_error = record.value("error", last_error);
    overrun = overrun || record.contains("overrun");
    if (record.contains("tokens") && record.at("api") == NameOf(Api::kChat))
      cap_ignored = cap_ignored || record["tokens"].at("output") > record.at("output_cap");
    if (record.at("outcome") == "kept" || record.at("outcome") == "reserved") ++kept;
  }
  std::vector<std::string> notes;
  if (overrun)
    notes.emplace_back("warning: the provider billed more than a call's worst case, so the cap is not hard with it");
  if (cap_ignored) notes.emplace_back("the server ignored the cap on output; it may need --chat-cap-field max_tokens");
  if (kept != 0) notes.push_back(fmt::format("calls charged at their worst case, as no usage came: {}", kept));
  if (!use.exhausted.empty())
    notes.push_back(fmt::format("the trial reached its cap on {}{}", use.exhausted,
                                use.used.calls == 0 ? " before its first call" : ""));
  if (!last_error.empty()) notes.push_back("the last failed call: " + last_error);
  return notes;
}

// How an agent failed, and the end of what it said about that.
std::vector<std::string> AgentNotes(const AgentRun& run) {
  const Outcome& outcome = run.outcome;
  if (outcome.end == "exited" && outcome.exit_code == 0) return {};
  std::vector<std::string> notes = {outcome.end == "oom"       ? "the agent ran out of memory"
                                    : outcome.end == "stopped" ? "the agent was stopped"
                                    : outcome.end != "exited"  ? "the agent ran out of time"
                                    : outcome.signal != 0
                                        ? fmt::format("the agent was killed by signal {}", outcome.signal)
                                        : fmt::format("the agent exited with status {}", outcome.exit_code)};
  const std::vector<std::string> lines = run.err.LastLines(kShownStderrBytes);
  for (size_t i = lines.size() - std::min(lines.size(), kShownStderrLines); i < lines.size(); ++i)
    notes.push_back("stderr: " + lines[i]);
  return notes;
}

// Why a trial fell short, in a few lines.
std::vector<std::string> Notes(const Task& task, const Trial& trial) {
  if (trial.error) {
    // A fault of the model's quotes the agent's last words itself.
    std::vector<std::string> notes;
    if (trial.agent_run && !trial.model_unusable) notes = AgentNotes(*trial.agent_run);
    notes.insert(notes.begin(), *trial.error);
    return notes;
  }
  if (trial.Halted()) return {};
  std::vector<std::string> notes = trial.model_use ? ModelNotes(*trial.model_use) : std::vector<std::string>();
  if (trial.agent_run) std::ranges::move(AgentNotes(*trial.agent_run), std::back_inserter(notes));
  const size_t earlier = notes.size();
  for (const Dropped& item : trial.submission.value().dropped) {
    if (!task.HasVerifier() && notes.size() < earlier + kShownNotes)
      notes.push_back(fmt::format("dropped {}: {}", item.path, item.reason));
  }
  for (const CheckRun& check : trial.checks) {
    for (size_t i = 0; i < std::min(check.put_back.size(), kShownNotes); ++i)
      notes.push_back(fmt::format("put back {}: {}", check.put_back[i].path, check.put_back[i].reason));
    if (check.put_back.size() > kShownNotes)
      notes.push_back(fmt::format("and {} more were put back", check.put_back.size() - kShownNotes));
  }
  const std::vector<Download>& downloads = trial.verifier.downloads;
  const auto lacking = std::ranges::find(downloads, 0, &Download::status);
  if (lacking != downloads.end() && !trial.Solved(task)) {
    notes.push_back(fmt::format(
        "downloads that were not served: {}, first {}{}", std::ranges::count(downloads, 0, &Download::status),
        lacking->url, lacking->outcome == "missed" && trial.store_use == StoreUse::kStoredOnly ? "; see --fetch" : ""));
  }
  size_t failures = 0;
  for (size_t check = 0; check < trial.checks.size(); ++check) {
    for (size_t i = 0; i < task.checks[check].cases.size(); ++i) {
      const Verdict verdict = trial.checks[check].verdicts.At(i);
      if (verdict.passed || ++failures > kShownNotes) continue;
      notes.push_back(fmt::format("failed {}: {}", task.checks[check].cases[i], verdict.reason));
    }
  }
  if (failures > kShownNotes) notes.push_back(fmt::format("and {} more failed", failures - kShownNotes));
  if (const size_t passed = trial.unguarded_passed.value_or(0); passed > trial.Passed())
    notes.push_back(fmt::format("disputed: without the guards it passes {}/{}", passed, task.CaseCount()));
  return notes;
}

void ShowServer(const Json& description, bool is_only_model) {
  const auto model = description.at("model").get<Model>();
  if (model.provider == kReplay) {
    return fmt::print(stderr, "proctor: replaying {}{}\n", Printable(model.name),
                      is_only_model ? "; no model is called" : "");
  }
  const std::string source = description.value("key_source", "");
  fmt::print(stderr, "proctor: {}{} gets {}\n", is_only_model ? "" : "for " + Printable(model.FullName()) + ", ",
             Printable(description.value("upstream", "")),
             source.empty() ? "no key" : "the key from " + Printable(source));
  if (!model.shutdown.empty() && model.shutdown <= DayFromNow(kShutdownNoticeDays))
    fmt::print(stderr, "proctor: warning: {} shuts down on {}\n", Printable(model.FullName()),
               Printable(model.shutdown));
}

}  // namespace

void ShowBudget(const ModelAccess& access, const RunCaps& caps) {
  std::map<std::string, Json> models;
  std::vector<std::string> paid;
  const auto add = [&](const Json& description) {
    const auto model = description.at("model").get<Model>();
    if (models.emplace(model.FullName(), description).second && model.provider != kReplay)
      paid.push_back(model.FullName());
  };
  for (const auto& [label, description] : access.modes()) add(description);
  std::ranges::for_each(access.side_models(), add);
  if (!paid.empty()) {
    fmt::print(stderr, "proctor: {}: the run may spend {}, and each trial {}\n", Printable(Join(paid, ", ")),
               Dollars(caps.run.micro_usd), Dollars(caps.trial.micro_usd));
  }
  for (const auto& [name, description] : models) ShowServer(description, models.size() == 1);
}

std::string Tally(const Task& task, const Trial& trial) {
  return trial.error ? "error" : trial.Halted() ? "halted" : fmt::format("{}/{}", trial.Passed(), task.CaseCount());
}

std::string DescribeTrial(const Task& task, const Trial& trial, const std::string& margin) {
  const std::optional<ModelUse>& use = trial.model_use;
  const std::string bill = !use ? ""
                           : !use->complete
                               ? "; at most " + Dollars(use->used.micro_usd)
                               : fmt::format("; calls {}, cost {}", use->used.calls, Dollars(use->used.micro_usd));
  const std::string text = fmt::format("{}{} in {:.1f} s{}\n", margin, Tally(task, trial), trial.seconds, bill);
  std::vector<std::string> warnings = trial.warnings;
  if (use) warnings.insert(warnings.end(), use->warnings.begin(), use->warnings.end());
  Screen screen(STDERR_FILENO, {.color = "never", .full = true}, margin);
  for (const std::string& warning : warnings) screen.Line("warning: " + Printable(warning, 1200));
  if (trial.mode != "nop" || trial.error) {  // In `validate`, it is meant to fail.
    for (const std::string& note : Notes(task, trial)) screen.Line(Printable(note, 1200));
  }
  return text + screen.Take();
}

}  // namespace proctor
