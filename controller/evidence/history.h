#pragma once

#include <optional>

#include "controller/evidence/run_record.h"
#include "controller/signing/contents.h"

namespace proctor {

// What decides whether a trial that has a result is tried again.
struct PastResult {
  // From a result, or its entry in the ledger.
  explicit PastResult(const Json& trial);

  bool is_error;
  bool ran;  // It had a machine.
  Amounts used;
};

// A run, as its invocations so far have left it.
struct PastRun {
  std::string id;
  Json begin;  // Its latest such entry.
  std::set<std::string> modes_attempted = {};
  std::map<std::string, PastResult> results = {};  // By folder and mode: the latest.
  Amounts confirmed = {};                          // The least that the relay's ledger must have.
  std::string checkpoint = {};  // The hash of an entry that it is known to have made, until that is found.
  bool finished = false;
  bool stamped = false;

  Amounts Billed() const;  // To the `results`.
};

// What --resume finds in a run folder, which nobody else may be using.
class History {
 public:
  // Throws an InputError unless all that is signed there verifies, so that no change gets a new signature.
  History(std::filesystem::path run, const PublicKey& key);

  // The latest first.
  const std::vector<PastRun>& runs() const { return runs_; }
  const std::string& head() const { return head_; }

  // Throws an InputError if another's folder lies where this run is to put one of a task's repeats.
  void RefuseOthers(const std::string& run_id, const std::string& task, int64_t repeats) const;
  // As the ledger has it.
  RepeatFolder Folder(const std::string& task, int64_t repeat) const;

  // Removes what killed runs were in the middle of writing.
  void ClearLeftovers() const;
  // Enters the trials that `past` stored, but did not live to enter.
  void Recover(PastRun& past, RunRecord& record, const PublicKey& key);

 private:
  void Hear(const Json& entry, const std::string& hash);
  void FinishSwaps() const;

  std::filesystem::path run_;
  Contents contents_;
  std::map<std::string, std::string> owners_;  // By folder: the run that last attempted it.
  std::vector<PastRun> runs_;
  std::string head_;
};

}  // namespace proctor
