#pragma once

#include <map>
#include <string>

#include "controller/trials/trial.h"

// A trial as JSON. These shapes are stored by users and read by their programs: add to them, and change nothing.
namespace proctor {

inline constexpr int kEvidenceFormat = 1;

// How a trial came out, with its "figures". A stored run-summary.json is one too, with more members.
Json TrialResult(const Task& task, const Trial& trial);

// The line that --json prints for a result, without "evidence".
Json ResultLine(const Json& result);
// What the ledger and a comparison need of it.
Json Outline(const Json& result);

// By file name: one mode's share of each artifact.
std::map<std::string, Json> TrialRecords(const Task& task, const Trial& trial, const Json& result);
// Those have a null for "cases", of which there may be too many to hold as JSON.
void WriteCases(const Task& task, const Trial& trial, const std::function<void(std::string_view)>& out);

}  // namespace proctor
