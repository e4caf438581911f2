#include "controller/trials/supervision.h"

#include "common/base/error.h"
#include "common/text/text.h"
#include "controller/trials/model_endpoint.h"
#include "controller/trials/transfer.h"

namespace proctor {

Outcome SuperviseAgent(Session& session, EventHandler& handler, ModelLease* lease, double time_scale) {
  std::optional<ModelEndpoint> endpoint;
  if (lease != nullptr)
    endpoint.emplace(session, *lease, time_scale, [&] {
      session.Request("sandbox.destroy", {{"sandbox", kAgentSandbox}});
    });
  for (;;) {
    while (std::optional<Message> message = session.Take()) {
      if (endpoint && message->type == "connected") {
        endpoint->Accept(message->fields.at("stream"));
      } else if (!handler.Handle(*message)) {
        if (message->type != "ended") Fail("the guest sent '{}' while the agent ran", Printable(message->type, 40));
        handler.Decide(/*agent_ended=*/true);
        return ReadOutcome(message->fields.at("outcome"));
      }
    }
    handler.Decide();
    std::vector<pollfd> fds;
    if (endpoint) {
      endpoint->Move(handler.holding());
      handler.listener().Watch(*lease);
      endpoint->tunnel.Watch(fds);
    }
    session.Pump(std::move(fds));
  }
}

}  // namespace proctor
