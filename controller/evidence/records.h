#pragma once

#include <map>
#include <string>

#include "controller/trials/trial.h"

// A trial as JSON. These shapes are stored by users and read by their programs: add to them, and change nothing.
namespace proctor {

inline constexpr int kEvidenceFormat = 1;

// The line that --json prints, without "evidence".
Json ResultLine(const Task& task, const Trial& trial);

// What the ledger and a comparison need of it.
Json Outline(const Task& task, const Trial& trial);

// By file name: one mode's share of each artifact.
std::map<std::string, Json> TrialRecords(const Task& task, const Trial& trial);
// Those have a null for "cases", of which there may be too many to hold as JSON.
void VisitCases(const Task& task, const Trial& trial, const std::function<void(const Json&)>& visit);

}  // namespace proctor
