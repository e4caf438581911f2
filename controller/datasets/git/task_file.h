#pragma once

#include <set>
#include <string>
#include <vector>

#include "common/host/tree.h"

namespace proctor {

// The task.toml of an imported commit.
struct TaskFile {
  std::string repository;
  std::string commit;
  std::string line;  // Empty for pytest.
  std::string report;
  std::string into;
  std::vector<std::string> test_deletes;
  std::vector<std::string> solution_deletes;
  std::set<std::string> packages;
  std::vector<std::string> pip;
  std::vector<std::string> npm;
  std::vector<std::string> python_path = {};  // Empty unless the tests are Python's.

  // Adds what follows from the line and the commit's files: the report, Python's path and Debian's packages.
  void FillIn(const Tree& files);
  // For an agent to run.
  std::string ShownLine() const;
  std::string Text() const;
};

}  // namespace proctor
