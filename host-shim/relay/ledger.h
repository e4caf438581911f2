#pragma once

#include <optional>
#include <string>

#include "host-shim/relay/database.h"
#include "host-shim/relay/settings.h"

namespace proctor {

struct TrialRow {
  std::string id;
  Amounts caps;
  Amounts used;  // A reservation counts in full until it is settled.
  int64_t expires = 0;
  bool closed = false;
  std::string exhausted;  // The cap that was reached, if any.
  int64_t refused = 0;
};

// What the relay must not forget, on disk. It is not for two threads at once. docs/relay.md describes the file.
class Ledger {
 public:
  explicit Ledger(const std::filesystem::path& path);

  // What is spent, plus what open trials may still spend. An empty `run` means all runs.
  Amounts Committed(const std::string& run);
  // What is spent or reserved.
  Amounts Used(const std::string& run);
  std::vector<std::string> OpenTrials(const std::string& run);

  void AddTrial(const TrialGrant& grant);
  std::optional<TrialRow> FindTrial(const std::string& id_or_token_sha256);
  void SaveTrial(const TrialRow& trial, bool durable = false);

  // Both also save `trial`, in the same transaction. A new call that costs something is on the disk at the return.
  int64_t AddCall(const TrialRow& trial, const Amounts& charged, const std::string& record);
  void UpdateCall(const TrialRow& trial, int64_t call, const Amounts& charged, const std::string& record,
                  const std::string& transcript);

  // A JSON list, in order. Each record has its transcript under "transcript".
  std::string Records(const std::string& trial);

  void Close() { database_.Close(); }

 private:
  void WriteTrial(const TrialRow& trial);

  Database database_;
};

int64_t UnixSeconds();

}  // namespace proctor
