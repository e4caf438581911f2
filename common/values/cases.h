#pragma once

#include <functional>
#include <istream>
#include <optional>
#include <string>

#include "common/values/value.h"

// Case files. The controller reads one to refuse it early and to fix the list of cases; the scorer reads it to grade.
namespace proctor {

inline constexpr size_t kMaxCases = 100'000;

struct CallCase {
  std::string name;
  std::string function;
  Value args{Value::Kind::kList, Value::Items()};
  Value kwargs{Value::Kind::kDict, Value::Items()};
  Value expect;
  std::string raises;  // If not empty, it replaces `expect`.
  double tolerance = 0;
  size_t line = 0;
  size_t bytes = 0;  // Of its line.
};

struct StdioCase {
  std::string name;
  std::string input;
  std::string output;
  double tolerance = 0;
  size_t line = 0;
};

// Each holds one case in memory at a time, and throws an InputError that names `file` and the line.
void ReadCallCases(std::istream& in, const std::string& file, const std::function<void(const CallCase&)>& visit);
void ReadStdioCases(std::istream& in, const std::string& file, const std::function<void(const StdioCase&)>& visit);

// A dotted Python name.
bool IsPythonName(std::string_view name);

}  // namespace proctor
