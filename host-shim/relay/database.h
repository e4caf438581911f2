#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

struct sqlite3;
struct sqlite3_stmt;

namespace proctor {

// An SQLite file that this process alone has open. It is not for two threads at once.
class Database {
 public:
  using Parameter = std::variant<int64_t, std::string_view>;

  class Row {
   public:
    explicit Row(sqlite3_stmt* statement) : statement_(statement) {}
    int64_t Integer(int column) const;
    std::string Text(int column) const;

   private:
    sqlite3_stmt* statement_;
  };

  // Creates the file with `schema`, or checks that it is ours and of this `format`. Throws an InputError.
  Database(const std::filesystem::path& path, const char* schema, int64_t format);

  // `sql` must be a literal: statements are kept by its address.
  void Run(const char* sql, const std::vector<Parameter>& parameters = {},
           const std::function<void(const Row&)>& on_row = {});
  int64_t Integer(const char* sql, const std::vector<Parameter>& parameters = {});

  // All or nothing. It survives a kill in any case, and a power cut only if `durable`.
  void Transaction(bool durable, const std::function<void()>& steps);

  // Leaves one file with everything in it.
  void Close();

 private:
  void Execute(const char* script);
  [[noreturn]] void Failed() const;

  std::string name_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
  std::map<const char*, std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>> statements_;
};

}  // namespace proctor
