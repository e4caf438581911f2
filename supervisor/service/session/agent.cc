// `agent`: the workspace goes in, the agent runs and is destroyed, and the workspace comes out.
#include "supervisor/service/session/session.h"

namespace proctor::supervisor::service {
namespace {

SandboxOptions AgentOptions(Context& context, const AgentRequest& request) {
  SandboxOptions options(context.Compile(ParsePolicy(request.policy, "the agent's policy")));
  options.limits = request.limits;
  options.setup = {.argv = request.argv,
                   .directory = kWorkspaceDir,
                   .environment = request.environment,
                   .port = request.endpoint ? kEndpointPort : uint16_t{0},
                   .landlock_canary = request.landlock_canary};
  options.root = MakeRoot(context, request.image, request.limits);
  options.setup.user = request.image.user;
  for (const auto& [path, source] : request.binds) options.setup.binds.push_back(Bind(source, path));
  return options;
}

Job SendWorkspace(Session& session, Volume& workspace, const PathSet& originals, const AgentRequest& request) {
  Selection selection;
  selection.budget = {request.workspace.bytes + kMaxAddedBytes, request.workspace.entries + kMaxAddedEntries};
  selection.originals = &originals;
  if (!request.all_writable) selection.paths = request.writable;
  const StreamPointer submission = session.OpenStream("submission");
  co_await workspace.Get(*submission, selection);
  if (request.all_writable) co_return;
  selection.paths.reset();
  selection.hashes = true;
  const StreamPointer hashes = session.OpenStream("hashes");
  co_await workspace.Get(*hashes, selection);
}

// Its output is kept here until it has ended, so that a slow host never makes it wait.
Job RunWith(Session& session, AgentRequest request, std::vector<StreamPointer> inputs) {
  Context& context = session.context;
  SandboxOptions options = AgentOptions(context, request);
  const std::shared_ptr<NamedSandbox> agent = session.AddSandbox(kAgentSandbox);
  Sandbox& sandbox = *agent->sandbox;
  agent->ends_its_connections = true;  // Nobody would read the answer to a call.

  const auto workspace = std::make_shared<Volume>(
      context, RoomFor(request.workspace, request.limits.storage_mb << 20, request.limits.files));
  PathSet originals;
  co_await workspace->SetOwner(sandbox.uid());
  co_await workspace->Put(*inputs[0], &originals);
  options.volumes.push_back({workspace, kWorkspaceDir, /*writable=*/true, /*takes_decoys=*/true});
  for (size_t i = 0; i < request.read_only.size(); ++i) {
    options.volumes.push_back({std::make_shared<Volume>(context, request.read_only[i]), request.read_only[i].path});
    co_await options.volumes.back().volume->Put(*inputs[i + 1]);
  }
  inputs.clear();

  co_await session.StartSandbox(kAgentSandbox, agent, std::move(options), "agent");
  sandbox.in.Close();
  const size_t output_limit = static_cast<size_t>(request.limits.output_kb) << 10;
  Capture out(std::move(sandbox.out), output_limit);
  Capture err(std::move(sandbox.err), output_limit);
  co_await Until(
      [&] { return ReadIfReady(context.loop, out), ReadIfReady(context.loop, err), agent->outcome.has_value(); });
  sandbox.Destroy();
  session.sandboxes.erase(kAgentSandbox);

  const StreamPointer out_stream = session.OpenStream("stdout");
  co_await SendCapture(out, *out_stream);
  const StreamPointer err_stream = session.OpenStream("stderr");
  co_await SendCapture(err, *err_stream);
  co_await SendWorkspace(session, *workspace, originals, request);
}

}  // namespace

std::vector<StreamPointer> OpenInputs(Session& session, size_t count) {
  std::vector<StreamPointer> inputs;
  for (size_t i = 0; i < count; ++i)
    inputs.push_back(std::make_shared<Stream>(session.streams, InputStream(i), kBulkWindowBytes));
  return inputs;
}

Job RunAgent(Session& session, AgentRequest request) {
  std::vector<StreamPointer> inputs = OpenInputs(session, 1 + request.read_only.size());
  return RunWith(session, std::move(request), std::move(inputs));
}

}  // namespace proctor::supervisor::service
