#include "controller/containers/split_verifier.h"

#include <sys/socket.h>

#include "common/base/error.h"
#include "common/host/background.h"
#include "controller/trials/transfer.h"

namespace proctor::containers {
namespace {

constexpr const char* kPortsSandbox = "ports";

// proctor-ports, in a sandbox that shares only the network of `peer`.
CommandPointer StartForwarder(Driver& driver, const std::string& peer, const char* role, const std::string& helpers,
                              Fd socket) try {
  driver.CreateSandbox(kPortsSandbox, {{"policy", RunPolicies().runner.text},
                                       {"limits", {{"wall_sec", kMaxSeconds}}},
                                       {"phase", "runner"},
                                       {"binds", {{kSandboxHelpersDir, helpers}}},
                                       {"network_of", peer}});
  SetNonBlocking(socket);
  return driver.Start(kPortsSandbox, {fmt::format("{}/proctor-ports", kSandboxHelpersDir), role}, {}, {},
                      std::move(socket));
} catch (const RequestError& error) {
  Fail("the forwarder of the agent's ports did not start: {}", error.what());  // A refusal would become a score.
}

void RequireRunning(const CommandPointer& forwarder) {
  if (forwarder && forwarder->outcome) Fail("the forwarder of the agent's ports {}", forwarder->DescribeEnd());
}

// Its download servers are children of its thread, so it has a store of its own. Without a `socket` the agent has
// nothing left to reach.
StepResult VerifyAlone(const Grader& scorer, const std::string& helpers, const Step& step, Fd socket, Trial& trial,
                       std::vector<Outcome>& outcomes) try {
  DownloadStore store(*scorer.task.prepared, trial.store_use);
  Driver driver(scorer, store);
  Hosts hosts(driver, scorer.task, store);
  Verifier verifier(driver, hosts, scorer.task, trial.verifier);
  CommandPointer forwarder;
  StepResult result = verifier.RunAlone(step, [&](const std::string& sandbox) {
    if (!socket) return;
    forwarder = StartForwarder(driver, sandbox, "import", helpers, std::move(socket));
    driver.Sleep(kStageSlackSec, [&] { return forwarder->outcome || forwarder->err.total != 0; });
    if (forwarder->err.total == 0) Fail("the agent's machine did not say which ports are open");
  });
  RequireRunning(forwarder);
  if (forwarder) {
    driver.DestroySandbox(kPortsSandbox);
    driver.AwaitEnd(*forwarder, "ending the forwarder", 0);
  }
  std::ranges::move(verifier.outcomes, std::back_inserter(outcomes));
  std::ranges::move(store.Finish(), std::back_inserter(trial.verifier.downloads));
  return result;
} catch (const RequestError& error) {
  // The verifier's user may be one that the agent was to add. Nothing else here depends on what that has left.
  if (error.code == kNotFoundCode) throw;
  Fail("the scorer's machine: {}", error.what());
}

}  // namespace

StepResult VerifyFromSecondMachine(Driver& agents, const Grader& scorer, const std::string& helpers, const Step& step,
                                   Trial& trial, std::vector<Outcome>& outcomes) {
  if (trial.verifier.view != kNetworkView || step.separate) Fail("only the view `network` can be split");
  agents.store_is_open = !step.verifier.offline;
  std::pair<Fd, Fd> ends = MakeSocketPair(SOCK_STREAM);
  CommandPointer forwarder;
  // Paused, it cannot end before the forwarder has joined its network.
  agents.Pause(kAgentSandbox);
  if (agents.EndOf(kAgentSandbox) == nullptr)
    forwarder = StartForwarder(agents, kAgentSandbox, "export", helpers, std::move(ends.first));
  if (!forwarder) ends.second.Close();
  agents.Resume(kAgentSandbox);

  const double earlier_outage_sec = agents.outage_sec();
  StepResult result;
  Background verifying([&] { result = VerifyAlone(scorer, helpers, step, std::move(ends.second), trial, outcomes); });
  while (!verifying.Finished()) {
    agents.Sleep(kStageSlackSec, [&] { return verifying.Finished() || (forwarder && forwarder->outcome); });
    RequireRunning(forwarder);
  }
  trial.scorer_machine.value().verifying_outage_sec += agents.outage_sec() - earlier_outage_sec;
  if (forwarder) agents.DestroySandbox(kPortsSandbox);
  return result;
}

}  // namespace proctor::containers
