#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

namespace proctor {

struct GitImportOptions {
  std::string repository;
  std::vector<std::string> commits;
  std::string test;                 // A shell line. Empty for pytest.
  std::string report;               // Empty: as the line suggests.
  std::vector<std::string> hidden;  // Patterns for the test files. Empty: by their usual names.
  std::vector<std::string> pip;
  std::vector<std::string> npm;
  bool finds_libraries = true;  // Where none are given.
};

struct ImportedCommit {
  std::filesystem::path dir;
  std::string commit;
  std::string summary;  // What went where, in a line.
};

// Writes a task for each commit. A bad commit is an InputError, and then nothing is written.
std::vector<ImportedCommit> ImportGit(const GitImportOptions& options, const std::set<std::string>& packages,
                                      const std::filesystem::path& out);

}  // namespace proctor
