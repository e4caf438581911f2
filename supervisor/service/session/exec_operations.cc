#include <sys/ioctl.h>

#include <csignal>

#include "supervisor/service/session/operations.h"

namespace proctor::supervisor::service {
namespace {

winsize ReadSize(const Node& table) {
  return {static_cast<uint16_t>(table.Get("rows").Integer(1, UINT16_MAX)),
          static_cast<uint16_t>(table.Get("columns").Integer(1, UINT16_MAX)), 0, 0};
}

void Forget(Session& session, const std::string& name, const std::shared_ptr<NamedExec>& named) {
  if (const auto found = session.execs.find(name); found != session.execs.end() && found->second == named)
    session.execs.erase(found);
}

Message Exited(const std::string& name, const Ending& ending) {
  return {"exited",
          {{"exec", name},
           {"end", ending.end},
           {"exit_code", ending.exit_code},
           {"signal", ending.signal},
           {"wall_sec", ending.wall_sec},
           {"cpu_sec", ending.cpu_sec}}};
}

// Its input closes when the command ends. Its output stays open for as long as anything that it started can write.
Job Carry(Session& session, std::string name, std::shared_ptr<NamedExec> named, CommandStreams streams) {
  EventLoop& loop = session.context.loop;
  Exec& exec = *named->exec;
  std::optional<Input> in(std::in_place, loop, std::move(streams.in), std::move(exec.fds.at(0)));
  Output out(loop, std::move(exec.fds.at(1)), std::move(streams.out));
  Output err(loop, std::move(exec.fds.at(2)), std::move(streams.err));
  const auto move = [&] {
    if (in) in->Move();
    out.Move();
    err.Move();
  };
  co_await Until([&] { return move(), exec.ending.has_value(); });
  in.reset();
  out.CatchUp();
  err.CatchUp();
  co_await Until([&] { return move(), out.caught_up() && err.caught_up(); });
  session.channel.Post(Exited(name, exec.ending.value()));
  named->announced = true;
  co_await Until([&] { return move(), exec.gone && out.ended() && err.ended(); });
  Forget(session, name, named);
  --session.live_execs;
}

std::shared_ptr<NamedExec> Launch(std::shared_ptr<Sandbox> sandbox, const Node& arguments) {
  ExecSpec spec;
  if (const Node* timeout = arguments.Find("timeout_sec")) spec.timeout_sec = timeout->Number(0.01, kMaxSeconds);
  const Node* terminal = arguments.Find("terminal");
  if (terminal != nullptr) {
    if (!sandbox->policy().devices.contains("pts")) terminal->Reject("the sandbox's policy lacks the device 'pts'");
    const winsize size = ReadSize(*terminal);
    spec.rows = size.ws_row;
    spec.columns = size.ws_col;
  }
  std::optional<std::string> directory;
  if (const Node* given = arguments.Find("directory")) directory = given->String();
  std::optional<std::string> user;
  if (const Node* given = arguments.Find("user")) user = given->String();
  auto named = std::make_shared<NamedExec>();
  try {
    named->exec = sandbox->Join(ReadArgv(arguments.Get("argv")), ReadEnvironment(arguments), directory, spec, user);
  } catch (const RootError& error) {
    ThrowLaunchFailure(error);
  }
  named->sandbox = std::move(sandbox);
  if (terminal == nullptr) return named;
  std::vector<Fd>& fds = named->exec->fds;
  named->terminal = Duplicate(fds.at(0).get());
  fds.push_back(Duplicate(named->terminal.get()));
  fds.emplace_back();
  return named;
}

Job StartWith(Session& session, const Node& arguments, CommandStreams streams) {
  const std::shared_ptr<Sandbox> sandbox = FindRunningSandbox(session, arguments)->sandbox;
  if (!sandbox->is_joinable()) arguments.Reject("the sandbox is not joinable");
  if (sandbox->is_frozen()) throw RequestError(kWrongStateCode, "the sandbox is paused or held");
  co_await Join(session, ReadName(arguments.Get("exec")), sandbox, arguments, std::move(streams));
}

}  // namespace

Job Join(Session& session, std::string name, std::shared_ptr<Sandbox> sandbox, const Node& arguments,
         CommandStreams streams) {
  if (session.execs.contains(name) && !session.execs.at(name)->announced)
    throw RequestError(kExistsCode, fmt::format("the exec '{}' is running", name));
  if (session.live_execs >= kMaxExecs)
    throw RequestError(kLimitCode, fmt::format("a session has at most {} execs", kMaxExecs));
  const std::shared_ptr<NamedExec> named = Launch(std::move(sandbox), arguments);
  session.execs[name] = named;
  ++session.live_execs;
  co_await Until([&] { return named->exec->started.has_value(); });
  const Reply& started = named->exec->started.value();
  if (started.error == 0) co_return session.context.loop.Start(Carry(session, name, named, std::move(streams)));
  Forget(session, name, named);
  --session.live_execs;
  ThrowLaunchFailure(RootError(started));
}

Job StartExec(Session& session, const Node& arguments, Json& /*result*/) {
  arguments.AllowKeys({"exec", "sandbox", "argv", "environment", "directory", "timeout_sec", "stdin", "stdout",
                       "stderr", "terminal", "user"});
  return StartWith(session, arguments, OpenCommandStreams(session, arguments));
}

Job KillExec(Session& session, const Node& arguments, Json& /*result*/) {
  arguments.AllowKeys({"exec", "signal"});
  const std::shared_ptr<NamedExec> named = Find(session.execs, arguments.Get("exec"), "exec");
  const Node* signal = arguments.Find("signal");
  named->sandbox->Signal(*named->exec, signal != nullptr ? static_cast<int>(signal->Integer(1, NSIG - 1)) : 0);
  // Without a signal, the answer says that nothing of it is left. A frozen sandbox reports that only when it thaws.
  if (signal == nullptr) co_await Until([&] { return named->exec->gone || named->sandbox->is_frozen(); });
}

Job ResizeExec(Session& session, const Node& arguments, Json& /*result*/) {
  arguments.AllowKeys({"exec", "rows", "columns"});
  const std::shared_ptr<NamedExec> named = Find(session.execs, arguments.Get("exec"), "exec");
  if (!named->terminal) arguments.Reject("the exec has no terminal");
  const winsize size = ReadSize(arguments);
  Check(::ioctl(named->terminal.get(), TIOCSWINSZ, &size), "resize a terminal");
  co_return;
}

}  // namespace proctor::supervisor::service
