#pragma once

#include "controller/audit/unit.h"

// What matters in a sandbox for agents, and systemd-analyze has no check for. It is all judged from the units' text.
namespace proctor {

struct UnitFinding {
  std::string id;
  std::string unit;
  std::string place;  // The setting at fault, or the file if one is missing.
  std::string finding;
  std::string fix;
};

std::vector<UnitFinding> CheckUnit(const Unit& unit);

// Its parts that hold for any service.
std::vector<UnitFinding> CheckPrivilegedCommands(const Unit& unit);
bool RunsAsRoot(const Unit& unit);

// `runner` is the unit that runs submissions. If it is null, the grader does.
std::vector<UnitFinding> CheckRoles(const Unit& agent, const Unit& grader, const Unit* runner);

}  // namespace proctor
