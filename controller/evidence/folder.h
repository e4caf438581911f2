#pragma once

#include <filesystem>
#include <vector>

#include "controller/seal/keys.h"
#include "controller/trials/trial.h"

namespace proctor {

// Writes RUN/<task>/<repeat>/ for the trials of one repeat so far, one per mode. The folder appears, or with a further
// trial is replaced, whole or not at all. `manifest` is the start of its manifest, whose SHA-256 is returned.
std::string CommitEvidence(const std::filesystem::path& dir, const Task& task, const std::vector<Trial>& trials,
                           Json manifest, const SigningKey& key);

// As a manifest lists a file.
Json Listing(const std::filesystem::path& file);

}  // namespace proctor
