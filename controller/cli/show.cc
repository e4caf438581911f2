// proctor show
#include <algorithm>

#include "common/host/table.h"
#include "controller/cli/commands.h"
#include "controller/show/pager.h"
#include "controller/show/trial_text.h"

namespace proctor {

int ShowCommand(const Options& options) {
  const std::vector<StoredTrial> trials = ReadTrialsBelow(options.run);
  const auto is_of_the_same_repeat = [&](const StoredTrial& trial) {
    return trial.dir.parent_path() == trials[0].dir.parent_path();
  };
  std::string text;
  if (std::ranges::all_of(trials, is_of_the_same_repeat)) {
    Screen screen(STDOUT_FILENO, options.screen);
    for (const StoredTrial& trial : trials) {
      ShowTrial(screen, trial);
      text += (text.empty() ? "" : "\n") + screen.Take();
    }
  } else {
    text = ListTrials(trials);
  }
  options.pager ? PrintThroughPager(text) : PrintResult(text);
  return 0;
}

}  // namespace proctor
