#pragma once

#include "controller/containers/change_rules.h"
#include "controller/containers/hosts.h"
#include "controller/containers/swebench/patch.h"
#include "controller/tasks/reward.h"

namespace proctor::containers {

// What one run of a step's verifier came to.
struct StepResult {
  Rewards rewards = {};
  std::string problem = {};  // Why there are none.
  std::string log = {};
  double seconds = 0;
  bool timed_out = false;
  std::vector<Dropped> put_back = {};
  CheckRun command = {};  // Of a SWE-bench task: its tests, canaries and log.
};

// Runs a step's verifier, in any view.
class Verifier {
 public:
  Verifier(Driver& driver, Hosts& hosts, const Task& task, VerifierRun& record)
      : driver_(driver), hosts_(hosts), task_(task), record_(record) {}

  // Throws a RequestError if the agent's files or processes keep it from running.
  StepResult Run(const Step& step, const std::string& view);
  // In the view `network`, on a machine that has nothing of the agent's. `connect` gets the name of its sandbox, and
  // makes the agent's services reachable from there.
  StepResult RunAlone(const Step& step, const std::function<void(const std::string&)>& connect);
  // Once more, as Harbor would. Nullopt if that could be no different.
  std::optional<StepResult> CrossCheck(const Step& step);

  // For a SWE-bench task, before Run(). Only what is in it is then graded.
  const Patch& MakePatch(const Step& step);

  // What is the agent's own, in that step.
  Words Roots(const Step& step, const std::string& host = "") const;

  std::vector<Outcome> outcomes;  // Of the sandboxes that it made.

 private:
  Scope ScopeOf(const Step& step, const std::string& view, const std::string& host) const;
  Words LiveFolders(const Step& step) const;
  void CreateOwnVolume(const Host& host, const Json& more);
  void CollectResult(StepResult& result);
  void RunApart(const Step& step, const std::string& view, StepResult& result);
  void RunInPlace(const Step& step, const std::string& view, StepResult& result);
  void CopyChanges(const Step& step, const std::string& view, const std::string& host, StepResult& result);
  void PutBackInPlace(const Step& step, StepResult& result);
  void PlaceTests(const std::string& volume, const Step& step);
  void Execute(const std::string& sandbox, const Step& step, StepResult& result);
  void Evaluate(const Step& step, const std::string& view, StepResult& result);
  CommandPointer RunScript(const std::string& sandbox, const char* line, const Step& step, const OnData& on_output,
                           StepResult& result);
  void ReadReward(const std::string& volume, StepResult& result);

  Driver& driver_;
  Hosts& hosts_;
  const Task& task_;
  VerifierRun& record_;
  std::string last_view_;
  Words set_aside_;  // What the last run put back in the agent's own sandbox.
  std::optional<Patch> patch_;
  bool guards_acted_ = false;  // In the last run.
};

}  // namespace proctor::containers
