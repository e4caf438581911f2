// proctor init
#include "common/base/error.h"
#include "common/base/install.h"
#include "common/host/table.h"
#include "common/text/text.h"
#include "controller/cli/commands.h"

namespace proctor {

int InitCommand(const Options& options) try {
  namespace fs = std::filesystem;
  const fs::path dir = options.out.empty() ? "first-task" : options.out;
  if (fs::exists(dir) && !(fs::is_directory(dir) && fs::is_empty(dir)))
    Reject("{}: it exists already, and is no empty folder; name a new one", dir.native());
  const fs::path source = fs::canonical(InstallPrefix() / "share/proctor/first-task");  // Names it if it is missing.
  fs::create_directories(dir);
  fs::copy(source, dir, fs::copy_options::recursive);
  PrintResult(fmt::format(R"(Wrote a task to {0}:

  task.toml       its limits, and how it is graded
  instruction.md  what the agent is told
  workspace/      the files that the agent starts with
  tests/          the cases, which the agent never sees
  solution/       a right answer, to check the task by

Check that the solution passes, and that doing nothing does not:

  proctor validate {0}
)",
                          Printable(ShellWord(dir))));
  return 0;
} catch (const std::filesystem::filesystem_error& error) {
  Reject("{}: {}", (error.path2().empty() ? error.path1() : error.path2()).native(), error.code().message());
}

}  // namespace proctor
