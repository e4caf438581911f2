#pragma once

#include <functional>

#include "common/base/fd.h"
#include "common/text/json.h"
#include "controller/signing/keys.h"

// RUN/ledger.jsonl. Each line is signed, and holds the hash of the line before. docs/verify.md has the format.
namespace proctor {

inline constexpr const char* kLedgerFile = "ledger.jsonl";
inline constexpr size_t kMaxLedgerLineBytes = size_t{16} << 20;

// Its text is the cause alone.
class BrokenChain : public std::runtime_error {
 public:
  BrokenChain(size_t at, const std::string& cause) : std::runtime_error(cause), line(at) {}
  size_t line;
};

// Checks a ledger's entries in turn. It keeps none of them: its listener takes what it needs.
class Chain {
 public:
  using Listener = std::function<void(const Json& entry, const std::string& hash)>;

  explicit Chain(PublicKey key, Listener listener = {}) : key_(std::move(key)), listener_(std::move(listener)) {}

  // Takes a line without its newline. Throws a BrokenChain.
  void Accept(std::string_view line);
  // Takes each whole line that `file` has left. Returns the size of an unfinished last one.
  size_t AcceptFile(int file);
  // The line that would come next.
  std::string Draft(Json entry, const SigningKey& key) const;

  // The SHA-256 of the last line.
  const std::string& head() const { return head_; }
  size_t size() const { return size_; }

 private:
  friend class LedgerWriter;

  void Extend(const Json& entry, std::string_view line);

  PublicKey key_;
  Listener listener_;
  std::string head_ = std::string(64, '0');
  size_t size_ = 0;
};

// Appends to a run's ledger. Several processes may, if they have the same key. It is not for two threads at once.
class LedgerWriter {
 public:
  // Throws an InputError if the ledger that is there is another key's, or damaged.
  LedgerWriter(const std::filesystem::path& run, const SigningKey& key, Chain::Listener listener);

  // Keeps other writers out, and reads what they have written, so that `work` can depend on the chain.
  void Exclusively(const std::function<void()>& work);
  // Returns the new head. A `durable` entry is on disk by then, with all before it.
  std::string Append(const Json& entry, bool durable = true);

  const Chain& chain() const { return chain_; }

 private:
  std::filesystem::path path_;
  const SigningKey& key_;
  Fd file_;
  Chain chain_;
  bool locked_ = false;
};

}  // namespace proctor
