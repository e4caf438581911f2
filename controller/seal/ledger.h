#pragma once

#include <functional>
#include <vector>

#include "common/base/fd.h"
#include "common/base/json.h"
#include "controller/seal/keys.h"

// RUN/ledger.jsonl. Each line is signed, and holds the hash of the line before. docs/verify.md has the format.
namespace proctor {

inline constexpr const char* kLedgerFile = "ledger.jsonl";

// Its text is the cause alone.
class BrokenChain : public std::runtime_error {
 public:
  BrokenChain(size_t at, const std::string& cause) : std::runtime_error(cause), line(at) {}
  size_t line;
};

// The entries so far, each of which has been checked.
class Chain {
 public:
  explicit Chain(PublicKey key) : key_(std::move(key)) {}

  // Takes a line without its newline. Throws a BrokenChain.
  void Accept(std::string_view line);
  // Takes each whole line that `file` has left. Returns the size of an unfinished last one.
  size_t AcceptFile(int file);
  // The line that would come next.
  std::string Draft(Json entry, const SigningKey& key) const;

  // The SHA-256 of the last line.
  std::string head() const { return hashes.empty() ? std::string(64, '0') : hashes.back(); }

  std::vector<Json> entries;
  std::vector<std::string> hashes;

 private:
  PublicKey key_;
};

// Appends to a run's ledger. Several processes may, if they have the same key.
class LedgerWriter {
 public:
  // Throws an InputError if the ledger that is there is another key's, or damaged.
  LedgerWriter(const std::filesystem::path& run, const SigningKey& key);

  // Keeps other writers out, and reads what they have written, so that `work` can depend on the chain.
  void Exclusively(const std::function<void()>& work);
  // Returns the new head, once the entry is on disk.
  std::string Append(const Json& entry);

  const Chain& chain() const { return chain_; }

 private:
  std::filesystem::path path_;
  const SigningKey& key_;
  Fd file_;
  Chain chain_;
  bool locked_ = false;
};

}  // namespace proctor
