#pragma once

#include "controller/trials/batch.h"

// With --split-vm, all that is hidden stays in a machine on whose kernel no code of the agent's or the submission's
// runs.
namespace proctor {

bool CanBeSplit(const ScorerPlan& plan);
// Throws an InputError that names what cannot keep that rule. `view` is that of --verifier, or empty.
void RefuseWhatCannotBeSplit(const Task& task, const std::string& view);

// Once a suite has been listed: why it would show the submission an expected value, or nothing.
std::string WhyNotTheSuite(const Collection& collection);

// One trial's second machine. It is started when it is first needed.
class ScorerMachine {
 public:
  // `grader` is the first machine's. Without --split-vm there is no second.
  ScorerMachine(const Grader& grader, const Backend& backend, Trial& trial);
  ScorerMachine(const ScorerMachine&) = delete;
  ScorerMachine& operator=(const ScorerMachine&) = delete;

  // Null without --split-vm.
  const Grader* Acquire();
  // Adds its events to the trial's, and returns its outages. Throws if its image or configuration has changed.
  double Conclude();

 private:
  const Grader& first_;
  Backend* backend_;
  Trial& trial_;
  Operator nobody_;
  EventRecords events_;  // Apart, since the two machines are attended to by two threads.
  std::optional<EventHandler> handler_;
  std::optional<Grader> grader_;
};

}  // namespace proctor
