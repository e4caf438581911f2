#include "supervisor/service/serve.h"

#include <sys/utsname.h>

#include "common/base/error.h"
#include "common/base/install.h"
#include "common/text/text.h"
#include "supervisor/service/session/session.h"

namespace proctor::supervisor::service {
namespace {

// Every step of a launch is fatal, so one that gets as far as exit status 0 shows that all guards work here.
Job TrySandbox(Context& context, Policy policy, std::map<std::string, std::string>& fields) {
  SandboxOptions options(context.Compile(std::move(policy)));
  options.setup.argv = Split("cat /proc/self/status", ' ');
  const auto sandbox = std::make_shared<Sandbox>(context);
  co_await sandbox->Start(std::move(options));
  co_await Until([&] { return sandbox->outcome().has_value(); });
  if (sandbox->outcome().value().exit_code != 0) Fail("`cat` does not run in a sandbox");
  for (const std::string& line : Split(ReadUpTo(sandbox->out.get(), kChunkBytes), '\n')) {
    const size_t colon = line.find(":\t");
    const bool wanted = line.starts_with("Cap") || line.starts_with("NoNewPrivs") || line.starts_with("Seccomp");
    if (wanted && colon != std::string::npos) fields[line.substr(0, colon)] = line.substr(colon + 2);
  }
  sandbox->Destroy();
}

// Now, and not at "hello", so that a saved state has it behind it.
MachineFacts Preflight(Context& context, Policy policy) {
  utsname system{};
  Check(::uname(&system), "read the kernel's version");
  const MachineInfo& machine = context.root.machine();
  MachineFacts facts{kProtocolVersion,     kVersion, system.release, machine.unified_cgroups ? "v2" : "hybrid",
                     machine.landlock_abi, {}};
  context.loop.Run(TrySandbox(context, std::move(policy), facts.test_sandbox));
  context.root.Call(Request::kConfirmEmpty);
  return facts;
}

}  // namespace

void Serve(Context& context, bool in_vm) {
  context.honeynet_policy = LoadPolicy(PoliciesDir() / "honeynet.json");
  Policy runner_policy = LoadPolicy(PolicyPath("runner"));
  std::vector<Fd> fds = context.root.Start();
  context.statuses.push_back(std::move(fds.at(0)));
  context.statuses.push_back(std::move(fds.at(1)));
  Channel channel(context.loop, in_vm
                                    ? MailboxTransport(std::move(fds.at(3)), std::move(fds.at(4)), std::move(fds.at(5)))
                                    : SocketTransport(std::move(fds.at(3))));
  std::optional<Session> session;
  try {
    session.emplace(context, channel, Preflight(context, std::move(runner_policy)), std::move(fds.at(2)), in_vm);
    for (;; context.loop.Wait()) {
      channel.Read();
      session->Step();
      const bool had_room = channel.HasRoom();
      context.loop.Step();
      if (had_room && !channel.HasRoom()) context.loop.Rotate();  // Or a flood of output would starve all later jobs.
      channel.Write();
    }
  } catch (const std::exception& error) {
    context.loop.CancelAll();  // First: its jobs have streams of the session's.
    session.reset();
    channel.Post({"fault", Json::object(), error.what()});
  }
  // That has ended every sandbox. We serve nothing more, and stay only so that the host learns why.
  for (;; context.loop.Wait()) {
    channel.Read();
    while (channel.Take()) {
    }
    channel.Write();
  }
}

}  // namespace proctor::supervisor::service
