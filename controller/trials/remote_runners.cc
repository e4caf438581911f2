#include "controller/trials/remote_runners.h"

#include <sys/socket.h>

#include "common/base/error.h"
#include "common/text/text.h"
#include "controller/trials/transfer.h"

namespace proctor {
namespace {

RunnerSummary AttendToRunners(const Grader& grader, size_t check, double wall_sec, Fd socket) {
  Session& session = grader.session;
  Tunnel tunnel(session.streams());
  tunnel.Add(LauncherStream(check), std::move(socket));
  session.BeginStage("grading", wall_sec + kStageSlackSec);
  for (bool scorer_has_ended = false;;) {
    if (const std::optional<Message> message = grader.handler.Take()) {
      if (message->type != "checked" || !scorer_has_ended)
        Fail("the runners' machine sent '{}' in the middle of a check", Printable(message->type, 40));
      auto summary = message->fields.at("runners").get<RunnerSummary>();
      CheckViolations(summary.violations);
      return summary;
    }
    if (tunnel.Move() && !std::exchange(scorer_has_ended, true)) session.ShortenStage(kStageSlackSec);
    if (tunnel.size() == 0) Fail("the runners' machine hung up in the middle of a check");
    std::vector<pollfd> fds;
    tunnel.Watch(fds);
    session.Pump(std::move(fds));
  }
}

}  // namespace

RemoteRunners::RemoteRunners(const Grader& grader, size_t check, double wall_sec)
    : tunnel_(grader.scorer->session.streams()) {
  auto [ours, theirs] = MakeSocketPair(SOCK_STREAM);
  SetNonBlocking(ours);
  SetNonBlocking(theirs);
  tunnel_.Add(LauncherStream(check), std::move(ours));
  thread_.emplace([this, &grader, check, wall_sec, socket = std::make_shared<Fd>(std::move(theirs))] {
    summary_ = AttendToRunners(grader, check, wall_sec, std::move(*socket));
  });
}

void RemoteRunners::Move(std::vector<pollfd>& fds) {
  if (tunnel_.Move()) thread_.value().Finish();  // It hangs up first only when it fails.
  tunnel_.Watch(fds);
}

RunnerSummary RemoteRunners::Finish() {
  tunnel_.Close();
  thread_.value().Finish();
  return summary_;
}

}  // namespace proctor
