#pragma once

#include <SQLiteCpp/Database.h>

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "relay/client/settings.h"

namespace proctor {

struct TrialRow {
  std::string id;
  Amounts caps;
  Amounts used;  // A reservation counts in full until it is settled.
  int64_t expires = 0;
  bool closed = false;
  std::string exhausted;  // The cap that was reached, if any.
  int64_t refused = 0;
  std::string model = {};  // As in its TrialGrant.
  bool map_models = false;
};

// What the relay must not forget, on disk. It is not for two threads at once. docs/relay.md describes the file.
class Ledger {
 public:
  // Creates the file, or checks that it is a ledger of our format. No other process can then open it. Throws an
  // InputError.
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
  std::string Records(const std::string& trial, int64_t skipped = 0);

  // Leaves one file with everything in it. Nothing else may be called afterwards.
  void Close() { database_.reset(); }

 private:
  template <typename... Parameters>
  SQLite::Statement Query(const char* sql, const Parameters&... parameters);
  // All or nothing. It survives a kill in any case, and a power cut only if `durable`.
  void Transact(bool durable, const std::function<void()>& steps);
  void WriteTrial(const TrialRow& trial);

  std::string name_;
  std::optional<SQLite::Database> database_;
  bool has_trial_models_ = false;
};

int64_t UnixSeconds();

}  // namespace proctor
