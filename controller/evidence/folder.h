#pragma once

#include <filesystem>
#include <vector>

#include "controller/trials/trial.h"

namespace proctor {

// Writes RUN/<task>/<repeat>/ for the trials of one repeat, one per mode. The folder appears whole or not at all.
void CommitEvidence(const std::filesystem::path& dir, const Task& task, const std::vector<Trial>& trials);

}  // namespace proctor
