#include "controller/trials/warm_up.h"

#include "common/base/error.h"
#include "common/text/text.h"
#include "controller/trials/agent.h"
#include "controller/trials/transfer.h"

namespace proctor {

void WarmUp(ReadyMachine& machine, const std::atomic<bool>& wanted) {
  if (machine.description.value("accelerator", "") != "tcg") return;
  static const std::string policy = RunPolicies().runner.text;
  Session& session = *machine.session;
  session.BeginStage("warming up", kStageSlackSec);
  session.Call(
      "sandbox.create",
      {{"sandbox", "warm-up"}, {"policy", policy}, {"runner", true}, {"argv", RunnerScript("adapter.py", {})}});
  std::optional<Message> message;
  for (bool stopping = false; !(message = session.Take()); session.Pump()) {
    if (wanted && !std::exchange(stopping, true)) session.Request("sandbox.stop", {{"sandbox", "warm-up"}});
  }
  if (message->type != "ended") Fail("the guest sent '{}' while it warmed up", Printable(message->type, 40));
  session.Call("reset");
}

}  // namespace proctor
