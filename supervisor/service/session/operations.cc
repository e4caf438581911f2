// The table of requests, those about the machine, and the readers that all of them share.
#include "supervisor/service/session/operations.h"

#include <array>

#include "common/text/text.h"

namespace proctor::supervisor::service {
namespace {

void RequireFreshVm(const Session& session) {
  if (!session.fresh)
    throw RequestError(kWrongStateCode, "only a VM takes this request, and only before any other work");
}

// /proc/net/dev has two lines of headings, and then "  name: counters" for each.
std::vector<std::string> Interfaces(const Fd& file) {
  Check(::lseek(file.get(), 0, SEEK_SET), "list network interfaces");
  std::vector<std::string> names;
  for (const std::string& line : Split(ReadUpTo(file.get(), SIZE_MAX), '\n')) {
    const std::string name = line.substr(0, line.find(':'));
    if (name.size() < line.size()) names.push_back(name.substr(name.rfind(' ') + 1));
  }
  return names;
}

Job Hello(Session& session, const Node& arguments, Json& result) {
  arguments.AllowKeys({});
  session.facts.interfaces = Interfaces(session.interfaces_file);
  result = session.facts;
  co_return;
}

Job Renew(Session& session, const Node& arguments, Json& /*result*/) {
  RequireFreshVm(session);
  session.context.root.Call(Request::kRenew,
                            Renewal{arguments.Get("unix_ms").Integer(0, INT64_MAX), arguments.Get("seed").String()});
  co_return;
}

Job UseIso(Session& session, const Node& arguments, Json& /*result*/) {
  RequireFreshVm(session);
  session.context.data_iso =
      std::move(session.context.root.Call(Request::kUseIso, arguments.Get("sha256").String()).fds.at(0));
  co_return;
}

Job OpenPort(Session& session, const Node& /*arguments*/, Json& /*result*/) {
  RequireFreshVm(session);
  session.channel.UsePort(std::move(session.context.root.Call(Request::kOpenPort).fds.at(0)));
  co_return;
}

Job Reset(Session& session, const Node& arguments, Json& /*result*/) {
  arguments.AllowKeys({});
  session.Reset();
  co_return;
}

const std::map<std::string, Operation>& Operations() {
  static const std::map<std::string, Operation> operations = {
      {"hello", Hello},
      {"renew", Renew},
      {"iso.use", UseIso},
      {"port.open", OpenPort},
      {"reset", Reset},
      {"volume.create", CreateVolume},
      {"volume.put", PutVolume},
      {"volume.get", GetVolume},
      {"volume.copy", CopyVolume},
      {"volume.place", PlaceInVolume},
      {"volume.changes", ListVolumeChanges},
      {"volume.apply", ApplyToVolume},
      {"volume.destroy", DestroyVolume},
      {"sandbox.create", CreateSandbox},
      {"sandbox.listen", ListenInSandbox},
      {"sandbox.connect", ConnectSandbox},
      {"sandbox.pause", PauseSandbox},
      {"sandbox.resume", ResumeSandbox},
      {"sandbox.stop", StopSandbox},
      {"sandbox.destroy", DestroySandbox},
      {"exec", StartExec},
      {"kill", KillExec},
      {"resize", ResizeExec},
  };
  return operations;
}

}  // namespace

Operation FindOperation(const std::string& op) { return Operations().at(op); }

std::vector<std::string> OperationNames() {
  std::vector<std::string> names;
  for (const auto& operation : Operations()) names.push_back(operation.first);
  return names;
}

const std::string& ReadName(const Node& node) {
  const std::string& name = node.String();
  const auto is_allowed = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '.' || c == '_' || c == '-';
  };
  if (name.empty() || name.size() > kMaxNameBytes || !std::ranges::all_of(name, is_allowed))
    node.Reject(fmt::format("'{}' must be 1 to {} letters, digits, '.', '_' or '-'", node.key, kMaxNameBytes));
  return name;
}

bool ReadFlag(const Node& table, const char* key) {
  const Node* flag = table.Find(key);
  return flag != nullptr && flag->Bool();
}

const std::string& ReadAbsolutePath(const Node& node) {
  const std::string& path = node.String();
  if (!path.starts_with('/') || !IsPlainRelativePath(path.substr(1)) || path.size() > kMaxPathBytes)
    node.Reject(fmt::format("'{}' must be an absolute path below '/', with no empty, '.' or '..' part", node.key));
  return path;
}

std::vector<std::string> ReadArgv(const Node& node) {
  std::vector<std::string> argv = node.Strings();
  if (argv.empty() || argv[0].empty() || argv[0].size() > kMaxPathBytes)
    node.Reject("'argv' must start with a program's name");
  return argv;
}

Variables ReadEnvironment(const Node& arguments) {
  Variables variables;
  const Node* table = arguments.Find("environment");
  if (table == nullptr) return variables;
  for (const Node& variable : table->Members()) {
    if (variable.key.empty() || variable.key.find_first_of(std::string_view("=\0", 2)) != std::string::npos)
      variable.Reject(fmt::format("'{}' is not a variable name", variable.key));
    variables[variable.key] = variable.String();
  }
  return variables;
}

CommandStreams OpenCommandStreams(Session& session, const Node& arguments) {
  const auto open = [&](const Node* name) { return name != nullptr ? session.OpenStream(ReadName(*name)) : nullptr; };
  CommandStreams streams{open(arguments.Find("stdin")), open(arguments.Find("stdout")), open(arguments.Find("stderr"))};
  if (const Node* terminal = arguments.Find("terminal")) {
    if (streams.in || streams.out || streams.err) terminal->Reject("a command with a terminal has no other stream");
    terminal->AllowKeys({"stream", "rows", "columns"});
    streams.in = streams.out = open(&terminal->Get("stream"));
  }
  return streams;
}

void ThrowLaunchFailure(const RootError& error) {
  if (error.bad_command) {
    throw RequestError(error.error == ENOENT  ? kNotFoundCode
                       : error.error == E2BIG ? kLimitCode
                                              : kCannotExecuteCode,
                       error.what());
  }
  if (error.error == ESRCH) throw RequestError(kWrongStateCode, error.what());
  // What the sandbox itself has used up: processes, memory, descriptors or terminals.
  if (std::ranges::count(std::array{EAGAIN, ENOMEM, EMFILE, ENOSPC}, error.error) != 0)
    throw RequestError(kLimitCode, error.what());
  throw error;
}

}  // namespace proctor::supervisor::service
