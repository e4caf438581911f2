#include "common/base/strings.h"
#include "supervisor/service/session/operations.h"

namespace proctor::supervisor::service {
namespace {

uint16_t ReadPort(const Node& node) { return static_cast<uint16_t>(node.Integer(1, UINT16_MAX)); }

// A mount that cannot be made is a fault, so a path that is taken is refused here.
void RequireFreePath(const Node& node, const std::string& path, const Policy& policy, std::vector<std::string>& taken) {
  const auto overlaps = [&](const std::string& other) { return Overlap(path, other); };
  if (std::ranges::any_of(taken, overlaps) || std::ranges::any_of(policy.mounts, overlaps, &MountRule::path))
    node.Reject(fmt::format("'{}' overlaps something else in the sandbox's root", path));
  for (const auto& decoy : policy.decoys) {
    if (IsWithin(path, decoy.first)) node.Reject(fmt::format("'{}' is in the place of a decoy", path));
  }
  taken.push_back(path);
}

void ReadMounts(Session& session, const Node& arguments, SandboxOptions& options) {
  const Policy& policy = options.compiled->policy;
  std::vector<std::string> taken = {"/proc", "/dev", "/sys", "/etc"};
  for (const MountSpec& bind : options.setup.binds) taken.push_back(bind.path);
  if (const Node* volumes = arguments.Find("volumes")) {
    for (const Node& mount : volumes->Items()) {
      mount.AllowKeys({"volume", "path", "writable"});
      const bool writable = ReadFlag(mount, "writable");
      options.volumes.push_back({Find(session.volumes, mount.Get("volume"), "volume"),
                                 ReadAbsolutePath(mount.Get("path")), writable, writable});
      RequireFreePath(mount, options.volumes.back().path, policy, taken);
    }
  }
  if (const Node* binds = arguments.Find("binds")) {
    for (const Node& bind : binds->Members()) options.setup.binds.push_back(Bind(ReadAbsolutePath(bind), bind.key));
  }
}

// Folders of another sandbox's root, as they are from moment to moment. That one is paused, and cannot change them
// between our look and the mount.
void ReadLiveFolders(Session& session, const Node& live, SandboxOptions& options) {
  live.AllowKeys({"volume", "paths"});
  options.lender = FindImageVolume(session, live.Get("volume"));
  for (const Node& item : live.Get("paths").Items()) {
    const std::string& path = ReadAbsolutePath(item);
    const auto has_it = [&](const Volume& volume) {
      const std::optional<struct stat> info = InspectBelow(volume.image.value().merged.get(), path.substr(1));
      return info && S_ISDIR(info->st_mode);
    };
    if (!has_it(*options.lender) || !has_it(*options.root)) continue;
    options.setup.binds.emplace_back(Bind(ImageRootPath(options.lender->id()) + path, path)).writable = true;
  }
}

void ReadImage(Session& session, const Node& arguments, SandboxOptions& options) {
  options.root = FindImageVolume(session, arguments.Get("root"));
  if (const Node* user = arguments.Find("user")) options.setup.user = user->String();
  if (const Node* files = arguments.Find("files")) {
    for (const Node& file : files->Members()) options.setup.files[file.key] = file.String();
  }
  if (const Node* live = arguments.Find("live")) ReadLiveFolders(session, *live, options);
}

SandboxOptions ReadSandboxOptions(Session& session, const Node& arguments) {
  Policy policy = ParsePolicy(arguments.Get("policy").String(), "policy");
  if (ReadFlag(arguments, "terminals")) policy.devices.insert("pts");
  SandboxOptions options(session.context.Compile(std::move(policy)));
  if (const Node* limits = arguments.Find("limits")) {
    limits->AllowKeys({"memory_mb", "processes", "cpus", "storage_mb", "files", "file_size_mb", "open_files",
                       "output_kb", "wall_sec", "cpu_sec"});
    ReadLimits(*limits, options.limits);
  }
  SandboxSetup& setup = options.setup;
  if (!ReadFlag(arguments, "joinable")) setup.argv = ReadArgv(arguments.Get("argv"));
  if (const Node* directory = arguments.Find("directory")) setup.directory = directory->String();
  if (const Node* port = arguments.Find("port")) setup.port = ReadPort(*port);
  if (setup.port != 0 && !options.compiled->policy.loopback) arguments.Reject("'port' needs a policy with 'loopback'");
  setup.environment = ReadEnvironment(arguments);
  if (ReadFlag(arguments, "runner")) setup = AsRunner(std::move(setup));
  if (const Node* name = arguments.Find("network_of")) {
    const Sandbox& peer = *Find(session.sandboxes, *name, "sandbox")->sandbox;
    if (!peer.is_running()) throw RequestError(kWrongStateCode, "the sandbox whose network it shares has ended");
    setup.network_of = peer.id();
  }
  if (arguments.Find("root") != nullptr) ReadImage(session, arguments, options);
  ReadMounts(session, arguments, options);
  return options;
}

Job CarryStreams(EventLoop& loop, std::shared_ptr<Sandbox> owner, CommandStreams streams) {
  std::optional<Input> in(std::in_place, loop, std::move(streams.in), std::move(owner->in));
  Output out(loop, std::move(owner->out), std::move(streams.out));
  Output err(loop, std::move(owner->err), std::move(streams.err));
  co_await Until([&] {
    if (owner->outcome()) in.reset();
    if (in) in->Move();
    out.Move();
    err.Move();
    return !in && out.ended() && err.ended();
  });
}

Job CreateWith(Session& session, const Node& arguments, Json& result, CommandStreams streams) {
  const std::string& name = ReadName(arguments.Get("sandbox"));
  SandboxOptions options = ReadSandboxOptions(session, arguments);
  const std::shared_ptr<NamedSandbox> named = session.AddSandbox(name);
  const std::shared_ptr<Sandbox> sandbox = named->sandbox;
  const Node* given_phase = arguments.Find("phase");
  const std::string phase = given_phase != nullptr ? given_phase->String() : "session";
  try {
    co_await session.StartSandbox(name, named, std::move(options), phase);
  } catch (const RootError& error) {
    session.sandboxes.erase(name);
    // A path that the policy binds and the machine lacks is a missing file too.
    if (error.error == ENOENT) throw RequestError(kNotFoundCode, error.what());
    // As when a volume has a file in a decoy's place, or a mount's path cannot be made. Nothing has run.
    if (error.error == EEXIST) throw RequestError(kExistsCode, error.what());
    if (!error.bad_command && (error.error == ENOTDIR || error.error == ENAMETOOLONG || error.error == ELOOP))
      throw RequestError(kInvalidCode, error.what());
    ThrowLaunchFailure(error);
  } catch (const RequestError&) {
    session.sandboxes.erase(name);
    throw;
  }
  result["uid"] = sandbox->uid();
  result["landlock_abi"] = sandbox->landlock_abi();
  if (!sandbox->is_joinable())
    co_return session.context.loop.Start(CarryStreams(session.context.loop, sandbox, std::move(streams)));
  sandbox->in.Close();
  sandbox->out.Close();
  sandbox->err.Close();
  if (arguments.Find("argv") != nullptr) co_await Join(session, name, sandbox, arguments, std::move(streams));
}

std::shared_ptr<NamedSandbox> FindStartedSandbox(Session& session, const Node& arguments) {
  std::shared_ptr<NamedSandbox> named = Find(session.sandboxes, arguments.Get("sandbox"), "sandbox");
  if (!named->started) throw RequestError(kWrongStateCode, "the sandbox is still being made");
  return named;
}

}  // namespace

std::shared_ptr<NamedSandbox> FindRunningSandbox(Session& session, const Node& arguments) {
  std::shared_ptr<NamedSandbox> named = FindStartedSandbox(session, arguments);
  if (!named->sandbox->is_running()) throw RequestError(kWrongStateCode, "the sandbox has ended");
  return named;
}

Job CreateSandbox(Session& session, const Node& arguments, Json& result) {
  arguments.AllowKeys({"sandbox",  "policy",    "limits",     "volumes", "binds", "environment", "directory",
                       "joinable", "terminals", "runner",     "port",    "argv",  "stdin",       "stdout",
                       "stderr",   "phase",     "network_of", "root",    "user",  "files",       "live"});
  return CreateWith(session, arguments, result, OpenCommandStreams(session, arguments));
}

Job ListenInSandbox(Session& session, const Node& arguments, Json& /*result*/) {
  arguments.AllowKeys({"sandbox", "port", "steered"});
  const std::shared_ptr<NamedSandbox> named = FindRunningSandbox(session, arguments);
  if (!named->sandbox->policy().loopback) arguments.Reject("the sandbox's policy has no 'loopback'");
  if (named->listeners.size() >= kMaxListeners)
    throw RequestError(kLimitCode, fmt::format("a sandbox listens on at most {} ports", kMaxListeners));
  const uint16_t port = ReadPort(arguments.Get("port"));
  try {
    named->listeners.emplace(port, named->sandbox->Listen(port, ReadFlag(arguments, "steered")));
  } catch (const RootError& error) {
    if (error.error == EADDRINUSE) throw RequestError(kExistsCode, error.what());
    ThrowLaunchFailure(error);
  }
  co_return;
}

Job ConnectSandbox(Session& session, const Node& arguments, Json& /*result*/) {
  arguments.AllowKeys({"sandbox", "hub", "number"});
  const std::shared_ptr<NamedSandbox> hub = Find(session.sandboxes, arguments.Get("hub"), "sandbox");
  if (!hub->sandbox->is_running()) throw RequestError(kWrongStateCode, "the hub has ended");
  const auto number = static_cast<uint8_t>(arguments.Get("number").Integer(kHubNumber + 1, 254));
  FindRunningSandbox(session, arguments)->sandbox->Connect(*hub->sandbox, number);
  co_return;
}

Job PauseSandbox(Session& session, const Node& arguments, Json& /*result*/) {
  arguments.AllowKeys({"sandbox"});
  const std::shared_ptr<Sandbox> sandbox = FindRunningSandbox(session, arguments)->sandbox;
  co_await sandbox->Pause();
}

// Not only a running one: a hold may be about the last thing that it did.
Job ResumeSandbox(Session& session, const Node& arguments, Json& /*result*/) {
  arguments.AllowKeys({"sandbox"});
  const std::shared_ptr<NamedSandbox> named = FindStartedSandbox(session, arguments);
  if (named->sandbox->outcome()) throw RequestError(kWrongStateCode, "the sandbox has ended");
  named->sandbox->Resume();
  co_return;
}

Job StopSandbox(Session& session, const Node& arguments, Json& /*result*/) {
  arguments.AllowKeys({"sandbox"});
  FindStartedSandbox(session, arguments)->sandbox->Stop();
  co_return;
}

Job DestroySandbox(Session& session, const Node& arguments, Json& result) {
  arguments.AllowKeys({"sandbox"});
  const std::shared_ptr<NamedSandbox> named = FindStartedSandbox(session, arguments);
  named->sandbox->Stop();
  co_await Until([&] { return named->outcome.has_value(); });
  named->sandbox->Destroy();
  named->tunnel.Close();
  std::erase_if(session.sandboxes, [&](const auto& item) { return item.second == named; });
  result = named->outcome.value();
}

}  // namespace proctor::supervisor::service
