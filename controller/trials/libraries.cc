#include "controller/trials/libraries.h"

#include <algorithm>

#include "common/base/error.h"
#include "controller/libraries/fetch.h"
#include "controller/tasks/environment.h"
#include "controller/tasks/pins.h"

namespace proctor {
namespace {

// A library that is only half installed would fail honest work, so the task's author must say that it is whole.
void RefuseInstallScripts(const Task& task, const FetchRequest& request, const Installed& installed) {
  Json names = task.npm_ignore_scripts;
  std::string first;
  for (const std::string& pin : installed.with_scripts) {
    if (std::ranges::count(names, Json(NpmName(pin))) != 0) continue;
    names.push_back(NpmName(pin));
    if (first.empty()) first = pin;
  }
  if (first.empty()) return;
  Reject(
      "{}: {} has an install script, which Proctor does not run. If it works without, add npm_ignore_scripts = {} to "
      "[environment]",
      request.PlaceOf(first), first, DumpJson(names));
}

void InstallFrom(const FetchRequest& request, const char* name, const char* mount, Task& task, const Backend& backend) {
  if (request.pins.empty()) return;
  const Fetched fetched = Fetch(request, backend.platform());
  RefuseInstallScripts(task, request, fetched.installed);
  task.folders.insert(fetched.folder.copy);
  task.library_binds[mount] = backend.FolderPath(fetched.folder) + mount;
  task.libraries[name] = fetched.Record();
}

}  // namespace

void InstallLibraries(Task& task, const Backend& backend) {
  InstallFrom({Registry::kPip, task.pip, task.pin_places}, "pip", kPipDir, task, backend);
  InstallFrom({Registry::kNpm, task.npm, task.pin_places}, "npm", kNpmDir, task, backend);
}

}  // namespace proctor
