#pragma once

#include <cstdint>

#include "controller/audit/unit_file.h"

// The commands that systemd exempts from their unit's settings. systemd-analyze scores the settings alone.
namespace proctor {

enum class Exemption : uint8_t {
  kUserOnOldKernels,  // "!!"
  kUser,              // "!"
  kSandbox,           // "+", or PermissionsStartOnly=
  kRootDirectory,     // RootDirectoryStartOnly=
};

struct ExemptCommand {
  std::string place;
  std::string key;
  std::string program;
  std::map<Exemption, std::string> exemptions;  // Each with what grants it.
};

std::vector<ExemptCommand> ExemptCommands(const UnitFile& file);

// A unit with only the settings that still hold for such a command on a kernel of today.
std::string SettingsInForce(const UnitFile& file, const std::set<Exemption>& exemptions);

}  // namespace proctor
