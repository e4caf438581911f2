#include "relay/ledger.h"

#include <SQLiteCpp/Transaction.h>
#include <SQLiteCpp/VariadicBind.h>
#include <fcntl.h>
#include <sqlite3.h>

#include <ctime>

#include "common/base/error.h"
#include "common/base/fd.h"

namespace proctor {
namespace {

constexpr int64_t kApplicationId = 0x50524F43;  // "PROC".
constexpr int64_t kLedgerFormat = 1;
constexpr int kHandoverMs = 1000;  // The relay of a run that was just killed may still be closing the file.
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

// Made with the first trial that needs it, because merely opening a ledger that a run has signed must not change it.
constexpr const char* kTrialModels =
    "CREATE TABLE IF NOT EXISTS trial_models (trial TEXT PRIMARY KEY, model TEXT NOT NULL, map_models INTEGER NOT "
    "NULL)";

Amounts AmountsAt(const SQLite::Statement& row, int first) {
  return {row.getColumn(first), row.getColumn(first + 1), row.getColumn(first + 2), row.getColumn(first + 3)};
}

Amounts SumsOf(SQLite::Statement query) { return query.executeStep() ? AmountsAt(query, 0) : Amounts(); }

}  // namespace

int64_t UnixSeconds() { return std::time(nullptr); }

template <typename... Parameters>
SQLite::Statement Ledger::Query(const char* sql, const Parameters&... parameters) {
  SQLite::Statement query(database_.value(), sql);
  SQLite::bind(query, parameters...);
  return query;
}

void Ledger::Transact(bool durable, const std::function<void()>& steps) try {
  database_.value().exec(durable ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL");
  SQLite::Transaction transaction(*database_);
  steps();
  transaction.commit();
} catch (const SQLite::Exception& error) {
  Fail("{}: {}", name_, error.what());
}

Ledger::Ledger(const std::filesystem::path& path) try : name_(path) {
  Open(path, O_RDWR | O_CREAT, 0600);  // SQLite would let others read it.
  SQLite::Database& database =
      database_.emplace(std::filesystem::absolute(path).native(), SQLite::OPEN_READWRITE, kHandoverMs);
  database.exec("PRAGMA locking_mode = EXCLUSIVE; PRAGMA fullfsync = ON; BEGIN EXCLUSIVE; COMMIT");
  const auto integer = [&](const char* sql) { return database.execAndGet(sql).getInt64(); };
  const bool fresh = integer("SELECT count(*) FROM sqlite_master") == 0;
  if (!fresh && integer("PRAGMA application_id") != kApplicationId) Fail("{}: it is not a ledger", name_);
  if (const int64_t found = integer("PRAGMA user_version"); !fresh && found != kLedgerFormat) {
    Fail("{}: it has format {}, and this release reads {}", name_, found, kLedgerFormat);
  }
  database.exec("PRAGMA journal_mode = WAL");
  has_trial_models_ = database.tableExists("trial_models");
  if (!fresh) return;
  Transact(/*durable=*/true, [&] {
    database.exec(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}; {}", kApplicationId, kLedgerFormat,
                              kSchema));
  });
} catch (const SQLite::Exception& error) {
  Reject("{}: {}", path.native(),
         error.getErrorCode() == SQLITE_BUSY ? "another relay has this ledger open" : error.what());
} catch (const std::exception& error) {
  throw InputError(error.what());
}

Amounts Ledger::Committed(const std::string& run) {
  return SumsOf(
      Query("SELECT sum(max(calls, live * cap_calls)), sum(max(input_tokens, live * cap_input_tokens)),"
            "  sum(max(output_tokens, live * cap_output_tokens)), sum(max(micro_usd, live * cap_micro_usd))"
            " FROM (SELECT *, NOT closed AND expires >= ?2 AS live FROM trials WHERE ?1 IN (run, ''))",
            run, UnixSeconds()));
}

Amounts Ledger::Used(const std::string& run) {
  return SumsOf(
      Query("SELECT sum(calls), sum(input_tokens), sum(output_tokens), sum(micro_usd) FROM trials WHERE run = ?", run));
}

std::vector<std::string> Ledger::OpenTrials(const std::string& run) {
  std::vector<std::string> ids;
  SQLite::Statement row = Query("SELECT id FROM trials WHERE run = ? AND NOT closed", run);
  while (row.executeStep()) ids.push_back(row.getColumn(0).getString());
  return ids;
}

void Ledger::AddTrial(const TrialGrant& grant) {
  const bool names_model = !grant.model.empty() || grant.map_models;
  Transact(/*durable=*/true, [&] {
    const Amounts& caps = grant.caps;
    const int64_t now = UnixSeconds();
    // What a lapsed trial held may now go to this one, so it must not come back to life if the clock is set back.
    Query("UPDATE trials SET closed = 1 WHERE NOT closed AND expires < ?", now).exec();
    // They are in the evidence by now, and they are nearly all of the file's size.
    Query("DELETE FROM transcripts WHERE expires < ?", now).exec();
    Query(
        "INSERT INTO trials (id, run, token_sha256, expires, cap_calls, cap_input_tokens, cap_output_tokens,"
        " cap_micro_usd) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        grant.trial, grant.run, grant.token_sha256, now + grant.seconds, caps.calls, caps.input_tokens,
        caps.output_tokens, caps.micro_usd)
        .exec();
    if (!names_model) return;
    database_->exec(kTrialModels);
    Query("INSERT INTO trial_models VALUES (?, ?, ?)", grant.trial, grant.model, int64_t{grant.map_models}).exec();
  });
  has_trial_models_ = has_trial_models_ || names_model;
}

std::optional<TrialRow> Ledger::FindTrial(const std::string& id_or_token_sha256) {
  SQLite::Statement row = Query(
      "SELECT id, cap_calls, cap_input_tokens, cap_output_tokens, cap_micro_usd, calls, input_tokens, output_tokens,"
      " micro_usd, expires, closed, exhausted, refused FROM trials WHERE id = ?1 OR token_sha256 = ?1",
      id_or_token_sha256);
  if (!row.executeStep()) return std::nullopt;
  TrialRow trial = {.id = row.getColumn(0).getString(),
                    .caps = AmountsAt(row, 1),
                    .used = AmountsAt(row, 5),
                    .expires = row.getColumn(9),
                    .closed = row.getColumn(10).getInt() != 0,
                    .exhausted = row.getColumn(11).getString(),
                    .refused = row.getColumn(12)};
  if (!has_trial_models_) return trial;
  if (SQLite::Statement named = Query("SELECT model, map_models FROM trial_models WHERE trial = ?", trial.id);
      named.executeStep()) {
    trial.model = named.getColumn(0).getString();
    trial.map_models = named.getColumn(1).getInt() != 0;
  }
  return trial;
}

void Ledger::SaveTrial(const TrialRow& trial, bool durable) {
  Transact(durable, [&] { WriteTrial(trial); });
}

int64_t Ledger::AddCall(const TrialRow& trial, const Amounts& charged, const std::string& record) {
  Transact(/*durable=*/charged != Amounts(), [&] {
    WriteTrial(trial);
    Query("INSERT INTO calls (trial, micro_usd, record) VALUES (?, ?, ?)", trial.id, charged.micro_usd, record).exec();
  });
  return database_->getLastInsertRowid();
}

// Not durable: if a power cut loses it, the reservation stands, which is more.
void Ledger::UpdateCall(const TrialRow& trial, int64_t call, const Amounts& charged, const std::string& record,
                        const std::string& transcript) {
  Transact(/*durable=*/false, [&] {
    WriteTrial(trial);
    Query("UPDATE calls SET micro_usd = ?, record = ? WHERE id = ?", charged.micro_usd, record, call).exec();
    Query("INSERT INTO transcripts VALUES (?, ?, ?)", call, trial.expires + kTranscriptLifeSec, transcript).exec();
  });
}

std::string Ledger::Records(const std::string& trial, int64_t skipped) {
  std::string list;
  SQLite::Statement row = Query(
      "SELECT record, transcript FROM calls LEFT JOIN transcripts ON call = id WHERE trial = ? ORDER BY id LIMIT -1 "
      "OFFSET ?",
      trial, skipped);
  while (row.executeStep()) {
    list += (list.empty() ? "" : ",") + row.getColumn(0).getString();
    const std::string transcript = row.getColumn(1).getString();
    if (!transcript.empty()) list.insert(list.size() - 1, ",\"transcript\":" + transcript);
  }
  return "[" + list + "]";
}

void Ledger::WriteTrial(const TrialRow& trial) {
  const Amounts& used = trial.used;
  Query(
      "UPDATE trials SET calls = ?, input_tokens = ?, output_tokens = ?, micro_usd = ?, closed = max(closed, ?),"
      " exhausted = ?, refused = ? WHERE id = ?",
      used.calls, used.input_tokens, used.output_tokens, used.micro_usd, int64_t{trial.closed}, trial.exhausted,
      trial.refused, trial.id)
      .exec();
}

}  // namespace proctor
