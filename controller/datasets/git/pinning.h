#pragma once

#include <vector>

#include "common/host/scratch_folder.h"
#include "controller/datasets/git/repository.h"
#include "controller/datasets/git/requirements.h"

namespace proctor {

// Turns what a repository needs into pins, asking the user's pip and npm for the newest release that it allows. No
// package's code runs. A library that cannot be pinned is left out, with a warning.
class Pinner {
 public:
  std::vector<std::string> PipPins(const Tree& files);
  std::vector<std::string> NpmPins(const Tree& files, const std::string& line);

 private:
  std::vector<std::string> Pins(const Requirements& needed, const char* flag,
                                std::string (Pinner::*resolve)(const std::string&, const std::string&) const);
  std::string ResolveWithPip(const std::string& name, const std::string& versions) const;
  std::string ResolveWithNpm(const std::string& name, const std::string& versions) const;
  std::string Run(std::vector<std::string> argv) const;

  ScratchFolder scratch_;                      // Their working folder, since ours may be the repository.
  std::map<std::string, std::string> pinned_;  // For the next commit.
};

}  // namespace proctor
