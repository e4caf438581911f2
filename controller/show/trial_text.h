#pragma once

#include "controller/report/moments.h"
#include "controller/show/screen.h"

// A trial's evidence in a terminal.
namespace proctor {

// All of it. Throws an InputError for a malformed record.
void ShowTrial(Screen& screen, const StoredTrial& trial);
// A row for each, with the folder that shows the rest.
std::string ListTrials(const std::vector<StoredTrial>& trials);

// The parts that --follow prints one by one. A moment's time is counted from `start_unix_ms`, unless that is 0.
void ShowInstruction(Screen& screen, std::string_view instruction);
void ShowMoment(Screen& screen, const Moment& moment, int64_t start_unix_ms);
// From the agent's end on.
void ShowEnding(Screen& screen, const StoredTrial& trial);

}  // namespace proctor
