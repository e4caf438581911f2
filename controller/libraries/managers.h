#pragma once

#include "common/base/install.h"
#include "controller/libraries/fetch.h"

// The package managers, as Fetch() runs them.
namespace proctor {

inline std::filesystem::path FetchScriptsDir() { return InstallPrefix() / "share/proctor/libraries"; }

// Each fills the empty folder `out`.
Installed InstallWithPip(const FetchRequest& request, const Platform& platform, const std::filesystem::path& out);
Installed InstallWithNpm(const FetchRequest& request, const std::filesystem::path& out);

struct ManagerRun {
  int status = 0;
  std::vector<std::string> lines;
};

// With the user's environment, which may name a registry. `progress_in` picks from a line what to show, if anything.
ManagerRun RunManager(const std::vector<std::string>& argv, std::string (*progress_in)(const std::string&));

}  // namespace proctor
