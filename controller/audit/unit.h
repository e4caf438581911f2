#pragma once

#include "common/base/error.h"
#include "controller/audit/unit_file.h"

namespace proctor {

// A service, as we read it and as the real systemd-analyze scores it.
struct Unit {
  std::string name;
  std::filesystem::path path;
  UnitFile file{};
  int exposure = 0;                        // From 0 to 100, of its least confined command.
  int systemd_exposure = 0;                // Of its settings, whichever commands they hold for.
  std::vector<std::string> warnings = {};  // systemd's.
};

class MaskedUnit : public InputError {
 public:
  using InputError::InputError;
};

// A file, or the name of an installed unit.
Unit LoadUnit(const std::string& file_or_name);

// A .socket, .timer or .path unit, which has no sandbox of its own, but starts a service.
struct Trigger {
  std::filesystem::path path;
  UnitFile file;
  std::string service;  // For LoadUnit().
};

bool IsTrigger(const std::string& file_or_name);
Trigger LoadTrigger(const std::string& file_or_name);

}  // namespace proctor
