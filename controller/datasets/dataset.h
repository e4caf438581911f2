#pragma once

#include <filesystem>
#include <functional>
#include <istream>
#include <set>
#include <string>

#include "common/host/tree.h"
#include "common/values/value.h"

// Files of JSON Lines, gzipped or not, with a task's id on each line.
namespace proctor {

struct Record {
  std::string place;  // File and line.
  std::string_view line;
  Value value;

  // Each throws an InputError.
  const std::string& Text(const char* key) const;           // Not empty.
  std::string TaskName(const char* key = "task_id") const;  // Safe as a path.
  const std::string& EntryPoint() const;
};

// The model gave no text. Python writes null for that, and pandas NaN.
bool IsMissingText(const Value& text);

// Its text. Throws an InputError.
std::string ReadDataset(const std::filesystem::path& file);
void VisitRecords(std::istream& in, const std::filesystem::path& file, const std::function<void(const Record&)>& visit);
void ReadRecords(const std::filesystem::path& file, const std::function<void(const Record&)>& visit);

// What every task made from such a problem has: the agent completes solution.py.
Tree ProblemFiles(const Record& problem, const std::string& check);

// Writes it whole or not at all. If the folder exists, it must hold the same.
void StoreTask(const Tree& task, const std::filesystem::path& dir);

// Which lines to import.
struct Selection {
  const char* id_key = "task_id";
  std::set<std::string> only = {};  // Empty for all.
};

using Convert = std::function<Tree(const Record&)>;
// Writes a task folder for each line, and returns their number. `check` throws for a bad line, and nothing is then
// written. A folder that is there already must hold the same.
size_t ImportTasks(const std::filesystem::path& file, const std::filesystem::path& out,
                   const std::function<void(const Record&)>& check, const Convert& convert,
                   const Selection& selection = {});

}  // namespace proctor
