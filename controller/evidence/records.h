#pragma once

#include <map>
#include <string>

#include "controller/trials/trial.h"

// A trial as JSON. These shapes are stored by users and read by their programs: add to them, and change nothing.
namespace proctor {

inline constexpr int kEvidenceFormat = 1;

// The line that --json prints, without "evidence".
Json ResultLine(const Task& task, const Trial& trial);

// By file name: one mode's share of each artifact.
std::map<std::string, Json> TrialRecords(const Task& task, const Trial& trial);
Json Bundle(const Task& task, const Trial& trial);

}  // namespace proctor
