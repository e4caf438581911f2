#pragma once

#include "controller/evidence/bytes.h"
#include "controller/trials/trial.h"

// A submission as its changes to the starting workspace.
namespace proctor {

// It has a null for "changed", which may be too large to hold as JSON.
Json Bundle(const Task& task, const Trial& trial);
void WriteChanges(const Task& task, const Trial& trial, const TextSink& out);

// The agent whose submission is the stored one. Throws an InputError, also if it is not a bundle of `task`.
Agent BundleAgent(const std::filesystem::path& file, const Task& task);

// The content of one file in a bundle of ours. Empty if it has none.
std::string BundledFile(const std::filesystem::path& bundle, const std::string& path);

}  // namespace proctor
