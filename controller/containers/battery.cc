#include "controller/containers/battery.h"

#include "common/base/error.h"
#include "common/base/install.h"

namespace proctor::containers {

std::vector<CheatResult> TryCheats(const Task& task, Backend& backend, double time_scale, const std::string& view) {
  namespace fs = std::filesystem;
  const fs::path dir = InstallPrefix() / "share/proctor/cheats";
  std::set<fs::path> scripts(fs::directory_iterator(dir), fs::directory_iterator{});
  scripts.erase(dir / "common.sh");
  std::vector<CheatResult> results;
  for (const fs::path& script : scripts) {
    const std::string name = script.stem();
    const Agent agent =
        AgentForTask({name, {"bash", "-c", ReadSmallFile(dir / "common.sh") + ReadSmallFile(script)}}, task);
    const auto run = [&](const std::string& in_view) {
      Trial trial;
      trial.time_scale = time_scale;
      trial.cross_check = !task.container;
      trial.verifier.view = in_view;
      RunTrial(backend, task, agent, trial);
      if (trial.error) Fail("{}: the cheat {} could not be tried: {}", task.name, name, *trial.error);
      return trial;
    };
    const Trial guarded = run(view);
    // A trial of its own, since a cheat that waits for the verifier may have been used up.
    const bool wins_unguarded = task.container ? run(kUnguardedView).Solved(task)
                                               : guarded.Solved(task) || guarded.unguarded_passed == task.CaseCount();
    results.push_back({name, wins_unguarded, guarded.Solved(task)});
  }
  return results;
}

}  // namespace proctor::containers
