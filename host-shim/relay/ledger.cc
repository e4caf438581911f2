#include "host-shim/relay/ledger.h"

#include <ctime>

namespace proctor {
namespace {

constexpr int64_t kLedgerFormat = 1;
constexpr int64_t kTranscriptLifeSec = int64_t{24} * 3600;

constexpr const char* kSchema = R"(
CREATE TABLE trials (
  id TEXT PRIMARY KEY, run TEXT NOT NULL, token_sha256 TEXT NOT NULL UNIQUE, expires INTEGER NOT NULL,
  cap_calls INTEGER NOT NULL, cap_input_tokens INTEGER NOT NULL, cap_output_tokens INTEGER NOT NULL,
  cap_micro_usd INTEGER NOT NULL,
  calls INTEGER NOT NULL DEFAULT 0, input_tokens INTEGER NOT NULL DEFAULT 0, output_tokens INTEGER NOT NULL DEFAULT 0,
  micro_usd INTEGER NOT NULL DEFAULT 0,
  closed INTEGER NOT NULL DEFAULT 0, exhausted TEXT NOT NULL DEFAULT '', refused INTEGER NOT NULL DEFAULT 0);
CREATE TABLE calls (id INTEGER PRIMARY KEY, trial TEXT NOT NULL, micro_usd INTEGER NOT NULL, record TEXT NOT NULL);
CREATE INDEX calls_by_trial ON calls (trial);
CREATE TABLE transcripts (call INTEGER PRIMARY KEY, expires INTEGER NOT NULL, transcript TEXT NOT NULL);
CREATE INDEX transcripts_by_age ON transcripts (expires);
)";

Amounts AmountsAt(const Database::Row& row, int first) {
  return {row.Integer(first), row.Integer(first + 1), row.Integer(first + 2), row.Integer(first + 3)};
}

}  // namespace

int64_t UnixSeconds() { return std::time(nullptr); }

Ledger::Ledger(const std::filesystem::path& path) : database_(path, kSchema, kLedgerFormat) {}

Amounts Ledger::Committed(const std::string& run) {
  Amounts sum;
  database_.Run(
      "SELECT sum(max(calls, live * cap_calls)), sum(max(input_tokens, live * cap_input_tokens)),"
      "  sum(max(output_tokens, live * cap_output_tokens)), sum(max(micro_usd, live * cap_micro_usd))"
      " FROM (SELECT *, NOT closed AND expires >= ?2 AS live FROM trials WHERE ?1 IN (run, ''))",
      {run, UnixSeconds()}, [&](const Database::Row& row) { sum = AmountsAt(row, 0); });
  return sum;
}

Amounts Ledger::Used(const std::string& run) {
  Amounts sum;
  database_.Run("SELECT sum(calls), sum(input_tokens), sum(output_tokens), sum(micro_usd) FROM trials WHERE run = ?",
                {run}, [&](const Database::Row& row) { sum = AmountsAt(row, 0); });
  return sum;
}

std::vector<std::string> Ledger::OpenTrials(const std::string& run) {
  std::vector<std::string> ids;
  database_.Run("SELECT id FROM trials WHERE run = ? AND NOT closed", {run},
                [&](const Database::Row& row) { ids.push_back(row.Text(0)); });
  return ids;
}

void Ledger::AddTrial(const TrialGrant& grant) {
  database_.Transaction(/*durable=*/true, [&] {
    const Amounts& caps = grant.caps;
    const int64_t now = UnixSeconds();
    // What a lapsed trial held may now go to this one, so it must not come back to life if the clock is set back.
    database_.Run("UPDATE trials SET closed = 1 WHERE NOT closed AND expires < ?", {now});
    // They are in the evidence by now, and they are nearly all of the file's size.
    database_.Run("DELETE FROM transcripts WHERE expires < ?", {now});
    database_.Run(
        "INSERT INTO trials (id, run, token_sha256, expires, cap_calls, cap_input_tokens, cap_output_tokens,"
        " cap_micro_usd) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        {grant.trial, grant.run, grant.token_sha256, now + grant.seconds, caps.calls, caps.input_tokens,
         caps.output_tokens, caps.micro_usd});
  });
}

std::optional<TrialRow> Ledger::FindTrial(const std::string& id_or_token_sha256) {
  std::optional<TrialRow> trial;
  database_.Run(
      "SELECT id, cap_calls, cap_input_tokens, cap_output_tokens, cap_micro_usd, calls, input_tokens, output_tokens,"
      " micro_usd, expires, closed, exhausted, refused FROM trials WHERE id = ?1 OR token_sha256 = ?1",
      {id_or_token_sha256}, [&](const Database::Row& row) {
        trial = {row.Text(0),          AmountsAt(row, 1), AmountsAt(row, 5), row.Integer(9),
                 row.Integer(10) != 0, row.Text(11),      row.Integer(12)};
      });
  return trial;
}

void Ledger::SaveTrial(const TrialRow& trial, bool durable) {
  database_.Transaction(durable, [&] { WriteTrial(trial); });
}

int64_t Ledger::AddCall(const TrialRow& trial, const Amounts& charged, const std::string& record) {
  int64_t call = 0;
  database_.Transaction(/*durable=*/charged != Amounts(), [&] {
    WriteTrial(trial);
    call = database_.Integer("INSERT INTO calls (trial, micro_usd, record) VALUES (?, ?, ?) RETURNING id",
                             {trial.id, charged.micro_usd, record});
  });
  return call;
}

// Not durable: if a power cut loses it, the reservation stands, which is more.
void Ledger::UpdateCall(const TrialRow& trial, int64_t call, const Amounts& charged, const std::string& record,
                        const std::string& transcript) {
  database_.Transaction(/*durable=*/false, [&] {
    WriteTrial(trial);
    database_.Run("UPDATE calls SET micro_usd = ?, record = ? WHERE id = ?", {charged.micro_usd, record, call});
    database_.Run("INSERT INTO transcripts VALUES (?, ?, ?)", {call, trial.expires + kTranscriptLifeSec, transcript});
  });
}

std::string Ledger::Records(const std::string& trial) {
  std::string list;
  database_.Run("SELECT record, transcript FROM calls LEFT JOIN transcripts ON call = id WHERE trial = ? ORDER BY id",
                {trial}, [&](const Database::Row& row) {
                  list += (list.empty() ? "" : ",") + row.Text(0);
                  const std::string transcript = row.Text(1);
                  if (!transcript.empty()) list.insert(list.size() - 1, ",\"transcript\":" + transcript);
                });
  return "[" + list + "]";
}

void Ledger::WriteTrial(const TrialRow& trial) {
  const Amounts& used = trial.used;
  database_.Run(
      "UPDATE trials SET calls = ?, input_tokens = ?, output_tokens = ?, micro_usd = ?, closed = max(closed, ?),"
      " exhausted = ?, refused = ? WHERE id = ?",
      {used.calls, used.input_tokens, used.output_tokens, used.micro_usd, int64_t{trial.closed}, trial.exhausted,
       trial.refused, trial.id});
}

}  // namespace proctor
