#pragma once

#include "controller/seal/ledger.h"
#include "controller/trials/trial.h"

namespace proctor {

inline constexpr const char* kSummaryFile = "summary.json";
inline constexpr const char* kPassAtKFile = "pass-at-k.json";

struct RunEnding {
  std::string outcome = "finished";               // Or "interrupted", or "failed".
  std::vector<std::filesystem::path> files = {};  // Further files of the run's, directly in its folder.
  std::string tsa = {};
};

// One run's part of a run folder: its trials' evidence, and its entries in the ledger.
class RunRecord {
 public:
  // `plan` says what the run is going to do.
  RunRecord(std::filesystem::path run, SigningKey key, const Json& plan);

  // Before the trial has anything to show, so that a bad one cannot be quietly left out.
  void Attempt(const Task& task, const Trial& trial);
  // Stores the last of `trials`, beside the earlier modes of its repeat. Returns their folder.
  std::filesystem::path Commit(const Task& task, const std::vector<Trial>& trials);
  // Returns why the head could not be stamped, or nothing. The run is sealed either way.
  std::string End(const RunEnding& ending);

  std::string head() const { return ledger_.chain().head(); }

 private:
  Json Entry(const char* kind, Json more) const;

  std::filesystem::path run_;
  SigningKey key_;
  LedgerWriter ledger_;
  std::string id_;
  std::string attempt_;
};

std::filesystem::path EvidenceDir(const std::filesystem::path& run, const Task& task, int64_t repeat);
// True if a task of this name would take the place of one of a run folder's own files.
bool IsReservedName(const std::string& name);

}  // namespace proctor
