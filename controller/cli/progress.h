#pragma once

#include <string>

#include "controller/trials/trial.h"

// What is said on standard error as a run goes along.
namespace proctor {

void ShowBudget(const ModelAccess& access, const RunCaps& caps);
void ShowProgress(const Task& task, const Trial& trial);

// "19/20", "halted" or "error".
std::string Tally(const Task& task, const Trial& trial);

}  // namespace proctor
