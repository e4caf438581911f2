#pragma once

#include "controller/report/pair_notes.h"

// The parts of the page that set the modes side by side.
namespace proctor {

// Each mode's agent, model and counts.
std::string ModesHtml(const SideBySide& sides);
// The charts, the means and differences, and what each pair rests on.
std::string ComparisonHtml(const SideBySide& sides, const std::vector<PairNotes>& pairs);
// Each task's mean score in each mode. Empty if there is only one mode or one task.
std::string TasksHtml(const SideBySide& sides);

}  // namespace proctor
