#pragma once

#include "controller/cli/run_loop.h"
#include "controller/evidence/history.h"

namespace proctor {

// One stretch of a run, from its first entry in the ledger to its last: the run folder, the relay and the record.
class Sitting {
 public:
  // Gets all ready that can be refused, but enters nothing. Throws an InputError.
  Sitting(const Options& options, const Plan& plan, const RunPolicies& policies, const PlanSurvey& survey);
  Sitting(const Sitting&) = delete;
  Sitting& operator=(const Sitting&) = delete;

  void Begin(const std::optional<AgentFolder>& agent_folder);
  void Seal(RunEnding ending, RunOutcome& outcome);

  // With what earlier sittings put there.
  RepeatFolder Folder(const std::string& task, int64_t repeat) const;
  size_t TrialsDone() const { return past_ ? past_->trials : 0; }

  // Null without a run folder, or a model.
  RunRecord* record() { return record_ ? &*record_ : nullptr; }
  ModelAccess* model() { return model_ ? &*model_ : nullptr; }
  const Fd& events() const { return events_; }

 private:
  // Removes a run folder that we made and did not come to use.
  struct NewFolder {
    std::filesystem::path path;
    ~NewFolder();
  };

  void FindPast();
  void RequireSameTerms(const PastRun& past) const;
  void OpenModel(const RunCaps& caps);
  std::set<std::string> FilesWritten() const;

  const Options& options_;
  const Plan& plan_;
  Json terms_;
  NewFolder made_;
  Fd hold_;
  std::optional<SigningKey> key_;
  std::optional<History> history_;
  std::optional<PastRun> past_;
  Fd events_;
  std::optional<ModelAccess> model_;
  std::optional<RunRecord> record_;
};

}  // namespace proctor
