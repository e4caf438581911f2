// proctord's launch code in one process, for launch.py. For each byte on its input it takes /bin/true through a sandbox
// with the runner's policy. After an 'x' it echoes the byte once the sandbox's processes and cgroups are gone. After an
// 'a' it makes the sandbox ahead and echoes the byte, and after the next it echoes once its processes are gone.
#include <sys/socket.h>
#include <sys/sysinfo.h>

#include "common/base/error.h"
#include "supervisor/root/sandbox/sandbox.h"
#include "supervisor/service/policy/compiled_policy.h"

namespace proctor::supervisor {
namespace {

void AwaitSuccess(Sandbox& sandbox, const Notices& notices) {
  for (sandbox.Supervise(); notices.empty(); sandbox.Supervise()) {
    PollSet fds;
    sandbox.Watch(fds);
    ::poll(fds.data(), fds.size(), Sandbox::kTickMs);
  }
  if (notices.front().ending.exit_code != 0) Fail("/bin/true failed");
}

void Launch(const Kernel& kernel, const MachineInfo& machine, const service::CompiledPolicy& compiled, bool ahead) {
  UidLease lease;
  service::SandboxSetup setup{.argv = {"/bin/true"}};
  std::vector<Fd> fds;
  Fd standby;
  if (ahead) {
    setup = service::OnStandby(std::move(setup), compiled.policy);
    std::tie(standby, fds.emplace_back()) = MakeSocketPair(SOCK_SEQPACKET);
  }
  SandboxSpec spec = service::DescribeSandbox(compiled, compiled.policy.limits, setup, machine, lease.uid());
  Notices notices;
  Sandbox sandbox(kernel, std::move(spec), std::move(lease), std::move(fds), notices);
  if (ahead) {
    WriteAll(STDOUT_FILENO, ReadUpTo(standby.get(), 1), "the reply");
    WriteAll(standby.get(), ReadUpTo(STDIN_FILENO, 1), "the word to start");
  }
  AwaitSuccess(sandbox, notices);
  if (ahead) WriteAll(STDOUT_FILENO, "a", "the reply");
}

void LaunchOnRequest() {
  const Kernel kernel;
  const MachineInfo machine{kernel.cgroups().unified(), kernel.pipes_core_dumps(), kernel.landlock_abi(), MachineCpus(),
                            ::get_phys_pages() * ::getpagesize()};
  const service::CompiledPolicy compiled(LoadNamedPolicy("runner"), machine);
  for (std::string request; !(request = ReadUpTo(STDIN_FILENO, 1)).empty();) {
    Launch(kernel, machine, compiled, /*ahead=*/request == "a");
    if (request != "a") WriteAll(STDOUT_FILENO, request, "the reply");
  }
}

}  // namespace
}  // namespace proctor::supervisor

int main() try {
  proctor::supervisor::LaunchOnRequest();
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "launcher: %s\n", error.what());
  return 1;
}
