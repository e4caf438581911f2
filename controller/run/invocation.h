#pragma once

#include "controller/evidence/history.h"
#include "controller/run/event_stream.h"
#include "controller/run/run_loop.h"

namespace proctor {

// One command's part of a run, from its first entry in the ledger to its last: the run folder, the relay and the
// record.
class Invocation {
 public:
  // Gets all ready that can be refused, but enters nothing. Throws an InputError.
  Invocation(const RunOptions& options, const Plan& plan, const RunPolicies& policies, const PlanSummary& summary);
  Invocation(const Invocation&) = delete;
  Invocation& operator=(const Invocation&) = delete;

  void Begin();
  void Finalize(RunEnding ending, RunOutcome& outcome);

  // With what earlier invocations put there.
  RepeatFolder Folder(const std::string& task, int64_t repeat) const;
  // Whether this invocation makes another attempt at a trial that has this result.
  bool Redoes(const PastResult& result) const;
  size_t TrialsDone() const;

  // Null without a run folder, or a model.
  RunRecord* record() { return record_ ? &*record_ : nullptr; }
  ModelAccess* model() { return model_ ? &*model_ : nullptr; }
  EventStream& events() { return events_.value(); }

 private:
  // Removes a run folder that we made and did not come to use.
  struct NewFolder {
    std::filesystem::path path;
    ~NewFolder();
  };

  void CheckHeadCheckpoint();
  void FindPast();
  // Returns how a release has changed its policies since, in words.
  std::vector<std::string> RequireSameRunSpec(const PastRun& past) const;
  void OpenModel(const ModeModels& models, const RunCaps& caps);
  std::set<std::string> FilesWritten() const;

  const RunOptions& options_;
  const Plan& plan_;
  const PlanSummary& summary_;
  Json spec_;
  bool has_checkpoint_ = true;
  NewFolder made_;
  Fd hold_;
  std::optional<SigningKey> key_;
  std::optional<History> history_;
  std::optional<PastRun> past_;
  std::optional<EventStream> events_;
  std::optional<ModelAccess> model_;
  std::optional<RunRecord> record_;
};

}  // namespace proctor
