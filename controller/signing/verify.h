#pragma once

#include <optional>
#include <vector>

#include "controller/signing/keys.h"

namespace proctor {

inline constexpr const char* kManifestFile = "manifest.json";
inline constexpr const char* kManifestSignatureFile = "manifest.sig";
inline constexpr size_t kMaxSignedBytes = size_t{16} << 20;

// The ledger of a run's own relay, or its journal.
inline bool IsBudgetFile(const std::string& name) {
  return name.starts_with("ledger-") && name.find(".sqlite") != std::string::npos;
}

// Of the ledger's entry `seq`. The stamp is signed too, because parts of one can change without breaking it.
inline std::string StampFile(size_t seq) { return "stamp-" + std::to_string(seq) + ".tsr"; }
inline std::string StampSignatureFile(size_t seq) { return "stamp-" + std::to_string(seq) + ".sig"; }

// The cause of a problem that leaves all that is signed as it was.
inline constexpr const char* kWasAdded = "it was added: nothing signed lists it";

struct VerifyOptions {
  std::string head = {};    // If not empty, what the ledger must end in.
  std::string tsa_ca = {};  // If not empty, the head must be stamped by an authority of these.
  bool allow_unfinished = false;
};

struct Verification {
  struct Problem {
    std::string place;  // Within the run folder.
    std::string cause;
  };

  std::vector<Problem> problems;
  std::vector<std::string> notes;
  // Without a problem: what is now known, and what is not.
  std::vector<std::string> checked;
  std::vector<std::string> not_checked;
  size_t trials = 0;
  size_t files = 0;
  std::string head;
  std::optional<std::string> stamped_at;
};

// Checks a run folder, or one repeat's. It takes nothing in it on trust that `key` has not signed.
Verification Verify(const std::filesystem::path& dir, const PublicKey& key, const VerifyOptions& options);

}  // namespace proctor
