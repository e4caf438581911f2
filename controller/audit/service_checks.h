#pragma once

#include "controller/audit/unit_checks.h"

namespace proctor {

// What an attacker who has taken over an ordinary service gets from its own settings. Unlike CheckUnit(), it assumes
// nothing about agents or tests. `trigger` is the unit that starts it, or null.
std::vector<UnitFinding> CheckService(const Unit& unit, const Trigger* trigger);

}  // namespace proctor
