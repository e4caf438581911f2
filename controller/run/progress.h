#pragma once

#include <string>

#include "controller/trials/trial.h"

// What is said on standard error as a run goes along.
namespace proctor {

void ShowBudget(const ModelAccess& access, const RunCaps& caps);
// Each line starts with `margin`.
std::string DescribeTrial(const Task& task, const Trial& trial, const std::string& margin);

// "19/20", "halted" or "error".
std::string Tally(const Task& task, const Trial& trial);

}  // namespace proctor
