#pragma once

#include <mutex>

#include "controller/evidence/comparison.h"
#include "controller/evidence/folder.h"
#include "controller/evidence/head_checkpoint.h"
#include "controller/signing/ledger.h"

namespace proctor {

inline constexpr const char* kSummaryFile = "summary.json";
inline constexpr const char* kPassAtKFile = "pass-at-k.json";

struct RunEnding {
  std::string outcome = "finished";               // Or "interrupted", or "failed".
  std::vector<std::filesystem::path> files = {};  // Further files of the run's, directly in its folder.
  std::string tsa = {};
  std::optional<Amounts> spent = {};  // In all invocations and attempts.
};

// One invocation of a run: its trials' evidence, and its entries in the ledger. Several threads may use it.
class RunRecord {
 public:
  // A run that is resumed keeps its `id`. `begin` says what it is going to do.
  RunRecord(std::filesystem::path run, SigningKey key, std::string id, Json begin);

  // Before the trial has anything to show, so that a bad one cannot be quietly left out. Returns the entry's hash.
  std::string Attempt(const Task& task, const Trial& trial);
  // Stores the trial beside the earlier modes of its repeat.
  void Commit(RepeatFolder& folder, const Task& task, const Trial& trial, const Json& result,
              const std::string& attempt);
  // Enters a trial that an earlier invocation stored in its last moment.
  void Recover(const Json& result, const std::string& manifest_sha256);
  // Returns why the head could not be stamped, or nothing. The run is finalized either way.
  std::string End(const RunEnding& ending);

  // Once no other thread uses it.
  const std::string& head() const { return ledger_.chain().head(); }

 private:
  Json Entry(const char* kind, Json more) const;
  void Hear(const Json& entry);
  void Exclusively(const std::function<void()>& work);
  std::string Append(const Json& entry, bool durable);
  std::string AppendWhileExclusive(const Json& entry, bool durable);

  std::filesystem::path run_;
  SigningKey key_;
  std::string id_;
  std::mutex mutex_;  // For all below.
  Comparison comparison_;
  bool begun_ = false;
  bool displaced_ = false;
  std::optional<HeadCheckpoint> checkpoint_;
  LedgerWriter ledger_;
};

// Marks a run folder as in use, until the descriptor is closed. Runs can share one, but not with a run that resumes.
// Throws an InputError.
Fd HoldRunFolder(const std::filesystem::path& run, bool alone);

std::filesystem::path EvidenceDir(const std::filesystem::path& run, const std::string& task, int64_t repeat);
// True if a task of this name would take the place of one of a run folder's own files.
bool IsReservedName(const std::string& name);

}  // namespace proctor
