#include "controller/cli/progress.h"

#include "common/base/text.h"
#include "common/model/api.h"

namespace proctor {
namespace {

constexpr size_t kShownNotes = 3;

std::vector<std::string> ModelNotes(const ModelUse& use) {
  std::string last_error;
  bool overrun = false;
  int64_t kept = 0;
  for (const Json& record : use.records) {
    if (record.value("reason", "") != "budget") last_error = record.value("error", last_error);
    overrun = overrun || record.contains("overrun");
    if (record.at("outcome") == "kept" || record.at("outcome") == "reserved") ++kept;
  }
  std::vector<std::string> notes;
  if (overrun)
    notes.emplace_back("warning: the provider billed more than a call's worst case, so the cap is not hard with it");
  if (kept != 0) notes.push_back(fmt::format("calls charged at their worst case, as no usage came: {}", kept));
  if (!use.exhausted.empty())
    notes.push_back(fmt::format("the trial reached its cap on {}{}", use.exhausted,
                                use.used.calls == 0 ? " before its first call" : ""));
  if (!last_error.empty()) notes.push_back("the last failed call: " + last_error);
  return notes;
}

// Why a trial fell short, in a few lines.
std::vector<std::string> Notes(const Task& task, const Trial& trial) {
  if (trial.error) return {*trial.error};
  if (trial.Halted()) return {};
  std::vector<std::string> notes = trial.model_use ? ModelNotes(*trial.model_use) : std::vector<std::string>();
  const size_t earlier = notes.size();
  for (const Dropped& item : trial.submission.value().dropped) {
    if (notes.size() < earlier + kShownNotes) notes.push_back(fmt::format("dropped {}: {}", item.path, item.reason));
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
  return notes;
}

}  // namespace

void ShowBudget(const ModelAccess& access, const RunCaps& caps) {
  const Model& model = access.model();
  if (model.provider == kReplay)
    return fmt::print(stderr, "proctor: replaying {}; no model is called\n", Printable(model.name));
  fmt::print(stderr, "proctor: {}: the run may spend {}, and each trial {}\n",
             Printable(model.provider + "/" + model.name), Dollars(caps.run.micro_usd), Dollars(caps.trial.micro_usd));
  const std::string source = access.description().value("key_source", "");
  fmt::print(stderr, "proctor: {} gets {}\n", Printable(access.description().value("upstream", "")),
             source.empty() ? "no key" : "the key from " + Printable(source));
}

std::string Tally(const Task& task, const Trial& trial) {
  return trial.error ? "error" : trial.Halted() ? "halted" : fmt::format("{}/{}", trial.Passed(), task.CaseCount());
}

void ShowProgress(const Task& task, const Trial& trial, const std::string& margin) {
  const std::optional<ModelUse>& use = trial.model_use;
  const std::string bill = !use ? ""
                           : !use->complete
                               ? "; at most " + Dollars(use->used.micro_usd)
                               : fmt::format("; calls {}, cost {}", use->used.calls, Dollars(use->used.micro_usd));
  std::string text = fmt::format("{}{} in {:.1f} s{}\n", margin, Tally(task, trial), trial.seconds, bill);
  if (trial.mode != "nop" || trial.error) {  // In `validate`, it is meant to fail.
    for (const std::string& note : Notes(task, trial)) text += margin + Printable(note, 1200) + "\n";
  }
  fmt::print(stderr, "{}", text);
}

}  // namespace proctor
