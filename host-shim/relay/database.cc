#include "host-shim/relay/database.h"

#include <fcntl.h>
#include <sqlite3.h>

#include "common/base/error.h"
#include "common/base/fd.h"

namespace proctor {
namespace {

constexpr int64_t kApplicationId = 0x50524F43;  // "PROC".
constexpr int kHandoverMs = 1000;  // The relay of a run that was just killed may still be closing the file.

}  // namespace

int64_t Database::Row::Integer(int column) const { return sqlite3_column_int64(statement_, column); }

std::string Database::Row::Text(int column) const {
  const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(statement_, column));
  return text != nullptr ? text : "";
}

Database::Database(const std::filesystem::path& path, const char* schema, int64_t format) try
    : name_(path), connection_(nullptr, sqlite3_close) {
  Open(path, O_RDWR | O_CREAT, 0600);  // SQLite would let others read it.
  sqlite3* opened = nullptr;
  const int code = sqlite3_open(std::filesystem::absolute(path).c_str(), &opened);
  connection_.reset(opened);
  if (code != SQLITE_OK) Failed();
  sqlite3_busy_timeout(opened, kHandoverMs);
  Execute("PRAGMA locking_mode = EXCLUSIVE; PRAGMA fullfsync = ON; BEGIN EXCLUSIVE; COMMIT");
  const bool fresh = Integer("SELECT count(*) FROM sqlite_master") == 0;
  if (!fresh && Integer("PRAGMA application_id") != kApplicationId) Fail("{}: it is not a ledger", name_);
  if (const int64_t found = Integer("PRAGMA user_version"); !fresh && found != format) {
    Fail("{}: it has format {}, and this release reads {}", name_, found, format);
  }
  Execute("PRAGMA journal_mode = WAL");
  if (!fresh) return;
  Transaction(/*durable=*/true, [&] {
    Execute(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}; {}", kApplicationId, format, schema)
                .c_str());
  });
} catch (const std::exception& error) {
  throw InputError(error.what());
}

void Database::Run(const char* sql, const std::vector<Parameter>& parameters,
                   const std::function<void(const Row&)>& on_row) {
  if (!statements_.contains(sql)) {
    sqlite3_stmt* prepared = nullptr;
    if (sqlite3_prepare_v2(connection_.get(), sql, -1, &prepared, nullptr) != SQLITE_OK) Failed();
    statements_.try_emplace(sql, prepared, sqlite3_finalize);
  }
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement(statements_.at(sql).get(), sqlite3_reset);
  int index = 0;
  for (const Parameter& parameter : parameters) {
    const auto* text = std::get_if<std::string_view>(&parameter);
    const int code = text != nullptr ? sqlite3_bind_text64(statement.get(), ++index, text->data(), text->size(),
                                                           nullptr, SQLITE_UTF8)
                                     : sqlite3_bind_int64(statement.get(), ++index, std::get<int64_t>(parameter));
    if (code != SQLITE_OK) Failed();
  }
  for (int code = 0; (code = sqlite3_step(statement.get())) != SQLITE_DONE;) {
    if (code != SQLITE_ROW) Failed();
    if (on_row) on_row(Row(statement.get()));
  }
}

int64_t Database::Integer(const char* sql, const std::vector<Parameter>& parameters) {
  int64_t value = 0;
  Run(sql, parameters, [&](const Row& row) { value = row.Integer(0); });
  return value;
}

void Database::Transaction(bool durable, const std::function<void()>& steps) {
  Execute(durable ? "PRAGMA synchronous = FULL; BEGIN" : "PRAGMA synchronous = NORMAL; BEGIN");
  try {
    steps();
    Run("COMMIT");
  } catch (...) {
    sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

void Database::Close() {
  statements_.clear();
  connection_.reset();
}

void Database::Execute(const char* script) {
  if (sqlite3_exec(connection_.get(), script, nullptr, nullptr, nullptr) != SQLITE_OK) Failed();
}

void Database::Failed() const {
  const bool busy = sqlite3_errcode(connection_.get()) == SQLITE_BUSY;
  Fail("{}: {}", name_, busy ? "another relay has this ledger open" : sqlite3_errmsg(connection_.get()));
}

}  // namespace proctor
