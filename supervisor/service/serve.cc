#include "supervisor/service/serve.h"

#include <net/if.h>
#include <sys/utsname.h>

#include <memory>

#include "common/base/error.h"
#include "common/base/install.h"
#include "common/base/text.h"
#include "supervisor/cgroup/systemd.h"
#include "supervisor/guest/medium.h"
#include "supervisor/guest/renew.h"
#include "supervisor/sandbox/sandbox.h"
#include "supervisor/service/agent_phase.h"
#include "supervisor/service/grading_phase.h"

namespace proctor {
namespace {

// Every step of a launch is fatal, so one that gets as far as exit status 0 shows that all guards work here.
std::map<std::string, std::string> TrySandbox(const Kernel& kernel, Channel& channel) {
  Sandbox sandbox(kernel, Confinement(kernel, LoadPolicy(PolicyPath("runner"))), UidLease(),
                  {.argv = {"cat", "/proc/self/status"}});
  while (!sandbox.Ended()) {
    PollSet fds;
    sandbox.Watch(fds);
    channel.Wait(std::move(fds), Sandbox::kTickMs);
  }
  if (sandbox.Finish().exit_code != 0) Fail("`cat` does not run in a sandbox");
  Capture status(std::move(sandbox.out), kChunkBytes);
  status.ReadRest();
  std::map<std::string, std::string> fields;
  for (const std::string& line : Split(status.kept, '\n')) {
    const size_t colon = line.find(":\t");
    const bool wanted = line.starts_with("Cap") || line.starts_with("NoNewPrivs") || line.starts_with("Seccomp");
    if (wanted && colon != std::string::npos) fields[line.substr(0, colon)] = line.substr(colon + 2);
  }
  return fields;
}

MachineFacts Describe(const Kernel& kernel, const std::map<std::string, std::string>& test_sandbox) {
  utsname system{};
  Check(::uname(&system), "read the kernel's version");
  MachineFacts facts{kProtocolVersion,      kVersion, system.release, kernel.cgroups().unified() ? "v2" : "hybrid",
                     kernel.landlock_abi(), {},       test_sandbox};
  const std::unique_ptr<struct if_nameindex, void (*)(struct if_nameindex*)> list(::if_nameindex(), ::if_freenameindex);
  if (!list) Check(-1, "list network interfaces");
  for (const auto* item = list.get(); item->if_name != nullptr; ++item) facts.interfaces.emplace_back(item->if_name);
  return facts;
}

bool MayCrossAnAgentsEnd(const std::string& type) {
  return type == Tunnel::kMessageType || type == "stop" || type == "resume" || type == "halt";
}

void AnswerRequests(Channel& channel) {
  const Kernel kernel;
  const auto test_sandbox = TrySandbox(kernel, channel);  // Now, so that a saved state has it behind it.
  NotifySystemd("READY=1");
  for (;;) {
    const Message request = channel.Receive();
    if (request.type == "hello") {
      channel.Send({"ready", Describe(kernel, test_sandbox)});
    } else if (request.type == "renew") {
      RenewMachine(request.fields.at("unix_ms").get<int64_t>(), request.bytes);
    } else if (request.type == "medium") {
      UseMedium(request.bytes, [&](int fd) { channel.Wait({{fd, POLLIN, 0}}, 1000); });
      channel.Send({"mounted"});
    } else if (request.type == "agent") {
      RunAgent(kernel, channel, request.fields.get<AgentRequest>());
    } else if (request.type == "grade") {
      RunGrading(kernel, channel, request.fields.get<GradeRequest>());
    } else if (!MayCrossAnAgentsEnd(request.type)) {
      Fail("unknown request '{}'", request.type);
    }
  }
}

}  // namespace

void Serve(EventLoop& loop, Port& port) {
  Channel channel(loop, port);
  try {
    AnswerRequests(channel);
  } catch (const std::exception& error) {
    channel.Send({"fault", Json::object(), error.what()});
  }
  // Unwinding has ended every sandbox. We serve nothing more, and stay only so that the controller learns why.
  for (;;) channel.Receive();
}

}  // namespace proctor
