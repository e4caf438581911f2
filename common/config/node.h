#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "common/base/fd.h"

namespace proctor {

// One value of a file that a person wrote, JSON or TOML, with its place in that file. Every accessor throws an
// InputError that names file, line and cause.
struct Node {
  struct List {};
  struct Table {};

  // uint64_t only for what int64_t cannot hold.
  std::variant<std::monostate, bool, int64_t, uint64_t, double, std::string, List, Table> value;
  std::vector<Node> children;
  std::string key;  // A list's items carry the list's key.
  std::shared_ptr<const std::string> file;
  size_t line = 1;

  std::string Place() const;  // "file:line"
  [[noreturn]] void Reject(std::string_view cause) const;

  void AllowKeys(const std::vector<std::string>& known) const;
  const Node* Find(std::string_view name) const;
  const Node& Get(std::string_view name) const;
  const std::vector<Node>& Members() const;
  const std::vector<Node>& Items() const;

  bool IsNull() const { return std::holds_alternative<std::monostate>(value); }
  bool Bool() const;
  int64_t Integer(int64_t min, int64_t max) const;
  uint64_t Unsigned() const;
  double Number(double min, double max) const;
  const std::string& String() const;
  const std::string& OneOf(const std::vector<std::string>& known) const;
  std::vector<std::string> Strings() const;

  // Refuses a "format" member that is newer than this release understands.
  void CheckFormat() const;
};

inline constexpr size_t kMaxConfigBytes = size_t{256} << 10;
inline constexpr size_t kMaxConfigDepth = 16;

// Refuses text that is not UTF-8, and says where. `first_line` is the line on which `text` starts.
void RequireUtf8(std::string_view text, std::string_view file, size_t first_line = 1);

// Opens a regular file, or returns none and sets errno. A process with no file system of its own replaces it.
using ConfigOpener = std::function<Fd(const std::filesystem::path&)>;
ConfigOpener& OpenConfigFile();
inline constexpr int kNotARegularFile = -1;

// A regular UTF-8 file of at most kMaxConfigBytes.
std::string ReadConfigFile(const std::filesystem::path& path);

// It may have comments, as in C++.
Node ParseJsonConfig(std::string_view text, const std::string& file);

}  // namespace proctor
