// A running supervisor, for launch.py. For each byte on its input it takes /bin/true through a sandbox with the
// runner's policy, as proctord does a runner, and echoes the byte once the sandbox's processes and cgroups are gone.
#include "common/base/error.h"
#include "supervisor/sandbox/sandbox.h"

namespace proctor {
namespace {

void Launch(const Kernel& kernel, const Confinement& confinement) {
  Sandbox sandbox(kernel, confinement, UidLease(), {.argv = {"/bin/true"}});
  while (!sandbox.Ended()) {
    PollSet fds;
    sandbox.Watch(fds);
    ::poll(fds.data(), fds.size(), Sandbox::kTickMs);
  }
  if (sandbox.Finish().exit_code != 0) Fail("/bin/true failed");
}

void LaunchOnRequest() {
  const Kernel kernel;
  const Confinement confinement(kernel, LoadNamedPolicy("runner"));
  for (std::string request; !(request = ReadUpTo(STDIN_FILENO, 1)).empty();) {
    Launch(kernel, confinement);
    WriteAll(STDOUT_FILENO, request, "the reply");
  }
}

}  // namespace
}  // namespace proctor

int main() try {
  proctor::LaunchOnRequest();
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "launcher: %s\n", error.what());
  return 1;
}
