#pragma once

#include "common/host/tree.h"
#include "common/wire/changes.h"
#include "controller/tasks/container_task.h"
#include "controller/tasks/prepared.h"

// Which of an agent's changes a verifier gets. docs/containers.md has the rules. Paths are relative to the root.
namespace proctor::containers {

struct Scope {
  std::string view;
  std::string directory = {};            // The working folder.
  Words roots = {};                      // Where the agent is free: that folder, and the artifacts.
  Words left_out = {};                   // Without remark, and with all that is in them.
  std::vector<Artifact> artifacts = {};  // For what they exclude.
  Words program_folders = {};            // Of the verifier's PATH and LD_LIBRARY_PATH.
  Words module_folders = {};             // Of its PYTHONPATH.
  std::optional<Words> test_files =
      {};  // If the working folder is a repository: those in it that the hidden tests write.
};

struct SortedChanges {
  Words taken;     // Each folder before what is in it.
  Words put_back;  // A folder stands for all within it.
  std::vector<Dropped> remarks;
};

SortedChanges SortChanges(const std::vector<FileChange>& changes, const Scope& scope, const KnownChanges& known);

// From what the solution did to the image, and what the verifier did to an untouched one.
KnownChanges LearnChanges(const std::vector<FileChange>& by_solution, const std::vector<FileChange>& by_verifier,
                          const Words& roots, std::set<std::string> modules);

}  // namespace proctor::containers
