// proctor import
#include <fcntl.h>

#include <cstring>

#include "common/base/error.h"
#include "common/host/table.h"
#include "common/text/text.h"
#include "controller/audit/seccomp_profile.h"
#include "controller/cli/commands.h"
#include "controller/datasets/evalplus.h"
#include "controller/datasets/humaneval.h"
#include "controller/datasets/swebench.h"

namespace proctor {

int ImportDatasetCommand(Options options, bool evalplus) {
  options.backend.reuse = true;
  std::optional<Backend> backend;  // A local one needs root, and HumanEval needs none.
  const size_t count =
      evalplus ? ImportEvalPlus(options.dataset, options.out, backend.emplace(options.backend), options.time_scale)
               : ImportHumanEval(options.dataset, options.out);
  PrintResult(options.json ? DumpJson({{"tasks", count}}) + "\n"
                           : fmt::format("Imported {} tasks into {}\n", count, Printable(options.out)));
  return 0;
}

int ImportSweBenchCommand(const Options& options) {
  const size_t count = ImportSweBench(options.dataset, options.out, {options.only.begin(), options.only.end()});
  PrintResult(options.json ? DumpJson({{"tasks", count}}) + "\n"
                           : fmt::format("Imported {} {} into {}. Next: proctor prepare {}\n", count,
                                         count == 1 ? "task" : "tasks", Printable(options.out),
                                         Printable(ShellWord(options.out))));
  return 0;
}

int ImportSeccompCommand(const Options& options) {
  const ImportedProfile imported =
      ImportSeccompProfile(ParseJsonConfig(ReadConfigFile(options.dataset), options.dataset),
                           options.policy.empty() ? "agent" : options.policy);
  if (options.out.empty()) {
    PrintResult(imported.policy);
    return 0;
  }
  const Fd file(::open(options.out.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file) Reject("{}: {}", options.out, std::strerror(errno));
  WriteAll(file.get(), imported.policy, options.out);
  for (const std::string& note : imported.notes) fmt::print(stderr, "proctor: {}\n", Printable(note));
  PrintResult(fmt::format("Wrote {}\n", Printable(options.out)));
  return 0;
}

}  // namespace proctor
