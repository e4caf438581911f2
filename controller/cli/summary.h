#pragma once

#include "controller/report/pair_notes.h"

// Comparisons, for the terminal.
namespace proctor {

std::string FormatComparison(const Json& comparison);
// Empty if no trial is disputed.
std::string FormatDisputes(const Json& comparison);
// The same, after each mode's agent and model, and before the notes on each pair.
std::string FormatSideBySide(const SideBySide& sides, const std::vector<PairNotes>& pairs);

}  // namespace proctor
