#pragma once

#include <string>

#include "controller/trials/trial.h"

namespace proctor {

// Why a graded trial's model had no fair chance, so that the trial is an error. Empty if it had one.
std::string ModelFault(const Agent& agent, const Trial& trial, bool solved);

}  // namespace proctor
