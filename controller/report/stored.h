#pragma once

#include <filesystem>
#include <functional>
#include <vector>

#include "common/text/json.h"

namespace proctor {

// One trial in a run folder. Anybody may have written it, so whoever reads its records must expect exceptions.
struct StoredTrial {
  std::filesystem::path dir;
  Json summary;

  // One of its records. Throws an InputError.
  Json Read(const char* name) const;
  // Runs `work`. If that finds a record malformed, the InputError names the trial.
  void Interpret(const std::function<void()>& work) const;
};

struct StoredRun {
  std::filesystem::path dir;
  std::string name;
  std::vector<StoredTrial> trials;  // By task and repeat, and with the modes in the order in which they were given.
  bool verified = false;
  std::string verification = {};  // A sentence or two.
};

// From a mode's folder, or from that of a repeat which has one mode. It verifies nothing. Throws an InputError.
StoredTrial ReadTrial(const std::filesystem::path& dir);

// All at or below a run's, a task's, a repeat's or a mode's folder. It verifies nothing. Throws an InputError.
std::vector<StoredTrial> ReadTrialsBelow(const std::filesystem::path& dir);

// For each of these distinct folders, the shortest end of its path that no other has.
std::vector<std::string> RunNames(const std::vector<std::filesystem::path>& dirs);
// It verifies nothing. Throws an InputError.
std::vector<StoredRun> ReadRuns(const std::vector<std::filesystem::path>& dirs);
// The run's verification, after its name if there are others.
std::string SignatureLine(const std::vector<StoredRun>& runs, const StoredRun& run);

}  // namespace proctor
