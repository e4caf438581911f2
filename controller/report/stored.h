#pragma once

#include <filesystem>
#include <vector>

#include "common/base/json.h"

namespace proctor {

// One trial in a run folder. Anybody may have written it, so whoever reads its records must expect exceptions.
struct StoredTrial {
  std::filesystem::path dir;
  Json summary;

  // One of its records. Throws an InputError.
  Json Read(const char* name) const;
};

// By task and repeat, and with the modes in the order in which they were given. Throws an InputError.
std::vector<StoredTrial> FindTrials(const std::filesystem::path& run);

}  // namespace proctor
