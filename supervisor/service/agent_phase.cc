#include "supervisor/service/agent_phase.h"

#include <sys/socket.h>

#include <list>

#include "supervisor/files/copy_out.h"
#include "supervisor/sandbox/sandbox.h"

namespace proctor {
namespace {

// Returns when the agent has ended, or when the controller says that it must.
void SuperviseAgent(Channel& channel, Tunnel& tunnel, Sandbox& sandbox, Capture& out, Capture& err) {
  while (!sandbox.Ended()) {
    channel.PostEvents("agent", sandbox.TakeEvents());
    while (const std::optional<Message> message = channel.Take()) {
      if (message->type == Tunnel::kMessageType) {
        tunnel.Handle(*message);
      } else if (message->type == "resume") {
        sandbox.sentry().Resume();
      } else {
        return;  // "halt" or "stop". Either halts a held agent.
      }
    }
    if (sandbox.endpoint && tunnel.CanOpen()) {
      Fd socket(::accept4(sandbox.endpoint.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
      if (socket) tunnel.Open(std::move(socket));
    }
    tunnel.Move();
    PollSet fds = {{tunnel.CanOpen() ? sandbox.endpoint.get() : -1, POLLIN, 0}};
    sandbox.Watch(fds);
    tunnel.Watch(fds);
    out.Watch(fds);
    err.Watch(fds);
    channel.Wait(std::move(fds), Sandbox::kTickMs);
    out.ReadOnce();
    err.ReadOnce();
  }
}

}  // namespace

void RunAgent(const Kernel& kernel, Channel& channel, const AgentRequest& request) {
  Policy policy = ParsePolicy(request.policy, "the agent's policy");
  const Limits& limits = request.limits;
  policy.limits = limits;
  UidLease lease;

  const Volume workspace(RoomFor(request.workspace, lease.uid(), limits.storage_mb << 20, limits.files));
  const TreeWriter original = channel.ReceiveTree(workspace, lease.uid());
  Command command{.argv = request.argv,
                  .directory = kWorkspaceDir,
                  .binds = {{workspace.path(), kWorkspaceDir, request.all_writable, /*takes_decoys=*/true}},
                  .environment = request.environment,
                  .endpoint = request.endpoint,
                  .landlock_canary = request.landlock_canary};
  for (const auto& [path, source] : request.binds) command.binds.push_back({source, path});
  for (const std::string& path : request.writable) {
    command.binds.push_back({workspace.path() + "/" + path, kWorkspaceDir + ("/" + path), true});
  }
  std::list<Volume> read_only;
  for (const Folder& folder : request.read_only) {
    channel.ReceiveTree(read_only.emplace_back(RoomFor(folder, 0)), 0);
    command.binds.push_back({read_only.back().path(), folder.path});
  }

  Sandbox sandbox(kernel, Confinement(kernel, std::move(policy)), std::move(lease), std::move(command));
  sandbox.in.Close();
  const size_t output_limit = static_cast<size_t>(limits.output_kb) << 10;
  Capture out(std::move(sandbox.out), output_limit);
  Capture err(std::move(sandbox.err), output_limit);
  Tunnel tunnel(channel);
  SuperviseAgent(channel, tunnel, sandbox, out, err);
  Outcome outcome = sandbox.Finish();
  outcome.gave_up_a_call = tunnel.Unanswered() != 0;

  channel.PostEvents("agent", sandbox.TakeEvents());
  channel.SendCapture("stdout", out);
  channel.SendCapture("stderr", err);
  channel.SendOutcome(outcome);
  TreeEncoder encoder([&](const Message& message) { channel.Send(message); });
  CopyOut(workspace.fd(), {request.workspace.bytes + kMaxAddedBytes, request.workspace.entries + kMaxAddedEntries},
          request.all_writable ? nullptr : &request.writable, encoder,
          [&](const std::string& path) { return original.Wrote(path); });
  encoder.End();
}

}  // namespace proctor
